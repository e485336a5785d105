//! One file that a sink appends to, and that may be rotated under it.
//!
//! The output is the old files and then the new one, without their headers. A batch names its place in
//! that from an *anchor*, which is a position in the file as it was. So publishing can check what is
//! there already, and never overwrites what someone else wrote.

use std::{
    borrow::Cow,
    collections::VecDeque,
    fs::{self, File, OpenOptions},
    io::{Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};
use stormglass_core::{Error, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::output::Batch;
use crate::{
    content::{Content, Stamp},
    io_error,
    position::{Bytes, Likeness, Position},
    rotation::{Holder, Trail},
    row::Excerpt,
};

const TAIL_BYTES: usize = 1024;
/// Batches are kept this long after they are published, up to this size, since `copytruncate` drops
/// those that come between its copy and its truncation.
const RECENT: (Duration, usize) = (Duration::from_secs(60), 16 << 20);
/// How much is read of what follows an anchor.
const SEARCHED_BYTES: usize = 256 << 20;

/// What the output is once a batch is in it.
#[derive(Serialize, Deserialize)]
struct Mark {
    path: String,
    len: u64,
    /// The length and the hash of its last bytes.
    tail: (usize, u64),
    #[serde(default)]
    anchor: Option<Position>,
}

pub(super) struct Appending {
    pub path: PathBuf,
    /// Where it is, whatever links lead to it.
    pub real: PathBuf,
    /// `None` before the first write.
    anchor: Option<Position>,
    /// The bytes after it, once all prepared batches are published.
    beyond: u64,
    /// The offsets and lengths of those batches, and whether the first has been tried.
    unpublished: VecDeque<(u64, usize)>,
    is_retry: bool,
    recent: VecDeque<(Instant, Batch)>,
}

pub(super) fn open(path: &Path) -> Result<File> {
    OpenOptions::new().read(true).append(true).create(true).open(path).map_err(io_error)
}

fn changed(offset: u64, len: u64) -> Error {
    Error::permanent(format_args!(
        "something else has changed it: a committed batch belongs after its first {offset} bytes, and \
         it has {len}; put it back as it was"
    ))
}

/// A file's length, and what must come before the first new line.
pub(super) fn survey(file: &File, header: &str) -> Result<(u64, String)> {
    let len = file.metadata()?.len();
    if len == 0 {
        return Ok((0, header.into()));
    }
    let mut bytes = Vec::new();
    file.read_at(0, header.len() + 4, &mut bytes)?;
    let start = String::from_utf8_lossy(&bytes);
    let first_line = start.trim_start_matches('\u{FEFF}').lines().next().unwrap_or_default();
    if let Some(header) = header.lines().next().filter(|header| *header != first_line) {
        return Err(Error::permanent(format_args!(
            "it has other columns than {}",
            Excerpt(header)
        )));
    }
    file.read_at(len - 1, 1, &mut bytes)?;
    Ok((len, if bytes == b"\n" { "" } else { "\n" }.into()))
}

/// Makes the file have this text at this offset, of which it may have the start already.
pub(super) fn complete(path: &Path, mut file: &File, offset: u64, text: &[u8]) -> Result<()> {
    let (len, mut there) = (file.metadata()?.len(), Vec::new());
    file.read_at(offset, text.len(), &mut there)?;
    let done = there.iter().zip(text).take_while(|(found, wanted)| found == wanted).count();
    // After a power cut, a file may have its new length but zeros for its new bytes.
    let is_torn = len == offset + there.len() as u64 && there[done..].iter().all(|&byte| byte == 0);
    if done < text.len() {
        if !is_torn {
            return Err(changed(offset, len));
        }
        if done < there.len() {
            file.set_len(offset + done as u64)?;
        }
        file.write_all(&text[done..])?;
    }
    // After a sync that failed, Linux takes the pages for clean, so the next would skip them.
    if done > 0 {
        let mut again = OpenOptions::new().write(true).open(path).map_err(io_error)?;
        if Stamp::of(&again.metadata()?).identity == Stamp::of(&file.metadata()?).identity {
            again.seek(SeekFrom::Start(offset))?;
            again.write_all(&text[..done])?;
        }
    }
    Ok(file.sync_data()?)
}

/// Makes the entries of a file's folder durable.
pub(super) fn sync_folder(path: &Path) -> Result<()> {
    if cfg!(unix) {
        File::open(path.parent().unwrap_or(path))?.sync_all()?;
    }
    Ok(())
}

fn end_of(file: &File) -> Result<Position> {
    let (stamp, mut tail) = (Stamp::of(&file.metadata()?), Vec::new());
    let (identity, modified) = (stamp.identity, Some(stamp.modified));
    let mut end = Position { identity, modified, offset: stamp.len, ..Position::default() };
    file.read_at(end.tail_start(), end.tail_len(), &mut tail)?;
    end.tail = xxh3_64(&tail);
    end.hash_head(file).map(|()| end)
}

/// What has become of the output after an anchor.
enum Since {
    /// The file has not been rotated.
    Here,
    /// It has, and the output has these bytes from this offset on. If the old file is not found, they are of the later ones.
    Rotated { start: Option<u64>, bytes: Vec<u8> },
}

impl Appending {
    pub fn new(path: &Path) -> Result<Self> {
        open(path)?;
        let (anchor, beyond, unpublished, is_retry, recent) = Default::default();
        let real = fs::canonicalize(path).map_err(io_error)?;
        Ok(Self { path: path.into(), real, anchor, beyond, unpublished, is_retry, recent })
    }

    /// Whoever has renamed the file gets a moment to create the next.
    fn open(&self) -> Result<File> {
        let gaps = (0..20).take_while(|_| !self.real.exists());
        gaps.for_each(|_| thread::sleep(Duration::from_millis(10)));
        open(&self.real)
    }

    /// Before the first line: what must come before it.
    pub fn begin(&mut self, header: &str) -> Result<String> {
        if self.anchor.is_some() {
            return Ok(String::new());
        }
        let file = self.open()?;
        let (_, lead) = survey(&file, header)?;
        self.anchor = Some(end_of(&file)?);
        sync_folder(&self.real).map(|()| lead)
    }

    pub fn prepare(&mut self, header: String, text: String) -> Batch {
        let offset = self.anchor.as_ref().map_or(0, |it| it.offset) + self.beyond;
        self.beyond += text.len() as u64;
        self.unpublished.push_back((offset, text.len()));
        Batch { offset, header, text, anchor: self.anchor.clone(), ..Batch::default() }
    }

    fn since(&self, anchor: &Position, header: &str) -> Result<Since> {
        // A header is no evidence of which file it is. The clock may not have moved by the next write.
        let (offset, modified) = (anchor.offset, anchor.modified.map(|it| it - 1));
        let bare = Position { modified, ..Position::default() };
        let anchor = if offset <= header.len() as u64 { &bare } else { anchor };
        loop {
            let live = Content::open(&self.real)?;
            if let Some(live) = live
                .as_ref()
                .filter(|it| it.stamp.identity == anchor.identity && !anchor.is_at_start())
                && anchor.compare(live)? == Likeness::Same
            {
                return Ok(Since::Here);
            }
            let trail = Trail::find(&self.real, live.as_ref(), anchor)?;
            let (mut bytes, mut more) = (Vec::new(), Vec::new());
            let mut start = match &trail.holder {
                Holder::Live => return Ok(Since::Here),
                Holder::None if !anchor.is_at_start() => None,
                Holder::None
                    if trail.later.is_empty()
                        && live.as_ref().map_or(0, |it| it.stamp.len) >= offset =>
                {
                    return Ok(Since::Here);
                }
                Holder::None if trail.later.is_empty() => None,
                Holder::None => {
                    bytes.extend(header.as_bytes());
                    Some(0)
                }
                Holder::Old(old) => {
                    read_from(old, anchor.offset, &mut bytes).map(|()| Some(anchor.offset))?
                }
                Holder::Shorter(copy) => Some(length_of(copy)?),
            };
            let later = Vec::from_iter(trail.later.iter().map(|it| Content::open(&it.path).ok()?));
            start.take_if(|_| later.iter().any(Option::is_none));
            for file in later.iter().chain([&live]).flatten() {
                read_from(file, 0, &mut more)?;
                bytes.extend(more.strip_prefix(header.as_bytes()).unwrap_or(&more));
            }
            if trail.is_current(&self.real)? {
                return Ok(Since::Rotated { start, bytes });
            }
        }
    }

    /// Appends at the end of the file that is there now, and gives that with the length that it should have.
    fn append(&mut self, batch: &Batch, done: usize) -> Result<(File, u64)> {
        loop {
            let mut file = self.open()?;
            let (len, lead) = survey(&file, &batch.header)?;
            let lead = if [0, len].contains(&(batch.offset + done as u64)) || len > 0 && done > 0 {
                ""
            } else {
                &lead
            };
            let rest = &batch.text.as_bytes()[done..];
            let text = if lead.is_empty() {
                Cow::from(rest)
            } else {
                [lead.as_bytes(), rest].concat().into()
            };
            file.write_all(&text)?;
            // If it has just been truncated, this belongs after a header and what the copy lacks.
            if len > 0 && file.stream_position()? == text.len() as u64 {
                file.set_len(0)?;
                self.mend()?;
                continue;
            }
            file.sync_data()?;
            if len == 0 {
                sync_folder(&self.real)?;
            }
            return Ok((file, len + text.len() as u64));
        }
    }

    /// Publishes a batch that may be there already, whole or in part. Returns false if there is no telling.
    fn restore(&mut self, batch: &Batch) -> Result<bool> {
        let since =
            batch.anchor.as_ref().map_or(Ok(Since::Here), |it| self.since(it, &batch.header))?;
        let text = batch.text.as_bytes();
        let Since::Rotated { start, bytes } = since else {
            complete(&self.real, &self.open()?, batch.offset, text)?;
            return sync_folder(&self.real).map(|()| true);
        };
        let there = start.and_then(|start| bytes.get(batch.offset.checked_sub(start)? as usize..));
        match there {
            Some(there) if there.starts_with(text) => self.open()?.sync_data()?,
            Some(there) if text.starts_with(there) => drop(self.append(batch, there.len())?),
            _ if memchr::memmem::find(&bytes, text).is_some() => self.open()?.sync_data()?,
            _ if start.is_none() => return Ok(false),
            _ => {
                self.report_gap(
                    batch.offset.saturating_sub(start.unwrap_or(0) + bytes.len() as u64),
                );
                self.append(batch, 0)?;
            }
        }
        Ok(true)
    }

    fn report_gap(&self, bytes: u64) {
        if bytes > 0 {
            tracing::warn!(
                "{bytes} bytes that were written to {} are gone for good: its copy lacks them",
                self.path.display()
            );
        }
    }

    /// Writes the recent batches again that a rotation has dropped.
    fn mend(&mut self) -> Result<()> {
        let mut first = self.recent.len();
        for (place, (_, batch)) in self.recent.iter().enumerate().rev() {
            let end = batch.offset + batch.text.len() as u64;
            match batch.anchor.as_ref().map(|it| self.since(it, &batch.header)).transpose()? {
                Some(Since::Rotated { start: Some(start), bytes })
                    if start + (bytes.len() as u64) < end =>
                {
                    first = place
                }
                // Its file has been taken away, or was copied when it was empty.
                Some(Since::Rotated { start: None, .. }) => {}
                // They are in order, so all before it are there too.
                _ => break,
            }
        }
        // The others are done with, since their files may be taken away.
        self.recent.drain(..first);
        self.recent.clone().iter().try_for_each(|(_, batch)| self.restore(batch).map(drop))
    }

    /// The length that the anchor's file should have.
    fn published(&self) -> Option<u64> {
        let unpublished: usize = self.unpublished.iter().map(|(_, len)| len).sum();
        Some(self.anchor.as_ref()?.offset + self.beyond - unpublished as u64)
    }

    /// Catches up with a rotation, and refuses any other change.
    pub fn look(&mut self) -> Result<()> {
        let (Some(anchor), Some(published)) = (&self.anchor, self.published()) else {
            return Ok(());
        };
        let now = Stamp::at(&self.real);
        if self.is_retry
            || now.is_some_and(|it| (it.identity, it.len) == (anchor.identity, published))
        {
            return Ok(());
        }
        let len = now.map_or(0, |it| it.len);
        match self.since(anchor, "")? {
            Since::Here if len != published && len > 0 => return Err(changed(published, len)),
            Since::Rotated { start: None, .. }
                if len > 0 && now.is_some_and(|it| it.identity == anchor.identity) =>
            {
                return Err(changed(published, len));
            }
            _ => self.mend()?,
        }
        let file = self.open()?;
        self.settle(&file, file.metadata()?.len())
    }

    /// Anchors later batches at the end of this file, if that has this length and anything to know it by.
    fn settle(&mut self, file: &File, len: u64) -> Result<()> {
        let end = end_of(file)?;
        if end.offset == len && len > 0 {
            self.beyond = self.unpublished.iter().map(|(_, len)| *len as u64).sum();
            self.anchor = Some(end);
        }
        Ok(())
    }

    pub fn publish(&mut self, batch: Batch) -> Result<()> {
        let is_own = self.unpublished.front() == Some(&(batch.offset, batch.text.len()));
        let written = if is_own && !self.is_retry {
            self.look()?;
            self.is_retry = true;
            self.append(&batch, 0)?
        } else if self.restore(&batch)? {
            self.open()
                .and_then(|file| Ok((file.metadata()?.len(), file)))
                .map(|(len, file)| (file, len))?
        } else {
            return Err(changed(batch.offset, Stamp::at(&self.real).map_or(0, |it| it.len)));
        };
        if is_own {
            self.unpublished.pop_front();
            self.is_retry = false;
            self.settle(&written.0, written.1)?;
        }
        self.recent.push_back((Instant::now(), batch));
        let mut bytes: usize = self.recent.iter().map(|(_, it)| it.text.len()).sum();
        while self.recent.len() > 1
            && let Some((_, old)) =
                self.recent.pop_front_if(|it| bytes > RECENT.1 || it.0.elapsed() > RECENT.0)
        {
            bytes -= old.text.len();
        }
        Ok(())
    }

    pub fn mark(&self, Batch { offset, text, anchor, spooled, .. }: &Batch) -> Option<String> {
        let text = spooled.as_ref().map_or(Some(text), |spooled| spooled.texts.first())?;
        let tail = &text.as_bytes()[text.len().saturating_sub(TAIL_BYTES)..];
        let (len, tail) = (offset + text.len() as u64, (tail.len(), xxh3_64(tail)));
        serde_json::to_string(&Mark {
            path: self.real.to_string_lossy().into(),
            len,
            tail,
            anchor: anchor.clone(),
        })
        .ok()
    }

    /// A file without rows at another path is a new output, and no loss.
    pub fn disagreement(&self, mark: Option<&str>, header: &str) -> Result<Option<String>> {
        let mark: Option<Mark> = mark.and_then(|mark| serde_json::from_str(mark).ok());
        let is_here = |mark: &Mark| mark.path == self.real.to_string_lossy();
        let (file, name, mut bytes) = (self.open()?, self.path.display(), Vec::new());
        let ends_with = |bytes: &[u8], (count, hash): (usize, u64)| {
            xxh3_64(&bytes[bytes.len().saturating_sub(count)..]) == hash
        };
        let len = file.metadata()?.len();
        if let Some(Mark { len: marked, tail, anchor: Some(anchor), .. }) =
            mark.as_ref().filter(|it| is_here(it))
            && let Since::Rotated { start, bytes } = self.since(anchor, header)?
        {
            if ends_with(&bytes, *tail) {
                return Ok(None);
            }
            if let Some(gap) = start
                .and_then(|start| marked.checked_sub(start + bytes.len() as u64))
                .filter(|gap| *gap > 0)
            {
                self.report_gap(gap);
                return Ok(None);
            }
        }
        file.read_at(0, header.len() + 1, &mut bytes)?;
        let has_rows = len > 0 && bytes != header.as_bytes();
        Ok(match mark.filter(|mark| has_rows || is_here(mark)) {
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
            Some(Mark { tail, .. }) => {
                file.read_at(len.saturating_sub(tail.0 as u64), tail.0, &mut bytes)?;
                (!ends_with(&bytes, tail))
                    .then(|| format!("{name} does not end with the store's last batch"))
            }
        })
    }
}

/// Replaces `bytes` by those from an offset on.
fn read_from(file: &Content, offset: u64, bytes: &mut Vec<u8>) -> Result<()> {
    const PIECE: usize = 1 << 16;
    let mut piece = vec![0; PIECE];
    bytes.clear();
    while piece.len() == PIECE && bytes.len() < SEARCHED_BYTES {
        file.read_at(offset + bytes.len() as u64, PIECE, &mut piece)?;
        bytes.extend(&piece);
    }
    Ok(())
}

fn length_of(file: &Content) -> Result<u64> {
    let (mut len, mut bytes) = (if file.is_packed() { 0 } else { file.stamp.len }, vec![0]);
    while !bytes.is_empty() {
        read_from(file, len, &mut bytes)?;
        len += bytes.len() as u64;
    }
    Ok(len)
}
