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

use super::{
    content::{Content, Stamp},
    csv::Header,
    encoding::Encoding,
    io_error,
};

pub(super) const HEAD: u64 = 64 << 10;
pub(super) const TAIL: u64 = 4 << 10;
/// In microseconds: how long a copy may still be touched once it has reached the end of its log.
const COPY_SLACK: i64 = 500_000;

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
    /// Where the text starts, after a hole. `head` and `tail` cover nothing before it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) origin: u64,
    /// Four hex digits of XXH3 for the first 2, 4, 8 and so on of the bytes that `head` covers. By
    /// them, a copy is known that ends before `offset`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) starts: String,
    /// Whether `offset` is within a line that is too long.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) overlong: bool,
    /// The bytes of the file that were seen after this place.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) left: u64,
    /// The length of a packed file, if this is the end of its text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) packed_len: Option<u64>,
    /// How many rotations the log has been followed through.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) generation: u64,
    /// In microseconds: when the log had last been written at its first cut, and at this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) since: Option<i64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) modified: Option<i64>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// What a file is to a position.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Likeness {
    /// It holds all that was read.
    Same,
    /// It is a beginning of that.
    Shorter,
    /// It has at least `TAIL` bytes of that in their place, and differs elsewhere.
    Edited,
    Other,
}

fn starts_of(head: &[u8]) -> String {
    let lengths = (1..).map(|power| 1 << power).take_while(|len| *len <= head.len());
    lengths.map(|len| format!("{:04x}", xxh3_64(&head[..len]) as u16)).collect()
}

impl Position {
    pub(super) fn line_end(&self) -> u8 {
        if self.cr_lines { b'\r' } else { b'\n' }
    }

    /// How many bytes before the offset `tail` covers.
    pub(super) fn tail_len(&self) -> usize {
        (self.offset - self.tail_start()) as usize
    }

    pub(super) fn tail_start(&self) -> u64 {
        self.offset.saturating_sub(TAIL).max(self.origin)
    }

    /// Whether nothing of its file has been read.
    pub(super) fn is_at_start(&self) -> bool {
        self.offset == self.origin
    }

    /// The start of the file that `self` lies in.
    pub(super) fn at_start(&self) -> Self {
        Self { offset: self.origin, origin: self.origin, ..Self::default() }
    }

    /// Checks the input from `tail_start` on, and returns what lies after this place.
    pub(super) fn check_tail<'a>(&self, bytes: &'a [u8]) -> Result<&'a [u8]> {
        let (tail, rest) =
            bytes.split_at_checked(self.tail_len()).ok_or_else(|| self.changed("truncated"))?;
        if !self.is_at_start() && xxh3_64(tail) != self.tail {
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

    fn read_head(&self, input: &impl Bytes) -> Result<Vec<u8>> {
        let mut head = Vec::new();
        input.read_at(self.origin, self.head_len(), &mut head).map(|_| head)
    }

    fn head_len(&self) -> usize {
        (self.offset - self.origin).min(HEAD) as usize
    }

    pub(super) fn hash_head(&mut self, input: &impl Bytes) -> Result<()> {
        let head = self.read_head(input)?;
        (self.head, self.starts) = (xxh3_64(&head), starts_of(&head));
        Ok(())
    }

    pub(super) fn is_unpacked(&self, content: &Content) -> bool {
        (self.identity, self.packed_len) == (content.stamp.identity, Some(content.stamp.len))
            && self.modified >= Some(content.stamp.modified)
    }

    /// Something must have been read.
    pub(super) fn compare(&self, content: &Content) -> Result<Likeness> {
        if self.is_unpacked(content) {
            return Ok(Likeness::Same);
        }
        let (head, mut tail) = (self.read_head(content)?, Vec::new());
        let has_head = head.len() == self.head_len() && xxh3_64(&head) == self.head;
        if has_head || !content.is_packed() {
            content.read_at(self.tail_start(), self.tail_len(), &mut tail)?;
        }
        let has_tail = xxh3_64(&tail) == self.tail;
        if has_head {
            return Ok(match has_tail {
                true => Likeness::Same,
                false if tail.len() < self.tail_len() => Likeness::Shorter,
                false => Likeness::Edited,
            });
        }
        let starts_alike = |len: usize| {
            head.get(..len)
                .map(starts_of)
                .is_some_and(|it| !it.is_empty() && self.starts.starts_with(&it))
        };
        Ok(if head.len() < self.head_len() && starts_alike(head.len()) {
            Likeness::Shorter
        } else if starts_alike(TAIL as usize) || has_tail && tail.len() == TAIL as usize {
            Likeness::Edited
        } else {
            Likeness::Other
        })
    }

    /// Whether a line near this place ends with the tail, as after an edit further up.
    pub(super) fn has_moved_in(&self, content: &Content) -> Result<bool> {
        let (mut near, tail) = (Vec::new(), TAIL as usize);
        content.read_at(
            self.tail_start().saturating_sub(HEAD),
            2 * HEAD as usize + tail,
            &mut near,
        )?;
        let mut ends = memchr::memchr_iter(b'\n', &near).filter(|end| end + 1 >= tail);
        Ok(self.tail_len() == tail
            && ends.any(|end| xxh3_64(&near[end + 1 - tail..=end]) == self.tail))
    }

    /// Whether a file that is `Shorter` can have been copied before this place was cut. The start of a
    /// small file is weak evidence, since all lines of a log start alike.
    pub(super) fn is_after(&self, copy: &Stamp) -> bool {
        self.modified.is_none_or(|cut| copy.modified <= cut.saturating_add(COPY_SLACK))
    }

    /// Refuses a file in which a line has grown that was read without its end.
    pub(super) fn check_growth(&self, content: &Content) -> Result<()> {
        if self.unended && !content.is_packed() {
            let mut bytes = Vec::new();
            content.read_at(self.tail_start(), self.tail_len() + 2, &mut bytes)?;
            self.check_tail(&bytes)?;
        }
        Ok(())
    }

    /// The error for a file that stands where the one of this position stood.
    pub(super) fn refuse(&self, content: &Content) -> Error {
        let is_short = !content.is_packed() && content.stamp.len < self.offset;
        self.changed(if is_short { "truncated" } else { "replaced or edited" })
    }

    fn changed(&self, how: &str) -> Error {
        Error::permanent(format_args!(
            "it was {how} since its first {} bytes were read; \
             put it back, give the new file another name, or start from a fresh state",
            self.offset
        ))
    }
}

/// Says that these bytes of a file will never be read.
pub(super) fn report_loss(name: &str, bytes: u64, after: u64) {
    if bytes > 0 {
        tracing::warn!("{bytes} bytes of {name}, after its first {after}, are gone for good");
    }
}
