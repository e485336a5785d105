//! Bytes to text: UTF-8, or UTF-16 after a byte-order mark. Nothing is replaced or guessed.

use std::borrow::Cow;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};
use serde::{Deserialize, Serialize};
use stormglass_core::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Encoding {
    #[default]
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// The encoding of an input that starts with these bytes, and the length of its mark.
    pub fn from_mark(start: &[u8]) -> Result<(Self, usize)> {
        // The mark of UTF-32 starts with that of UTF-16.
        if start.starts_with(b"\xFF\xFE\0\0") {
            return Err(Error::permanent("it is UTF-32; save it as UTF-8"));
        }
        Ok(match encoding_rs::Encoding::for_bom(start) {
            Some((found, mark)) if found == UTF_16LE => (Self::Utf16Le, mark),
            Some((found, mark)) if found == UTF_16BE => (Self::Utf16Be, mark),
            found => (Self::Utf8, found.map_or(0, |(_, mark)| mark)),
        })
    }

    fn codec(self) -> &'static encoding_rs::Encoding {
        match self {
            Self::Utf8 => UTF_8,
            Self::Utf16Le => UTF_16LE,
            Self::Utf16Be => UTF_16BE,
        }
    }

    /// The bytes in a code unit.
    pub fn unit(self) -> usize {
        if self == Self::Utf8 { 1 } else { 2 }
    }

    fn wide_units(self, bytes: &[u8]) -> impl Iterator<Item = u16> {
        let join = if self == Self::Utf16Le { u16::from_le_bytes } else { u16::from_be_bytes };
        bytes.as_chunks().0.iter().copied().map(join)
    }

    /// One byte per code unit, with ASCII intact: enough to find line ends, separators and quotes.
    pub fn outline(self, bytes: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::Utf8 => bytes.into(),
            _ => self.wide_units(bytes).map(|unit| unit.min(0x80) as u8).collect(),
        }
    }

    /// The text of a window that may end within a character. Only for a look ahead.
    pub fn preview(self, bytes: &[u8]) -> Cow<'_, str> {
        self.codec().decode_without_bom_handling(bytes).0
    }

    /// The text of whole lines, of which the first has the number `line`.
    pub fn decode(self, bytes: &[u8], line: u64) -> Result<Cow<'_, str>> {
        let text = match self {
            Self::Utf8 => simdutf8::basic::from_utf8(bytes).ok().map(Cow::from),
            _ => self.codec().decode_without_bom_handling_and_without_replacement(bytes),
        };
        text.ok_or_else(|| {
            let valid: String = match self {
                Self::Utf8 => bytes.utf8_chunks().take(1).map(|chunk| chunk.valid()).collect(),
                _ => char::decode_utf16(self.wide_units(bytes)).map_while(Result::ok).collect(),
            };
            Error::permanent(format_args!(
                "line {}, column {} is not valid {}; save the file as UTF-8",
                line + valid.matches('\n').count() as u64,
                valid.chars().rev().take_while(|&letter| letter != '\n').count() + 1,
                self.codec().name(),
            ))
        })
    }
}
