//! The database as a file: every spelling of its path leads to one lock.
//!
//! Nothing here opens an existing database, since closing any descriptor of a file drops the POSIX
//! locks that SQLite holds on it in this process.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use stormglass_core::{Error, Result};

pub(super) const NO_DATABASE: &str = "the file is not a SQLite database";

/// The real path of the file, which is created if it is missing.
pub(super) fn resolve(path: &Path) -> Result<PathBuf> {
    if path.as_os_str().is_empty() {
        return Err(Error::permanent("the path is empty"));
    }
    if !path.exists() {
        create(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Error::permanent("its folder does not exist"),
            _ => Error::permanent(format_args!("cannot create the file: {error}")),
        })?;
    }
    let metadata = fs::metadata(path).map_err(Error::permanent)?;
    if metadata.is_dir() {
        return Err(Error::permanent("this is a folder: name a file in it, such as state.db"));
    }
    // SQLite takes a file of one byte for an empty database, and overwrites it.
    if !metadata.is_file() || metadata.len() == 1 {
        return Err(Error::permanent(NO_DATABASE));
    }
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::nlink(&metadata) > 1 {
        return Err(Error::permanent(
            "the file has several hard links, under which SQLite would keep separate logs: use a \
             copy or a symbolic link",
        ));
    }
    fs::canonicalize(path).map_err(Error::permanent)
}

fn create(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(path)
}

/// The lock on `PATH.lock`. The system releases it when the process dies, so the file stays.
#[derive(Debug)]
pub(super) struct Lock(File);

impl Lock {
    pub(super) fn take(database: &Path) -> Result<Self> {
        let path = database.with_added_extension("lock");
        let failed = |error| Error::permanent(format!("cannot lock {}: {error}", path.display()));
        let file = create(&path).map_err(failed)?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::Error(error)) => Err(failed(error)),
            Err(TryLockError::WouldBlock) => Err(Error::permanent(format_args!(
                "the state is in use by another process, or by a `Done` or `StateView` that this one \
                 still has; it holds {}",
                path.display()
            ))),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a forked child still shares the descriptor.
        let _ = self.0.unlock();
    }
}
