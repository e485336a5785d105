//! Picks the end of the next slice. A slice holds whole records, and at least one.

use std::sync::Arc;

use memchr::{memchr, memchr_iter, memchr2, memchr2_iter, memrchr};
use stormglass_core::{Cut, Error, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    LINE_LIMIT,
    csv::{Header, records},
    encoding::{Encoding, Given},
    position::{Bytes, Position},
};

/// Room for the longest line, with a byte-order mark and a CRLF in UTF-16.
const WIDEST: usize = LINE_LIMIT + 8;

/// A tuple may take many times the bytes of a short line.
const MOST_LINES: usize = 8192;

/// What is given out of a line that is too long.
const OVERLONG_START: usize = 64 << 10;

/// Looks for the header at the start of a text, given whether the text is all that there will be.
/// `None` asks for more text.
pub(super) type FindHeader<'a> = &'a dyn Fn(&str, bool) -> Result<Option<Header>>;

pub(super) struct Cutter {
    /// The bytes that a slice aims for.
    pub slice: usize,
    /// After a cut, its input from the tail of its start on.
    pub buffer: Vec<u8>,
}

impl Default for Cutter {
    fn default() -> Self {
        Self { slice: 256 << 10, buffer: Vec::new() }
    }
}

impl Cutter {
    /// Moves every part of `from` on but its `head`. With `follow`, the input never ends.
    pub fn cut(
        &mut self,
        input: &impl Bytes,
        from: &Position,
        follow: bool,
        (find_header, given): (Option<FindHeader>, Given),
    ) -> Result<Cut<Position>> {
        let mut end = from.clone();
        let mut window = self.slice.max(4);
        loop {
            let complete =
                input.read_at(from.tail_start(), from.tail_len() + window, &mut self.buffer)?;
            let mut bytes = from.check_tail(&self.buffer)?;
            let is_all = bytes.len() < window;
            let ended = is_all && complete && !follow;
            let mut mark = 0;
            if from.is_at_start() {
                (end.encoding, mark) = Encoding::from_mark(bytes, given)?;
                bytes = &bytes[mark..];
            }
            if let (Some(find), None) = (find_header, &end.header) {
                if !from.is_at_start() {
                    return Err(Error::permanent("an earlier run read it as lines, not as CSV"));
                }
                end.header = find(&end.encoding.preview(bytes, given), ended)?.map(Arc::new);
            }

            let outline = end.encoding.outline(bytes);
            // Elsewhere a lone CR is part of its line, as a progress bar in a log writes it.
            if from.is_at_start() && find_header.is_none() && (ended || window == WIDEST) {
                end.cr_lines =
                    !outline.contains(&b'\n') && outline.trim_ascii_end().contains(&b'\r');
            }
            let line_end = end.line_end();
            let is_csv = find_header.is_some();
            let mut units = match &end.header {
                _ if from.overlong => rest_of_line(&outline, &mut end, is_csv, ended),
                Some(header) => records::whole(&outline, header.delimiter, ended),
                None if is_csv => 0,
                None if ended => outline.len(),
                None => memrchr(line_end, &outline).map_or(0, |newline| newline + 1),
            };
            if bytes.len() > LINE_LIMIT && !from.overlong {
                units = of_long_input(&outline, units, &mut end, is_csv)?;
            }
            let lines_in = |units| {
                if is_csv {
                    records::line_ends(&outline[..units])
                } else {
                    count(line_end, &outline[..units])
                }
            };
            let mut lines = lines_in(units);
            if lines > MOST_LINES as u64 {
                units = of_many_lines(&outline[..units], &end);
                lines = lines_in(units);
            }
            // Half a code unit at the very end goes to the reader, and spoils its line.
            let takes_all = ended && units == outline.len();
            let len = if takes_all { bytes.len() } else { units * end.encoding.unit() };

            if len > 0 {
                let taken = &outline[..units];
                end.offset += (mark + len) as u64;
                end.lines += lines;
                let is_ended = taken.ends_with(&[line_end]) || is_csv && taken.ends_with(b"\r");
                end.unended = !(is_ended || end.overlong || taken.ends_with(&[0]));
                let read = &self.buffer[..from.tail_len() + mark + len];
                end.tail = xxh3_64(&read[read.len() - end.tail_len()..]);
                return Ok(Cut::Until(end));
            }
            if is_all {
                return Ok(if ended { Cut::Exhausted } else { Cut::Idle });
            }
            window = (window * 4).min(WIDEST);
        }
    }
}

fn count(byte: u8, bytes: &[u8]) -> u64 {
    memchr_iter(byte, bytes).count() as u64
}

/// Where the first line ends, and where the next one starts.
fn first_end(outline: &[u8], at: &Position, is_csv: bool) -> Option<(usize, usize)> {
    let end = if is_csv { memchr2(b'\n', b'\r', outline) } else { memchr(at.line_end(), outline) }?;
    Some((end, end + 1 + usize::from(outline[end..].starts_with(b"\r\n"))))
}

/// The units to take of whole records with too many lines.
fn of_many_lines(outline: &[u8], at: &Position) -> usize {
    let Some(header) = &at.header else {
        return memchr_iter(at.line_end(), outline)
            .nth(MOST_LINES - 1)
            .map_or(outline.len(), |end| end + 1);
    };
    let last = memchr2_iter(b'\n', b'\r', outline)
        .nth(MOST_LINES - 1)
        .map_or(outline.len(), |end| end + 1);
    match records::whole(&outline[..last], header.delimiter, false) {
        0 => records::first(outline, header.delimiter),
        whole => whole,
    }
}

/// The units to skip of a line that is too long.
fn rest_of_line(outline: &[u8], end: &mut Position, is_csv: bool, ended: bool) -> usize {
    // A last CR may be half a CRLF.
    let outline = outline.strip_suffix(b"\r").filter(|_| is_csv && !ended).unwrap_or(outline);
    let next = first_end(outline, end, is_csv).map(|(_, next)| next);
    end.overlong = next.is_none();
    next.unwrap_or(outline.len())
}

/// The units to take of more input than a line may hold, of which `whole` are whole records.
fn of_long_input(outline: &[u8], whole: usize, end: &mut Position, is_csv: bool) -> Result<usize> {
    if is_csv && end.header.is_none() {
        return Err(Error::permanent("its first 16 MiB hold no header"));
    }
    let first = first_end(outline, end, is_csv);
    let line = &outline[..first.map_or(outline.len(), |(end, _)| end)];
    if line.strip_suffix(b"\r").unwrap_or(line).len() * end.encoding.unit() <= LINE_LIMIT {
        // A quote that is still open after this much spoils only its own line.
        return Ok(whole.max(first.map_or(0, |(_, next)| next)));
    }
    let hole = line.iter().take_while(|byte| **byte == 0).count();
    end.overlong = hole == 0;
    Ok(if end.overlong { OVERLONG_START } else { hole })
}
