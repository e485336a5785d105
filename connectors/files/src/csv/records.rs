//! Where CSV records and their cells end. The cutter and the readers both ask here, so the rows do
//! not depend on where a file was cut.
//!
//! The format is RFC 4180, with any line end, and with spaces allowed around a cell. The `csv`
//! crate's reader never reports bad quotes, so it would misread silently: an open quote swallows
//! the rows below it, `"a"x` becomes `ax`, and a space before `"a,b"` splits that cell in two.

use std::{borrow::Cow, ops::Range};

use memchr::{memchr, memchr_iter, memchr2, memrchr2};

/// The line ends in `bytes`: LF, CRLF, or CR alone.
pub(crate) fn line_ends(bytes: &[u8]) -> u64 {
    let lone = memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', bytes).count() + lone.count()) as u64
}

/// The length of the whole records at the start of `bytes`. `ended` says that no more will come.
pub(crate) fn whole(bytes: &[u8], delimiter: u8, ended: bool) -> usize {
    if ended {
        return bytes.len();
    }
    // A last CR may be half a CRLF.
    let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
    let mut len = 0;
    loop {
        // Every line before the next quote is a record.
        if bytes.get(len) != Some(&b'"') {
            let quote = memchr(b'"', &bytes[len..]).map_or(bytes.len(), |at| len + at);
            len += memrchr2(b'\n', b'\r', &bytes[len..quote]).map_or(0, |at| at + 1);
        }
        match record(&bytes[len..], delimiter, false, |_, _| ()) {
            Some(Extent { len: end, .. }) => len += past_line_end(&bytes[len..], end),
            None => return len,
        }
    }
}

/// The length of the first of these whole records.
pub(crate) fn first(bytes: &[u8], delimiter: u8) -> usize {
    record(bytes, delimiter, true, |_, _| ()).map_or(bytes.len(), |it| past_line_end(bytes, it.len))
}

fn past_line_end(bytes: &[u8], end: usize) -> usize {
    bytes.len().min(end + 1 + usize::from(bytes[end..].starts_with(b"\r\n")))
}

struct Extent {
    /// Without the line end.
    len: usize,
    spans_lines: bool,
    is_broken: bool,
}

/// Measures the first record, or returns `None` if that takes more input. `cell` gets the place of
/// each cell without its quotes and the padding outside those, and whether it has doubled quotes.
#[inline]
fn record(
    bytes: &[u8],
    delimiter: u8,
    ended: bool,
    mut cell: impl FnMut(Range<usize>, bool),
) -> Option<Extent> {
    // NULs are a hole that a crash or a truncation has left.
    let is_padding = |byte: &&u8| matches!(byte, b' ' | b'\t' | 0) && **byte != delimiter;
    let past_padding = |at: usize| at + bytes[at..].iter().take_while(is_padding).count();
    let broken = || {
        let len = memchr2(b'\n', b'\r', bytes).or(ended.then_some(bytes.len()))?;
        Some(Extent { len, spans_lines: false, is_broken: true })
    };
    let (mut at, mut spans_lines) = (0, false);
    loop {
        let start = past_padding(at);
        if bytes.get(start) == Some(&b'"') {
            let mut has_doubled = false;
            at = start;
            loop {
                at = find_or_line_end(b'"', bytes, at + 1);
                match bytes[at..] {
                    [] => return broken().filter(|_| ended),
                    [b'"', b'"', ..] => (at, has_doubled) = (at + 1, true),
                    [b'"', ..] => break,
                    _ => spans_lines = true,
                }
            }
            cell(start + 1..at, has_doubled);
            at = past_padding(at + 1);
        } else {
            at = find_or_line_end(delimiter, bytes, start);
            cell(start..at - bytes[start..at].iter().rev().take_while(is_padding).count(), false);
        }
        match bytes.get(at) {
            Some(&byte) if byte == delimiter => at += 1,
            None if !ended => return None,
            None | Some(b'\n' | b'\r') => {
                return Some(Extent { len: at, spans_lines, is_broken: false });
            }
            Some(_) => return broken(),
        }
    }
}

/// The first `wanted` or line end from `at` on, or else the end. It looks at eight bytes at once,
/// since cells are too short to pay for a call of `memchr3`.
#[inline]
fn find_or_line_end(wanted: u8, bytes: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    while let Some(&chunk) = bytes[at..].first_chunk() {
        // The lowest byte that equals `byte` gets its top bit set, and no lower one does.
        let marks = |byte: u8| {
            let difference = u64::from_le_bytes(chunk) ^ (ONES * u64::from(byte));
            difference.wrapping_sub(ONES) & !difference & (ONES << 7)
        };
        match marks(wanted) | marks(b'\n') | marks(b'\r') {
            0 => at += 8,
            found => return at + found.trailing_zeros() as usize / 8,
        }
    }
    at + bytes[at..].iter().take_while(|byte| ![wanted, b'\n', b'\r'].contains(byte)).count()
}

pub(crate) struct Record<'a, 'b> {
    /// The line on which it starts.
    pub line: u64,
    pub text: &'a str,
    /// The bytes of the input that follow its text.
    pub after: usize,
    /// Whether a quote is not closed at the end of its cell. Its text is then its only cell.
    pub is_broken: bool,
    pub cells: &'b [Cow<'a, str>],
}

/// The records of a text that ends at the end of one.
pub(crate) struct Records<'a> {
    rest: &'a str,
    delimiter: u8,
    line: u64,
    cells: Vec<Cow<'a, str>>,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, delimiter: u8, first_line: u64) -> Self {
        Self { rest: text, delimiter, line: first_line, cells: Vec::new() }
    }

    #[inline]
    pub fn read(&mut self) -> Option<Record<'a, '_>> {
        let (rest, line) = (self.rest, self.line);
        if rest.is_empty() {
            return None;
        }
        self.cells.clear();
        let Extent { len, spans_lines, is_broken } =
            record(rest.as_bytes(), self.delimiter, true, |place, has_doubled| {
                let cell = &rest[place];
                self.cells.push(if has_doubled {
                    cell.replace("\"\"", "\"").into()
                } else {
                    cell.into()
                });
            })?;
        let text = &rest[..len];
        if is_broken {
            self.cells = vec![text.into()];
        }
        self.line += 1 + if spans_lines { line_ends(text.as_bytes()) } else { 0 };
        self.rest = &rest[past_line_end(rest.as_bytes(), len)..];
        Some(Record { line, text, after: rest.len() - len, is_broken, cells: &self.cells })
    }
}
