//! A line of text that shares the buffer into which it was read.

use std::{fmt, hash, ops::Deref, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use stormglass_core::Key;

use super::slice::Slice;

/// A line without its line end. It derefs to `str`, and compares and groups by its text.
///
/// The lines of a slice share one buffer of about 256 KiB, which lives as long as any of them. To
/// keep a few lines for long, copy their text.
#[derive(Clone)]
pub struct Line {
    shared: Arc<Shared>,
    start: usize,
    end: usize,
    number: u64,
}

struct Shared {
    file: Arc<str>,
    text: String,
}

impl Line {
    fn alone(file: Arc<str>, number: u64, text: String) -> Self {
        Self { start: 0, end: text.len(), number, shared: Arc::new(Shared { file, text }) }
    }

    pub(super) fn split(slice: &Slice, out: &mut Vec<Self>) {
        let shared = Arc::new(Shared { file: slice.file.clone(), text: (*slice.text).into() });
        slice.for_each_line(|number, line| {
            out.push(Self { shared: shared.clone(), start: line.start, end: line.end, number });
        });
    }

    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.shared.text[self.start..self.end]
    }

    /// Its number in its file, from 1. It is 0 for a line made from a string.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The file's path as it was given, or `stdin`. It is empty for a line made from a string.
    pub fn file(&self) -> &str {
        &self.shared.file
    }
}

impl Deref for Line {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for Line {
    fn as_ref(&self) -> &str {
        self
    }
}

impl From<String> for Line {
    fn from(text: String) -> Self {
        Self::alone(Arc::default(), 0, text)
    }
}

impl From<&str> for Line {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl Key for Line {
    type Shape = String;

    #[inline]
    fn view(&self) -> &str {
        self
    }
}

impl PartialEq for Line {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Line {}

impl PartialEq<&str> for Line {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl hash::Hash for Line {
    fn hash<H: hash::Hasher>(&self, hasher: &mut H) {
        self.as_str().hash(hasher);
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.number > 0 {
            write!(f, "{}:{}: ", self.file(), self.number)?;
        }
        write!(f, "{:?}", self.as_str())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Line")]
struct Fields<S> {
    file: S,
    number: u64,
    text: S,
}

impl Serialize for Line {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Fields { file: self.file(), number: self.number, text: self.as_str() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Line {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Fields::<String> { file, number, text } = Fields::deserialize(deserializer)?;
        Ok(Self::alone(file.into(), number, text))
    }
}
