//! An open file as the text that it holds, packed or not.

use std::{
    cell::RefCell,
    collections::HashMap,
    fs::{self, File, Metadata},
    io,
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use stormglass_core::{Result, Time};

use crate::{
    io_error,
    packed::{LONGEST_MAGIC, Packing, Stream},
    position::{Bytes, HEAD, Identity, Position, TAIL},
};

/// It differs after any write to a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Stamp {
    pub identity: Identity,
    pub len: u64,
    /// In microseconds.
    pub modified: i64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let modified = metadata.modified().map_or(0, |time| Time::from(time).as_micros());
        Self { identity: Identity::of(metadata), len: metadata.len(), modified }
    }

    pub fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().map(|metadata| Self::of(&metadata))
    }

    pub fn is_within(&self, time: Duration) -> bool {
        let (now, modified) = (Time::from(SystemTime::now()), Time::from_micros(self.modified));
        now.since(modified).max(modified.since(now)) < time
    }
}

pub(crate) struct Content {
    pub path: PathBuf,
    /// The file as it was when it was opened.
    pub stamp: Stamp,
    file: File,
    packing: Option<Packing>,
    stream: RefCell<Option<Stream>>,
}

impl Content {
    /// `None` if there is no such file.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file.map_err(io_error)?,
        };
        let (stamp, mut start) = (Stamp::of(&file.metadata()?), Vec::new());
        file.read_at(0, LONGEST_MAGIC, &mut start)?;
        Ok(Some(Self {
            path: path.into(),
            stamp,
            file,
            packing: Packing::of(&start)?,
            stream: RefCell::default(),
        }))
    }

    pub fn is_packed(&self) -> bool {
        self.packing.is_some()
    }

    /// Whether it is packed, and known to end at this offset.
    pub fn is_unpacked_to(&self, offset: u64) -> bool {
        self.stream.borrow().as_ref().is_some_and(|stream| stream.len() == Some(offset))
    }

    /// The file's own bytes that follow the last read, which has ended at this offset.
    pub fn left_after(&self, offset: u64) -> u64 {
        self.stamp
            .len
            .saturating_sub(self.stream.borrow_mut().as_mut().map_or(offset, Stream::taken))
    }

    /// Whether it looks like a copy of that file, or like one that is being made.
    pub fn is_start_of(&self, original: &Self) -> Result<bool> {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        let mut offset = 0;
        loop {
            self.read_at(offset, HEAD as usize, &mut ours)?;
            original.read_at(offset, ours.len(), &mut theirs)?;
            if ours != theirs {
                return Ok(false);
            } else if ours.len() < HEAD as usize {
                break;
            }
            offset += HEAD;
            if !self.is_packed() {
                offset = offset.max(self.stamp.len.saturating_sub(TAIL));
            }
        }
        Ok(self.stamp.identity.born >= original.stamp.identity.born || self.is_packed())
    }

    /// Where the hole of NULs ends that a writer leaves if its file is truncated under it.
    pub fn origin(&self) -> Result<u64> {
        let (mut origin, mut window, mut bytes) = (0, 4, Vec::new());
        loop {
            self.read_at(origin, window, &mut bytes)?;
            let zeros = bytes.iter().take_while(|byte| **byte == 0).count();
            if zeros < window {
                // A few may be part of a wide character.
                return Ok(if origin == 0 { 0 } else { origin + zeros as u64 });
            }
            (origin, window) = (origin + zeros as u64, 1 << 16);
        }
    }
}

impl Bytes for Content {
    fn read_at(&self, offset: u64, len: usize, buffer: &mut Vec<u8>) -> Result<bool> {
        let Some(packing) = self.packing else { return self.file.read_at(offset, len, buffer) };
        let usable = self.stream.take().filter(|stream| stream.start <= offset);
        let mut stream = usable.map_or_else(|| Stream::new(packing, &self.file), Ok)?;
        let is_complete = stream.read_at(&self.file, offset, len, buffer)?;
        self.stream.replace(Some(stream));
        Ok(is_complete)
    }
}

/// How far each packed file that is under way has been unpacked.
#[derive(Default)]
pub(crate) struct Streams(HashMap<Stamp, (Instant, Stream)>);

/// After this long without a read, a stream may have to start over.
const STREAM_LIFE: Duration = Duration::from_mins(10);

impl Streams {
    pub fn lend(&mut self, content: &Content) {
        if let Some((_, stream)) = self.0.remove(&content.stamp) {
            content.stream.replace(Some(stream));
        }
    }

    /// Takes the stream back, unless `end` is the end of its file.
    pub fn keep(&mut self, content: &Content, end: &Position) {
        if let Some(stream) = content.stream.take().filter(|_| end.packed_len.is_none()) {
            // One of a file that has grown since is of no use.
            let is_of_use = |stamp: &Stamp, used: &Instant| {
                stamp.identity != content.stamp.identity && used.elapsed() < STREAM_LIFE
            };
            self.0.retain(|stamp, (used, _)| is_of_use(stamp, used));
            self.0.insert(content.stamp, (Instant::now(), stream));
        }
    }
}
