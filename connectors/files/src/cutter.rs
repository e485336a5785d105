//! Picks the end of the next slice. A slice holds whole records, and at least one.

use std::sync::Arc;

use memchr::{memchr, memchr_iter, memchr2, memrchr};
use stormglass_core::{Cut, Error, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    LINE_LIMIT,
    csv::{Header, records},
    encoding::Encoding,
    position::{Bytes, Position},
};

/// Room for the longest line, with a byte-order mark and a CRLF in UTF-16.
const WIDEST: usize = LINE_LIMIT + 8;

/// Looks for the header at the start of a text, given whether the text is all that there will be.
/// `None` asks for more text.
pub(super) type FindHeader<'a> = &'a dyn Fn(&str, bool) -> Result<Option<Header>>;

pub(super) struct Cutter {
    /// The bytes that a slice aims for.
    pub slice: usize,
    buffer: Vec<u8>,
}

impl Default for Cutter {
    fn default() -> Self {
        Self { slice: 128 << 10, buffer: Vec::new() }
    }
}

impl Cutter {
    /// Moves every part of `from` on but its `head`. With `follow`, the input never ends.
    pub fn cut(
        &mut self,
        input: &impl Bytes,
        from: &Position,
        follow: bool,
        find_header: Option<FindHeader>,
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
            if from.offset == 0 {
                (end.encoding, mark) = Encoding::from_mark(bytes)?;
                bytes = &bytes[mark..];
            }
            if let (Some(find), None) = (find_header, &end.header) {
                if from.offset > 0 {
                    return Err(Error::permanent("an earlier run read it as lines, not as CSV"));
                }
                end.header = find(&end.encoding.preview(bytes), ended)?.map(Arc::new);
            }

            let outline = end.encoding.outline(bytes);
            // Elsewhere a lone CR is part of its line, as a progress bar in a log writes it.
            if from.offset == 0 && find_header.is_none() && (ended || window == WIDEST) {
                end.cr_lines =
                    !outline.contains(&b'\n') && outline.trim_ascii_end().contains(&b'\r');
            }
            let line_end = end.line_end();
            let mut units = match &end.header {
                Some(header) => records::whole(&outline, header.delimiter, ended),
                None if find_header.is_some() => 0,
                None if ended => outline.len(),
                None => memrchr(line_end, &outline).map_or(0, |newline| newline + 1),
            };
            if bytes.len() > LINE_LIMIT {
                // A quote that is still open after this much spoils only its own line.
                units = units.max(first_line(&outline, &end, find_header.is_some())?);
            }
            // Half a code unit at the very end goes to the reader, which refuses it.
            let takes_all = ended && units == outline.len();
            let len = if takes_all { bytes.len() } else { units * end.encoding.unit() };

            if len > 0 {
                let taken = &outline[..units];
                let is_csv = end.header.is_some();
                end.offset += (mark + len) as u64;
                end.lines +=
                    if is_csv { records::line_ends(taken) } else { count(line_end, taken) };
                end.unended = !(taken.ends_with(&[line_end]) || is_csv && taken.ends_with(b"\r"));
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

/// The units of the first line with its end, or 0 if the end has yet to come. It refuses a line
/// that is too long.
fn first_line(outline: &[u8], at: &Position, is_csv: bool) -> Result<usize> {
    let end = if is_csv { memchr2(b'\n', b'\r', outline) } else { memchr(at.line_end(), outline) };
    let line = &outline[..end.unwrap_or(outline.len())];
    if line.strip_suffix(b"\r").unwrap_or(line).len() * at.encoding.unit() > LINE_LIMIT {
        let number = at.lines + 1;
        return Err(Error::permanent(format_args!("line {number} is over the limit of 16 MiB")));
    }
    if is_csv && at.header.is_none() {
        return Err(Error::permanent("its first 16 MiB hold no header"));
    }
    Ok(end.map_or(0, |end| end + 1 + usize::from(outline[end..].starts_with(b"\r\n"))))
}
