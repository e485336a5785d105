//! A place in an input, with the evidence that the input is still the one that was read.
//!
//! The evidence covers the first 64 KiB and the last 4 KiB before the place, so checking it costs
//! the same however much was read.

use std::{
    fs::{File, Metadata},
    io::{Read, Seek, SeekFrom},
    sync::Arc,
    time::SystemTime,
};

use serde::{Deserialize, Serialize};
use stormglass_core::{Error, Result, Time};
use xxhash_rust::xxh3::xxh3_64;

use super::{csv::Header, encoding::Encoding, io_error};

pub(super) const HEAD: u64 = 64 << 10;
pub(super) const TAIL: u64 = 4 << 10;

/// Input that can be read at any offset.
pub(super) trait Bytes {
    /// Replaces `buffer` by `len` bytes from `offset`, or by as many as there are now. Returns
    /// false if the input is known to be still in the making.
    fn read_at(&self, offset: u64, len: usize, buffer: &mut Vec<u8>) -> Result<bool>;
}

impl Bytes for File {
    fn read_at(&self, offset: u64, len: usize, buffer: &mut Vec<u8>) -> Result<bool> {
        let mut file = self;
        buffer.resize(len, 0);
        file.seek(SeekFrom::Start(offset)).map_err(io_error)?;
        let mut filled = 0;
        // `read_to_end` would start at 8 KiB and take five calls for a slice.
        while filled < len {
            match file.read(&mut buffer[filled..]).map_err(io_error)? {
                0 => break,
                fresh => filled += fresh,
            }
        }
        buffer.truncate(filled);
        Ok(true)
    }
}

/// What stays with a file under every name. Device numbers are left out: they change at a reboot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Identity {
    /// Zero where the system has none.
    pub inode: u64,
    /// In microseconds. It tells a new file from the deleted one whose inode it took.
    pub born: Option<i64>,
}

impl Identity {
    pub fn of(metadata: &Metadata) -> Self {
        let born = metadata.created().ok().map(|time| Time::from(time).as_micros());
        Self { inode: device_and_inode(metadata).1, born }
    }

    /// An identity that no other process gives to a pipe.
    pub fn of_new_pipe() -> Self {
        let born = Some(Time::from(SystemTime::now()).as_micros());
        Self { inode: std::process::id().into(), born }
    }
}

#[cfg(unix)]
pub(super) fn device_and_inode(metadata: &Metadata) -> (u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino())
}

#[cfg(not(unix))]
pub(super) fn device_and_inode(_: &Metadata) -> (u64, u64) {
    (0, 0)
}

/// A place in a file or a pipe, at the end of a record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// The input's name as the user gave it.
    pub(super) name: Arc<str>,
    /// Where the file was when this place was cut. Empty for a pipe.
    pub(super) path: Arc<str>,
    #[serde(flatten)]
    pub(super) identity: Identity,
    pub(super) encoding: Encoding,
    pub(super) offset: u64,
    /// The line ends before `offset`.
    pub(super) lines: u64,
    /// Whether the line before `offset` was taken without its line end.
    pub(super) unended: bool,
    /// Whether lines end in CR, as they do in a text that has no LF.
    pub(super) cr_lines: bool,
    /// XXH3 of the first `HEAD` bytes before `offset`.
    pub(super) head: u64,
    /// XXH3 of the last `TAIL` bytes before `offset`.
    pub(super) tail: u64,
    /// The columns, if the input is CSV.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) header: Option<Arc<Header>>,
}

impl Position {
    pub(super) fn line_end(&self) -> u8 {
        if self.cr_lines { b'\r' } else { b'\n' }
    }

    /// How many bytes before the offset `tail` covers.
    pub(super) fn tail_len(&self) -> usize {
        self.offset.min(TAIL) as usize
    }

    pub(super) fn tail_start(&self) -> u64 {
        self.offset.saturating_sub(TAIL)
    }

    /// Checks the input from `tail_start` on, and returns what lies after this place.
    pub(super) fn check_tail<'a>(&self, bytes: &'a [u8]) -> Result<&'a [u8]> {
        let (tail, rest) =
            bytes.split_at_checked(self.tail_len()).ok_or_else(|| self.changed("truncated"))?;
        if self.offset > 0 && xxh3_64(tail) != self.tail {
            return Err(self.changed("replaced or edited"));
        }
        let next = || self.encoding.outline(&rest[..rest.len().min(2)]).first().copied();
        if self.unended && !matches!(next(), None | Some(b'\n' | b'\r')) {
            return Err(Error::permanent(format_args!(
                "line {} had no line end when it was read, and has grown since; \
                 follow a file that is still being written, or start from a fresh state",
                self.lines + 1
            )));
        }
        Ok(rest)
    }

    /// Checks that `file` still holds what was read up to here.
    pub(super) fn check(&self, file: &File) -> Result<()> {
        let mut buffer = Vec::new();
        file.read_at(self.tail_start(), self.tail_len() + 2, &mut buffer)?;
        self.check_tail(&buffer)?;
        if self.offset > 0 && hash_head(file, self.offset)? != self.head {
            return Err(self.changed("replaced or edited"));
        }
        Ok(())
    }

    fn changed(&self, how: &str) -> Error {
        Error::permanent(format_args!(
            "it was {how} since its first {} bytes were read; \
             put it back, give the new file another name, or start from a fresh state",
            self.offset
        ))
    }
}

pub(super) fn hash_head(file: &File, offset: u64) -> Result<u64> {
    let mut head = Vec::new();
    file.read_at(0, offset.min(HEAD) as usize, &mut head)?;
    Ok(xxh3_64(&head))
}
