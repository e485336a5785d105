//! The text of a range, and its lines.

use std::{borrow::Cow, ops::Range, sync::Arc};

use stormglass_core::Result;

use crate::{
    encoding::{Encoding, Given},
    position::Position,
};

/// What spoils the line at this place of a text.
pub(crate) struct Flaw {
    pub at: usize,
    pub reason: String,
}

pub(crate) struct Slice<'a> {
    /// A copy for this slice alone, so that threads do not share its reference count.
    pub file: Arc<str>,
    pub first_line: u64,
    pub text: Cow<'a, str>,
    flaws: Vec<Flaw>,
    /// Whether the text starts with the end of a line that an earlier slice gave out.
    ends_a_line: bool,
    line_end: u8,
}

impl<'a> Slice<'a> {
    /// `bytes` are those between the two positions.
    pub fn new(
        mut bytes: &'a [u8],
        start: &Position,
        end: &Position,
        given: Given,
    ) -> Result<Self> {
        if start.is_at_start() {
            bytes = &bytes[Encoding::from_mark(bytes, given)?.1..];
        }
        let (mut text, mut flaws) = end.encoding.decode(bytes, given);
        if end.overlong && !bytes.is_empty() {
            text.to_mut().push(char::REPLACEMENT_CHARACTER);
            flaws = vec![Flaw { at: text.len() - 1, reason: "it is longer than 16 MiB".into() }];
        }
        let (file, line_end) = (Arc::from(&*end.name), end.line_end());
        Ok(Self {
            file,
            first_line: start.lines + 1,
            text,
            flaws,
            ends_a_line: start.unended,
            line_end,
        })
    }

    pub fn has_flaws(&self) -> bool {
        !self.flaws.is_empty()
    }

    /// What spoils this part of the text, if anything does.
    #[inline]
    pub fn flaw_in(&self, place: &Range<usize>) -> Option<&str> {
        let flaw = self.flaws.get(self.flaws.partition_point(|flaw| flaw.at < place.start))?;
        (flaw.at < place.end).then_some(&flaw.reason)
    }

    /// Calls `each` with the number of each line, and its place in the text without its end.
    #[inline]
    pub fn for_each_line(&self, mut each: impl FnMut(u64, Range<usize>)) {
        // NULs are a hole that a crash or a truncation has left, and no text.
        let bytes = self.text.trim_end_matches('\0').as_bytes();
        let unended =
            (!bytes.is_empty() && !bytes.ends_with(&[self.line_end])).then_some(bytes.len());
        let mut start = 0;
        for (number, end) in
            (self.first_line..).zip(memchr::memchr_iter(self.line_end, bytes).chain(unended))
        {
            while bytes[start] == 0 {
                start += 1;
            }
            let line = start..end - usize::from(bytes[start..end].ends_with(b"\r"));
            if !(line.end == 0 && self.ends_a_line) {
                each(number, line);
            }
            start = end + 1;
        }
    }
}
