//! Bytes to text: as a byte-order mark says, or else as the user does. Nothing is guessed.

use std::borrow::Cow;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};
use serde::{Deserialize, Serialize};
use stormglass_core::{Error, Result};

use crate::slice::Flaw;

/// The encoding that the user has named.
pub(super) type Given = Option<&'static encoding_rs::Encoding>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Encoding {
    /// Without a mark: UTF-8, or what is given.
    #[default]
    Utf8,
    Utf8Marked,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// The encoding of an input that starts with these bytes, and the length of its mark.
    pub fn from_mark(start: &[u8], given: Given) -> Result<(Self, usize)> {
        if start.get(256..262) == Some(b"\0ustar") {
            return Err(Error::permanent("it is a tar archive; give the files in it"));
        }
        // The mark of UTF-32 starts with that of UTF-16.
        if start.starts_with(b"\xFF\xFE\0\0") {
            return Err(Error::permanent("it is UTF-32; save it as UTF-8"));
        }
        Ok(match encoding_rs::Encoding::for_bom(start).or(given.map(|given| (given, 0))) {
            Some((found, mark)) if found == UTF_16LE => (Self::Utf16Le, mark),
            Some((found, mark)) if found == UTF_16BE => (Self::Utf16Be, mark),
            Some((_, mark @ 1..)) => (Self::Utf8Marked, mark),
            _ => (Self::Utf8, 0),
        })
    }

    fn codec(self, given: Given) -> &'static encoding_rs::Encoding {
        match self {
            Self::Utf8 => given.filter(|it| it.is_ascii_compatible()).unwrap_or(UTF_8),
            Self::Utf8Marked => UTF_8,
            Self::Utf16Le => UTF_16LE,
            Self::Utf16Be => UTF_16BE,
        }
    }

    /// The bytes in a code unit.
    pub fn unit(self) -> usize {
        if matches!(self, Self::Utf8 | Self::Utf8Marked) { 1 } else { 2 }
    }

    fn wide_units(self, bytes: &[u8]) -> impl Iterator<Item = u16> {
        let join = if self == Self::Utf16Le { u16::from_le_bytes } else { u16::from_be_bytes };
        bytes.as_chunks().0.iter().copied().map(join)
    }

    /// One byte per code unit, with ASCII intact: enough to find line ends, separators and quotes.
    pub fn outline(self, bytes: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::Utf8 | Self::Utf8Marked => bytes.into(),
            _ => self.wide_units(bytes).map(|unit| unit.min(0x80) as u8).collect(),
        }
    }

    /// The text of a window that may end within a character. Only for a look ahead.
    pub fn preview(self, bytes: &[u8], given: Given) -> Cow<'_, str> {
        self.codec(given).decode_without_bom_handling(bytes).0
    }

    /// The text of whole lines. In a line with invalid bytes those become U+FFFD, and it gets a flaw.
    pub fn decode(self, bytes: &[u8], given: Given) -> (Cow<'_, str>, Vec<Flaw>) {
        let codec = self.codec(given);
        let valid = match codec == UTF_8 {
            true => simdutf8::basic::from_utf8(bytes).ok().map(Cow::from),
            false => codec.decode_without_bom_handling_and_without_replacement(bytes),
        };
        if let Some(text) = valid {
            return (text, Vec::new());
        }
        let outline = self.outline(bytes);
        let ends = memchr::memchr2_iter(b'\n', b'\r', &outline).map(|end| (end + 1) * self.unit());
        let (mut text, mut flaws, mut start) = (String::new(), Vec::new(), 0);
        for end in ends.chain([bytes.len()]) {
            let (line, is_flawed) = codec.decode_without_bom_handling(&bytes[start..end]);
            if let Some(at) = line.find(char::REPLACEMENT_CHARACTER).filter(|_| is_flawed) {
                let (nth, name) = (line[..at].chars().count() + 1, codec.name());
                let reason = format!(
                    "character {nth} is not valid {name}; name the file's encoding with `--encoding`"
                );
                flaws.push(Flaw { at: text.len() + at, reason });
            }
            text += &line;
            start = end;
        }
        (text.into(), flaws)
    }
}
