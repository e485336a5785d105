//! Which files a folder shows now.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use glob::{MatchOptions, Pattern};
use stormglass_core::Result;

use crate::{
    catalog::unreadable,
    content::Stamp,
    io_error,
    position::device_and_inode,
    rotation::{family, unpacked},
};

/// What the user has asked to read.
pub(crate) struct Selection {
    pub root: PathBuf,
    pub pattern: Option<Pattern>,
    pub subfolders: bool,
}

pub(crate) struct Listed {
    /// Below the folder as it was given, and below its canonical path.
    pub name: Arc<str>,
    pub path: PathBuf,
    pub stamp: Stamp,
}

impl Selection {
    fn has_folders(&self) -> bool {
        self.pattern.as_ref().is_some_and(|pattern| pattern.as_str().contains('/'))
    }

    /// A file that fits the pattern still does when it is packed or rotated.
    fn fits(&self, below: &Path) -> bool {
        let path = below.file_name().filter(|_| !self.has_folders()).map_or(below, Path::new);
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        self.pattern.as_ref().is_none_or(|pattern| {
            [path, &unpacked(path), &family(path).0]
                .iter()
                .any(|it| pattern.matches_path_with(it, options))
        })
    }

    /// Each file once, in the order of their paths. A link to a folder is not followed.
    pub fn list(&self) -> Result<Vec<Listed>> {
        let fail = |error| unreadable(self.root.display(), io_error(error));
        let root = fs::canonicalize(&self.root).map_err(fail)?;
        let (mut folders, mut files) = (vec![PathBuf::new()], Vec::new());
        while let Some(folder) = folders.pop() {
            let entries = match fs::read_dir(root.join(&folder))
                .and_then(Iterator::collect::<io::Result<Vec<_>>>)
            {
                Err(error)
                    if error.kind() == io::ErrorKind::NotFound && folder != Path::new("") =>
                {
                    continue;
                }
                entries => entries.map_err(|error| {
                    unreadable(self.root.join(&folder).display(), io_error(error))
                })?,
            };
            for entry in
                entries.iter().filter(|it| !it.file_name().as_encoded_bytes().starts_with(b"."))
            {
                let below = folder.join(entry.file_name());
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.extend((self.subfolders || self.has_folders()).then_some(below));
                } else if self.fits(&below)
                    && let Some(metadata) =
                        fs::metadata(entry.path()).ok().filter(|it| it.is_file())
                {
                    let name = self.root.join(below).to_string_lossy().into();
                    let listed = Listed { name, path: entry.path(), stamp: Stamp::of(&metadata) };
                    files.push((device_and_inode(&metadata), listed));
                }
            }
        }
        files.sort_by(|a, b| a.1.path.cmp(&b.1.path));
        let mut seen = HashSet::new();
        files.retain(|(inode, _)| inode.1 == 0 || seen.insert(*inode));
        Ok(files.into_iter().map(|(_, file)| file).collect())
    }
}
