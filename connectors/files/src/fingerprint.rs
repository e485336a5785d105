//! What the processes of a cluster must agree on about their input files.

use std::{
    fs::{self, File},
    path::Path,
};

use stormglass_core::{Error, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    catalog::{in_real_folder, is_pipe, unreadable},
    io_error,
    position::{Bytes, HEAD},
    source::Inputs,
};

/// A line for each file. Files that are followed may be growing, so their paths must do: each range
/// is checked again when it is read.
pub(super) fn of(inputs: &Inputs, follow: bool) -> Result<String> {
    let paths = match inputs {
        Inputs::Folder(selection) if follow => vec![selection.root.clone()],
        _ => inputs.list()?,
    };
    let line =
        |path: &Path| describe(path, follow).map_err(|error| unreadable(path.display(), error));
    paths.iter().map(|path| line(path)).collect()
}

fn describe(path: &Path, follow: bool) -> Result<String> {
    if is_pipe(path) {
        return Err(Error::permanent(
            "the other processes of a cluster cannot read a pipe; save it to a file",
        ));
    }
    // A log that is being rotated may have no file.
    let path = fs::canonicalize(path)
        .or_else(|it| in_real_folder(path).filter(|_| follow).ok_or(it))
        .map_err(io_error)?;
    if follow {
        return Ok(format!("{}\n", path.display()));
    }
    let file = File::open(&path).map_err(io_error)?;
    let (size, mut head, mut tail) = (file.metadata()?.len(), Vec::new(), Vec::new());
    file.read_at(0, HEAD as usize, &mut head)?;
    file.read_at(size.saturating_sub(HEAD), HEAD as usize, &mut tail)?;
    Ok(format!(
        "{} ({size} bytes, hash {:016x})\n",
        path.display(),
        xxh3_64(&[head, tail].concat())
    ))
}
