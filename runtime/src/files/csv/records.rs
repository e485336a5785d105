//! Where CSV records and their cells end. The cutter and the readers both ask here, so the rows do
//! not depend on where a file was cut.
//!
//! The format is RFC 4180, with any line end, and with spaces allowed around a cell. A quote that
//! is not closed at the end of a cell spoils one line, where the `csv` crate's reader would take
//! the following rows for the rest of the cell.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memchr2, memchr3, memrchr2};

#[derive(Clone, Copy, PartialEq)]
pub(in crate::files) enum Quotes {
    None,
    Closed,
    Broken,
}

/// The line ends in `bytes`: LF, CRLF, or CR alone.
pub(in crate::files) fn line_ends(bytes: &[u8]) -> u64 {
    let lone = memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', bytes).count() + lone.count()) as u64
}

/// The length of the whole records at the start of `bytes`. `ended` says that no more will come.
pub(in crate::files) fn whole(bytes: &[u8], delimiter: u8, ended: bool) -> usize {
    if ended {
        return bytes.len();
    }
    // A last CR may be half a CRLF.
    let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
    let mut len = 0;
    loop {
        // Every line before the next quote is a record.
        let quote = memchr(b'"', &bytes[len..]).map(|at| len + at);
        let plain = &bytes[len..quote.unwrap_or(bytes.len())];
        len += memrchr2(b'\n', b'\r', plain).map_or(0, |at| at + 1);
        match quote.and_then(|_| record(&bytes[len..], delimiter, false)) {
            Some((end, _)) => len += past_line_end(&bytes[len..], end),
            None => return len,
        }
    }
}

fn past_line_end(bytes: &[u8], end: usize) -> usize {
    bytes.len().min(end + 1 + usize::from(bytes[end..].starts_with(b"\r\n")))
}

/// The length of the first record without its line end, or `None` if that takes more input.
#[inline]
fn record(bytes: &[u8], delimiter: u8, ended: bool) -> Option<(usize, Quotes)> {
    let at_end = ended.then_some(bytes.len());
    let (mut at, mut quotes) = (0, Quotes::None);
    loop {
        let Some(found) = memchr3(b'\n', b'\r', b'"', &bytes[at..]).map(|found| at + found) else {
            return Some((at_end?, quotes));
        };
        if bytes[found] != b'"' {
            return Some((found, quotes));
        }
        at = found + 1;
        let before = bytes[..found].iter().rfind(|&&byte| !is_padding(byte, delimiter));
        if before.is_some_and(|&byte| byte != delimiter) {
            continue;
        }
        let ends_cell = |closed: &usize| {
            let after = bytes[closed + 1..].iter().find(|&&byte| !is_padding(byte, delimiter));
            after.is_none_or(|byte| [delimiter, b'\n', b'\r'].contains(byte))
        };
        let closed = closing_quote(bytes, at);
        closed.or(at_end)?;
        match closed.filter(ends_cell) {
            Some(closed) => (at, quotes) = (closed + 1, Quotes::Closed),
            None => return Some((memchr2(b'\n', b'\r', bytes).or(at_end)?, Quotes::Broken)),
        }
    }
}

#[inline]
fn is_padding(byte: u8, delimiter: u8) -> bool {
    matches!(byte, b' ' | b'\t') && byte != delimiter
}

/// The first quote from `at` on that is not doubled.
fn closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr(b'"', &bytes[at..])?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

pub(in crate::files) struct Record<'a> {
    /// The line on which it starts.
    pub line: u64,
    pub text: &'a str,
    pub quotes: Quotes,
}

/// The records of a text that ends at the end of one.
pub(in crate::files) fn split(
    mut text: &str,
    delimiter: u8,
    mut line: u64,
) -> impl Iterator<Item = Record<'_>> {
    std::iter::from_fn(move || {
        let (end, quotes) =
            record(text.as_bytes(), delimiter, true).filter(|_| !text.is_empty())?;
        let record = Record { line, text: &text[..end], quotes };
        line += 1 + if quotes == Quotes::Closed { line_ends(record.text.as_bytes()) } else { 0 };
        text = &text[past_line_end(text.as_bytes(), end)..];
        Some(record)
    })
}

impl<'a> Record<'a> {
    /// Replaces `cells` by the record's, without their quotes and the padding outside those.
    #[inline]
    pub fn cells(&self, delimiter: u8, cells: &mut Vec<Cow<'a, str>>) {
        let (text, bytes) = (self.text, self.text.as_bytes());
        cells.clear();
        let mut start = 0;
        while start <= bytes.len() {
            start += bytes[start..].iter().take_while(|&&byte| is_padding(byte, delimiter)).count();
            let is_quoted = self.quotes == Quotes::Closed && bytes.get(start) == Some(&b'"');
            let closed = if is_quoted { closing_quote(bytes, start + 1) } else { None };
            let rest = closed.unwrap_or(start);
            let end = rest + bytes[rest..].iter().take_while(|&&byte| byte != delimiter).count();
            cells.push(match closed.map(|closed| &text[start + 1..closed]) {
                Some(inner) if inner.contains('"') => inner.replace("\"\"", "\"").into(),
                Some(inner) => inner.into(),
                None => text[start..end].trim_ascii_end().into(),
            });
            start = end + 1;
        }
    }
}
