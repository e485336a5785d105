//! Gets the bytes of a range, wherever its file has gone since it was cut.

use std::path::{Path, PathBuf};

use stormglass_core::{Error, Result};

use crate::{
    content::{Content, Stamp, Streams},
    pipe::Pipe,
    position::{Bytes, Likeness, Position, report_loss},
    rotation::{Holder, Trail, family, is_edited},
    shelf::take_over,
    source::Inputs,
};

/// How often a search is made again because files were being renamed.
const SEARCHES: usize = 100;

#[derive(Default)]
pub(crate) struct Fetcher {
    buffer: Vec<u8>,
    streams: Streams,
    /// Where the last search has found its file.
    found: Option<PathBuf>,
}

impl Fetcher {
    /// Gives the range's real start, and the bytes after that. Those that are gone for good are reported.
    pub fn fetch(
        &mut self,
        start: &Position,
        end: &Position,
        inputs: &Inputs,
        follow: bool,
    ) -> Result<(Position, &[u8])> {
        if end.is_at_start()
            || !end.path.is_empty()
                && (start.generation, start.offset) == (end.generation, end.offset)
        {
            return Ok((end.clone(), &[]));
        }
        let start = if end.path.is_empty() {
            let gone = || Error::permanent("what an earlier run took from it is gone");
            let pipe = Pipe::holding(end).ok_or_else(gone)?;
            let start = pipe.resume(start);
            self.read(&*pipe, &start, end)?;
            start
        } else {
            let is_new = start.is_at_start() || start.generation != end.generation;
            let start = if is_new { end.at_start() } else { start.clone() };
            // The rest of a line that is too long is of no use.
            if start.overlong || !self.read_file(&start, end, inputs, follow)? {
                return Ok((start, &[]));
            }
            start
        };
        let bytes = start.check_tail(&self.buffer)?;
        Ok(if start.overlong { (start, &[]) } else { (start, bytes) })
    }

    /// Fills the buffer from the tail of `start` on. Returns whether that ends as the range did.
    fn read(&mut self, input: &impl Bytes, start: &Position, end: &Position) -> Result<bool> {
        let first = start.tail_start();
        input.read_at(first, (end.offset - first) as usize, &mut self.buffer)?;
        let tail = self.buffer.get((end.tail_start() - first) as usize..).unwrap_or_default();
        Ok(end.check_tail(tail).is_ok())
    }

    fn read_content(
        &mut self,
        content: &Content,
        start: &Position,
        end: &Position,
    ) -> Result<bool> {
        self.streams.lend(content);
        let is_whole = self.read(content, start, end)?;
        self.streams.keep(content, end);
        Ok(is_whole)
    }

    /// Returns whether any of the range is left.
    fn read_file(
        &mut self,
        start: &Position,
        end: &Position,
        inputs: &Inputs,
        follow: bool,
    ) -> Result<bool> {
        if take_over(start, end, &mut self.buffer) {
            return Ok(true);
        }
        let path = Path::new(&*end.path);
        for path in [Some(path.into()), self.found.clone()].into_iter().flatten() {
            // Another file may be there by now, which need not be readable.
            let content = Content::open(&path).ok().flatten();
            if content.is_some_and(|it| self.read_content(&it, start, end).unwrap_or(false)) {
                return Ok(true);
            }
        }
        for _ in 0..SEARCHES {
            let live = Content::open(path)?;
            let trail = Trail::find(path, live.as_ref(), end)?;
            let holder = match &trail.holder {
                Holder::Old(old) => Some(old),
                Holder::Live => live.as_ref(),
                Holder::Shorter(_) | Holder::None => None,
            };
            let elsewhere = if holder.is_none() { among(inputs, end)? } else { None };
            if let Some(content) = holder.or(elsewhere.as_ref()) {
                self.found = Some(content.path.clone());
                if self.read_content(content, start, end)? {
                    return Ok(true);
                }
            } else if trail.is_current(path)?
                && Stamp::at(path).map(|it| it.identity)
                    == live.as_ref().map(|it| it.stamp.identity)
            {
                let is_log = follow || !trail.relatives.is_empty() || family(path).0 != path;
                return match (&trail.holder, &live) {
                    (Holder::Shorter(copy), _) => self.read_part(copy, start, end),
                    (_, Some(live)) if !is_log || is_edited(end, live)? => Err(end.refuse(live)),
                    _ => {
                        report_loss(&end.name, end.offset - start.offset, start.offset);
                        Ok(false)
                    }
                };
            }
        }
        Err(Error::new("its files keep being renamed"))
    }

    /// Reads what a copy has of the range.
    fn read_part(&mut self, copy: &Content, start: &Position, end: &Position) -> Result<bool> {
        self.read(copy, start, end)?;
        let kept = start.check_tail(&self.buffer).map_or(0, |rest| rest.len() as u64);
        report_loss(&end.name, end.offset - start.offset - kept, start.offset + kept);
        Ok(kept > 0)
    }
}

/// The input that is the file of this position, which may be in another folder, or have a path that is no text.
fn among(inputs: &Inputs, at: &Position) -> Result<Option<Content>> {
    let is_it = |path: &PathBuf| Stamp::at(path).is_some_and(|it| it.identity == at.identity);
    let content =
        inputs.list()?.into_iter().find(is_it).and_then(|path| Content::open(&path).ok()?);
    Ok(content.filter(|it| at.compare(it) == Ok(Likeness::Same)))
}
