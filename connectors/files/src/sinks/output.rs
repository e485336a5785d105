//! Where a sink's text goes.
//!
//! A batch for a file names the offset at which it belongs. Publishing checks what is there
//! already, so it can be repeated, and it never overwrites what someone else wrote.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Seek, SeekFrom, Write},
    mem,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use serde::{Deserialize, Serialize};
use stormglass_core::{Error, Result, beside_progress};
use xxhash_rust::xxh3::xxh3_64;

use crate::{io_error, position::Bytes, row::Excerpt};

/// The header that each stream was last given. A sink that is built again must not repeat it.
static STREAM_HEADERS: Mutex<Vec<(Target, String)>> = Mutex::new(Vec::new());

/// The text of a batch, and its place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    /// The length of the file before this batch.
    offset: u64,
    /// What a stream must show first, unless it has already.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    header: String,
    text: String,
}

/// What a file is once a batch is in it.
#[derive(Serialize, Deserialize)]
struct Mark {
    path: String,
    len: u64,
    /// The length and the hash of its last bytes.
    tail: (usize, u64),
}

const TAIL_BYTES: usize = 1024;

fn real_path(path: &Path) -> String {
    fs::canonicalize(path).as_deref().unwrap_or(path).to_string_lossy().into()
}

#[derive(Clone, PartialEq)]
pub(super) enum Target {
    File(PathBuf),
    /// A FIFO or a device, which cannot be read back.
    Device(PathBuf),
    Stdout,
    Stderr,
}

impl Target {
    /// Creates the file if it is missing, so that a wrong path is refused before any input is read.
    pub fn at(path: &Path) -> Result<Self> {
        if path == Path::new("-") || path == Path::new("/dev/stdout") {
            return Ok(Self::Stdout);
        }
        if path == Path::new("/dev/stderr") {
            return Ok(Self::Stderr);
        }
        if fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            return Ok(Self::Device(path.into()));
        }
        open(path).map_err(|error| unwritable(path, error))?;
        Ok(Self::File(path.into()))
    }
}

fn open(path: &Path) -> Result<File> {
    OpenOptions::new().read(true).append(true).create(true).open(path).map_err(io_error)
}

fn unwritable(path: &Path, error: Error) -> Error {
    error.context(format_args!("cannot write {}", path.display()))
}

pub(super) struct Output {
    target: Target,
    /// The line that the output starts with, if any, with its line end.
    pub header: String,
    text: String,
    /// The length of the file once all prepared batches are in it. `None` before the first write.
    end: Option<u64>,
    has_prepared: bool,
    /// Whether the file's entry in its folder is known to be durable.
    is_linked: bool,
    /// Kept open, since the reader of a FIFO stops when its writer closes it.
    device: Option<File>,
}

impl Output {
    pub fn new(target: Target) -> Self {
        let (header, text) = Default::default();
        Self {
            target,
            header,
            text,
            end: None,
            has_prepared: false,
            is_linked: false,
            device: None,
        }
    }

    /// Adds a line to the batch.
    pub fn push(&mut self, line: &str) -> Result<()> {
        if let (None, Target::File(path)) = (self.end, &self.target) {
            let (len, lead) = self.survey(path).map_err(|error| unwritable(path, error))?;
            (self.end, self.text) = (Some(len), lead);
        }
        self.text.push_str(line);
        self.text.push('\n');
        Ok(())
    }

    /// The file's length, and what must come before the first new line.
    fn survey(&self, path: &Path) -> Result<(u64, String)> {
        let file = open(path)?;
        let len = file.metadata()?.len();
        if len == 0 {
            return Ok((0, self.header.clone()));
        }
        let mut bytes = Vec::new();
        file.read_at(0, self.header.len() + 4, &mut bytes)?;
        let start = String::from_utf8_lossy(&bytes);
        let first_line = start.trim_start_matches('\u{FEFF}').lines().next().unwrap_or_default();
        let header = self.header.lines().next();
        if let Some(header) = header.filter(|header| *header != first_line) {
            let header = Excerpt(header);
            return Err(Error::permanent(format_args!("it has other columns than {header}")));
        }
        file.read_at(len - 1, 1, &mut bytes)?;
        Ok((len, if bytes == b"\n" { "" } else { "\n" }.into()))
    }

    pub fn prepare(&mut self) -> Result<Option<Batch>> {
        let is_first = !mem::replace(&mut self.has_prepared, true);
        let text = mem::take(&mut self.text);
        // A header that is known from the start is shown even if no row ever comes.
        if text.is_empty() && (!is_first || self.header.is_empty()) {
            return Ok(None);
        }
        let header = self.header.clone();
        Ok(match (&self.target, &mut self.end) {
            (Target::File(_), Some(end)) => {
                let offset = mem::replace(end, *end + text.len() as u64);
                Some(Batch { offset, header: String::new(), text })
            }
            // The first rows bring the header again, at the same offset, so it is written once.
            (Target::File(path), None) => {
                let (len, _) = self.survey(path).map_err(|error| unwritable(path, error))?;
                (len == 0).then(|| Batch { offset: 0, header: String::new(), text: header })
            }
            _ => Some(Batch { offset: 0, header, text }),
        })
    }

    pub fn mark(&self, Batch { offset, text, .. }: &Batch) -> Option<String> {
        let Target::File(path) = &self.target else { return None };
        let tail = &text.as_bytes()[text.len().saturating_sub(TAIL_BYTES)..];
        let (len, tail) = (offset + text.len() as u64, (tail.len(), xxh3_64(tail)));
        serde_json::to_string(&Mark { path: real_path(path), len, tail }).ok()
    }

    /// A file without rows at another path is a new output, and no loss.
    pub fn disagreement(&self, mark: Option<&str>) -> Result<Option<String>> {
        let Target::File(path) = &self.target else { return Ok(None) };
        let mark: Option<Mark> = mark.and_then(|mark| serde_json::from_str(mark).ok());
        let (file, name, mut bytes) = (open(path)?, path.display(), Vec::new());
        let len = file.metadata()?.len();
        file.read_at(0, self.header.len() + 1, &mut bytes)?;
        let has_rows = len > 0 && bytes != self.header.as_bytes();
        Ok(match mark.filter(|mark| has_rows || mark.path == real_path(path)) {
            None => {
                has_rows.then(|| format!("{name} has {len} bytes, but the store has written none"))
            }
            Some(mark) if len == 0 && mark.len > 0 => Some(format!(
                "{name} is gone or empty, but the store has left it with {} bytes",
                mark.len
            )),
            Some(mark) if mark.len != len => {
                Some(format!("{name} has {len} bytes, but the store has left it with {}", mark.len))
            }
            Some(Mark { tail: (count, hash), .. }) => {
                file.read_at(len.saturating_sub(count as u64), count, &mut bytes)?;
                (xxh3_64(&bytes) != hash)
                    .then(|| format!("{name} does not end with the store's last batch"))
            }
        })
    }

    pub fn publish(&mut self, batch: &Batch) -> Result<()> {
        match &self.target {
            Target::File(path) => {
                append(path, batch, self.is_linked).map_err(|error| unwritable(path, error))?;
                self.is_linked = true;
                Ok(())
            }
            Target::Device(path) => {
                let open = || OpenOptions::new().append(true).open(path).map_err(io_error);
                let shown = self
                    .device
                    .take()
                    .map_or_else(open, Ok)
                    .and_then(|device| show(&self.target, self.device.insert(device), batch));
                shown.map_err(|error| unwritable(path, error))
            }
            Target::Stdout => beside_progress(|| show(&self.target, io::stdout().lock(), batch))
                .map_err(|error| error.on_stdout().context("cannot write stdout")),
            Target::Stderr => beside_progress(|| show(&self.target, io::stderr().lock(), batch)),
        }
    }
}

fn show(target: &Target, mut stream: impl Write, batch: &Batch) -> Result<()> {
    if !batch.header.is_empty() {
        let mut shown = STREAM_HEADERS.lock().unwrap_or_else(PoisonError::into_inner);
        if !shown.iter().any(|(to, header)| to == target && *header == batch.header) {
            stream.write_all(batch.header.as_bytes())?;
            shown.retain(|(to, _)| to != target);
            shown.push((target.clone(), batch.header.clone()));
        }
    }
    stream.write_all(batch.text.as_bytes())?;
    Ok(stream.flush()?)
}

fn append(path: &Path, batch: &Batch, is_linked: bool) -> Result<()> {
    let mut file = open(path)?;
    let (len, text) = (file.metadata()?.len(), batch.text.as_bytes());
    let mut there = Vec::new();
    file.read_at(batch.offset, text.len(), &mut there)?;
    let done = there.iter().zip(text).take_while(|(found, wanted)| found == wanted).count();
    // After a power cut, a file may have its new length but zeros for its new bytes.
    let is_torn = len == batch.offset + there.len() as u64 && there[done..].iter().all(|&b| b == 0);
    if done < text.len() {
        if !is_torn {
            return Err(Error::permanent(format_args!(
                "something else has changed it: a committed batch belongs after its first {} \
                 bytes, and it has {len}; put it back as it was",
                batch.offset
            )));
        }
        if done < there.len() {
            file.set_len(batch.offset + done as u64)?;
        }
        file.write_all(&text[done..])?;
    }
    // After a sync that failed, Linux takes the pages for clean, so the next would skip them.
    if done > 0 {
        let mut again = OpenOptions::new().write(true).open(path).map_err(io_error)?;
        again.seek(SeekFrom::Start(batch.offset))?;
        again.write_all(&text[..done])?;
    }
    file.sync_data()?;
    if cfg!(unix) && !is_linked {
        let path = fs::canonicalize(path)?;
        File::open(path.parent().unwrap_or(&path))?.sync_all()?;
    }
    Ok(())
}
