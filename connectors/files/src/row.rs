//! What the spouts of records emit. Every row that is not blank is either good or bad.

use std::{
    fmt,
    ops::{Deref, DerefMut},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use stormglass_core::metrics::BadInput;

/// A row of a [`Csv`](crate::Csv) or [`JsonLines`](crate::JsonLines) spout. Route both streams:
/// `rows.Good -> stats; rows.Bad -> log;`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Row<T> {
    /// A row that was read.
    Good(T),
    /// A row that could not be read.
    Bad(BadRow),
}

/// A row that could not be read, or a tuple from the stream `Late` of a window. It prints as `file, line 7: reason: "text"`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct BadRow(Box<Fields>);

// Boxed, so that the rare bad row does not widen every good one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "BadRow")]
struct Fields {
    file: String,
    line: u64,
    reason: String,
    text: String,
}

impl BadRow {
    /// The row `text` at this line of this file, which is bad for this reason.
    pub fn new(file: &str, line: u64, reason: impl fmt::Display, text: &str) -> Self {
        let (file, reason, text) = (file.into(), reason.to_string(), text.into());
        Self(Box::new(Fields { file, line, reason, text }))
    }

    /// The file's path as it was given.
    pub fn file(&self) -> &str {
        &self.0.file
    }

    /// The line on which the row starts, from 1. It is 0 for a late tuple that comes from no file.
    pub fn line(&self) -> u64 {
        self.0.line
    }

    /// What is wrong with it.
    pub fn reason(&self) -> &str {
        &self.0.reason
    }

    /// The whole row as the file has it.
    pub fn text(&self) -> &str {
        &self.0.text
    }
}

impl fmt::Display for BadRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Fields { file, line, reason, text } = &*self.0;
        match line {
            0 => write!(f, "{file}: {reason}: {}", Excerpt(text)),
            _ => write!(f, "{file}, line {line}: {reason}: {}", Excerpt(text)),
        }
    }
}

impl From<&BadRow> for BadInput {
    fn from(row: &BadRow) -> Self {
        Self::new(format!("{}, line {}", row.file(), row.line()), row.reason(), row.text())
    }
}

/// Users' text in a message: quoted, on one line, and cut short.
pub(super) struct Excerpt<'a>(pub &'a str);

impl fmt::Display for Excerpt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = &self.0[..self.0.floor_char_boundary(200)];
        write!(f, "{shown:?}{}", if shown.len() < self.0.len() { "..." } else { "" })
    }
}

/// A good row with its file and line. It derefs to the row, so `by fields(key)` and
/// `#[event_time(time)]` see through it.
///
/// Ask for it in the spout's type: `Csv<Reading, Placed<Reading>>`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placed<T> {
    file: Arc<str>,
    line: u64,
    row: T,
}

impl<T> Placed<T> {
    /// A row at this line of this file.
    pub fn new(file: impl Into<Arc<str>>, line: u64, row: T) -> Self {
        Self { file: file.into(), line, row }
    }

    /// The file's path as it was given.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line on which the row starts, from 1.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// The row alone.
    pub fn into_inner(self) -> T {
        self.row
    }
}

impl<T: stormglass_core::Measure<Which>, Which> stormglass_core::Measure<Which> for Placed<T> {
    type Number = T::Number;

    #[inline]
    fn measure(&self) -> T::Number {
        T::measure(self)
    }
}

impl<T> Deref for Placed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.row
    }
}

impl<T> DerefMut for Placed<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.row
    }
}

/// The forms in which a spout emits a good row `T`: as itself, or as `Placed<T>`.
#[diagnostic::on_unimplemented(message = "a good row is `{T}` or `Placed<{T}>`, not `{Self}`")]
pub trait GoodRow<T>: 'static {
    fn at(file: &Arc<str>, line: u64, row: T) -> Self;
}

impl<T: 'static> GoodRow<T> for T {
    fn at(_: &Arc<str>, _: u64, row: T) -> T {
        row
    }
}

impl<T: 'static> GoodRow<T> for Placed<T> {
    fn at(file: &Arc<str>, line: u64, row: T) -> Self {
        Self::new(file.clone(), line, row)
    }
}
