//! Cuts a range from a file, and notes in its end how to know the file again.

use std::sync::Arc;

use stormglass_core::{Cut, Error, Result};

use crate::{
    content::{Content, Streams},
    cutter::{Cutter, FindHeader},
    encoding::Given,
    position::{HEAD, Likeness, Position, report_loss},
    shelf::hand_over,
};

pub(crate) struct Cutting<'a> {
    pub cutter: &'a mut Cutter,
    pub streams: &'a mut Streams,
    pub format: (Option<FindHeader<'a>>, Given),
    pub follow: bool,
}

impl Cutting<'_> {
    /// The answer where there is nothing to read.
    pub fn nothing(&self) -> Cut<Position> {
        if self.follow { Cut::Idle } else { Cut::Exhausted }
    }

    /// The end of the next range of a file that holds `from`. A range may be empty, to note a change of the file.
    pub fn next(
        &mut self,
        content: &Content,
        name: &Arc<str>,
        from: &Position,
        may_grow: bool,
    ) -> Result<Option<Position>> {
        if from.is_unpacked(content) {
            return Ok(None);
        }
        self.streams.lend(content);
        let mut start = from.clone();
        if from.is_at_start() {
            start.origin = content.origin()?;
            start.offset = start.origin;
        }
        let has_moved = !from.is_at_start() && from.identity != content.stamp.identity;
        let mut end = match self.cut(content, &start, may_grow)? {
            Some(end) => end,
            None if has_moved || !from.is_at_start() && content.is_unpacked_to(from.offset) => {
                start.clone()
            }
            None => return Ok(None),
        };
        (end.name, end.path) = (name.clone(), content.path.to_string_lossy().into());
        (end.identity, end.left) = (content.stamp.identity, content.left_after(end.offset));
        end.packed_len = content.is_unpacked_to(end.offset).then_some(content.stamp.len);
        end.modified = from.modified.max(Some(content.stamp.modified));
        end.since = from.since.or(end.modified.filter(|_| from.is_at_start()));
        if end.offset > start.offset {
            hand_over(&start, &end, &mut self.cutter.buffer, content.is_packed());
        }
        // A header alone is no evidence of which file it is.
        let is_bare = from.is_at_start()
            && end.header.as_ref().is_some_and(|it| end.lines + u64::from(end.unended) <= it.line);
        if is_bare && self.cut(content, &end, may_grow)?.is_none() {
            return Ok(None);
        }
        if start.offset - start.origin < HEAD {
            end.hash_head(content)?;
            // It may have been truncated between the two reads.
            if !content.is_packed() && end.compare(content)? != Likeness::Same {
                return Err(end.refuse(content));
            }
        }
        if has_moved && !content.is_packed() {
            report_loss(
                name,
                (from.offset + from.left).saturating_sub(content.stamp.len),
                content.stamp.len,
            );
        }
        self.streams.keep(content, &end);
        Ok(Some(end))
    }

    /// A packed file says itself where it ends.
    fn cut(
        &mut self,
        content: &Content,
        from: &Position,
        may_grow: bool,
    ) -> Result<Option<Position>> {
        match self.cutter.cut(content, from, may_grow && !content.is_packed(), self.format)? {
            Cut::Until(end) => Ok(Some(end)),
            Cut::Idle if !may_grow => Err(Error::permanent(format_args!(
                "the packed data of {} is cut short",
                content.path.display()
            ))),
            _ => Ok(None),
        }
    }
}
