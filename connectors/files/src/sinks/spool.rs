//! Hidden files beside an output, where the text of large batches waits for its commit. In the store it
//! would be escaped, and then written twice.
//!
//! A file is used again once its batch is published. So a batch that comes again and misses its text has
//! been shown. If the file was lost instead, the output is not as the store expects, which is refused.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Seek, Write},
    mem,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use stormglass_core::{Error, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::appending::sync_folder;
use crate::{content::Stamp, io_error, position::Bytes};

/// A smaller batch goes into the store, as does one that finds no file free.
const SMALLEST_BATCH: usize = 256 << 10;
const FILES: usize = 32;
/// A larger file is emptied once it is free.
const LARGEST_FREE_FILE: u64 = 16 << 20;

/// Where the texts of a batch are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Spooled {
    output: String,
    number: usize,
    /// The length and the hash of each.
    parts: Vec<(usize, u64)>,
    /// Empty, if it was read from the store.
    #[serde(skip)]
    pub texts: Vec<String>,
}

pub(super) struct Spool {
    output: PathBuf,
    /// Whether the run has a store, and whether what earlier runs have left is gone.
    pub is_wanted: bool,
    is_swept: bool,
    /// By number, each with whether it holds an unpublished batch.
    files: Vec<(File, bool)>,
}

fn path_of(output: &Path, number: usize) -> PathBuf {
    output.with_file_name(format!(
        ".{}.{number}.spool",
        output.file_name().unwrap_or_default().display()
    ))
}

impl Spool {
    pub fn beside(output: &Path) -> Self {
        Self { output: output.into(), is_wanted: false, is_swept: false, files: Vec::new() }
    }

    /// Call it once all that has committed is published, and the store has proved to be the right one.
    pub fn sweep(&mut self) {
        if self.is_wanted && !mem::replace(&mut self.is_swept, true) {
            (0..FILES).for_each(|number| drop(fs::remove_file(path_of(&self.output, number))));
        }
    }

    /// Takes the texts away, if it is worth it and they are now durable.
    pub fn put(&mut self, texts: Vec<&mut String>) -> Option<Spooled> {
        let number =
            self.files.iter().position(|(_, is_taken)| !is_taken).unwrap_or(self.files.len());
        if !self.is_swept
            || number == FILES
            || texts.iter().map(|it| it.len()).sum::<usize>() < SMALLEST_BATCH
        {
            return None;
        }
        // A user may have the right to write the output, but none to make files beside it.
        self.write(number, &texts).ok()?;
        let parts = texts.iter().map(|text| (text.len(), xxh3_64(text.as_bytes()))).collect();
        let (output, texts) =
            (self.output.to_string_lossy().into(), texts.into_iter().map(mem::take).collect());
        Some(Spooled { output, number, parts, texts })
    }

    fn write(&mut self, number: usize, texts: &[&mut String]) -> Result<()> {
        let path = path_of(&self.output, number);
        // A free file may have been cleaned away.
        let is_there =
            |file: &File| file.metadata().ok().map(|it| Stamp::of(&it)) == Stamp::at(&path);
        if !self.files.get(number).is_some_and(|(file, _)| is_there(file)) {
            let mut options = OpenOptions::new();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            let file = options.read(true).write(true).create_new(true).open(&path)?;
            sync_folder(&path)?;
            self.files.splice(number..self.files.len().min(number + 1), [(file, false)]);
        }
        let (file, is_taken) = &mut self.files[number];
        file.rewind()?;
        texts.iter().try_for_each(|text| file.write_all(text.as_bytes()))?;
        file.sync_data()?;
        *is_taken = true;
        Ok(())
    }

    /// Call it once the batch is durable in the output.
    pub fn release(&mut self, spooled: &Spooled) -> Result<()> {
        let Some((file, is_taken)) = self.files.get_mut(spooled.number) else { return Ok(()) };
        *is_taken = false;
        if file.metadata()?.len() > LARGEST_FREE_FILE {
            file.set_len(0)?;
        }
        Ok(())
    }
}

impl Spooled {
    pub fn path(&self) -> PathBuf {
        path_of(Path::new(&self.output), self.number)
    }

    pub fn lengths(&self) -> impl Iterator<Item = usize> {
        self.parts.iter().map(|(len, _)| *len)
    }

    /// The texts of a batch, unless it has been published. The output may have moved, with its spool or without.
    pub fn take_texts(&mut self, spool: Option<&Spool>) -> Result<Option<Vec<String>>> {
        if !self.texts.is_empty() {
            return Ok(Some(mem::take(&mut self.texts)));
        }
        if let Some((file, true)) = spool.and_then(|spool| spool.files.get(self.number)) {
            let changed = || Error::permanent("something else has changed its spool");
            return read(file, &self.parts)?.ok_or_else(changed).map(Some);
        }
        for output in spool.map(|it| &*it.output).into_iter().chain([Path::new(&self.output)]) {
            let file = match File::open(path_of(output, self.number)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                file => file.map_err(io_error)?,
            };
            if let Some(texts) = read(&file, &self.parts)? {
                return Ok(Some(texts));
            }
        }
        Ok(None)
    }
}

fn read(file: &File, parts: &[(usize, u64)]) -> Result<Option<Vec<String>>> {
    let (mut texts, mut offset) = (Vec::new(), 0);
    for &(len, hash) in parts {
        let mut bytes = Vec::new();
        file.read_at(offset, len, &mut bytes)?;
        if xxh3_64(&bytes) != hash {
            return Ok(None);
        }
        texts.push(String::from_utf8(bytes)?);
        offset += len as u64;
    }
    Ok(Some(texts))
}

impl Drop for Spool {
    fn drop(&mut self) {
        let free = self.files.iter().enumerate().filter(|(_, (_, is_taken))| !is_taken);
        free.for_each(|(number, _)| drop(fs::remove_file(path_of(&self.output, number))));
    }
}
