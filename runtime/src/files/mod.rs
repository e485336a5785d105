//! Spouts and sinks on files, pipes and the standard streams.
//!
//! All spouts share one [`source::Source`], which cuts its inputs into slices of whole records. A
//! slice is named by two [`position::Position`]s, which are all that a reader needs to find it and
//! to tell that it has not changed.

mod catalog;
mod csv;
mod cutter;
mod encoding;
mod fingerprint;
mod json;
mod line;
mod lines;
mod paths;
mod pipe;
mod position;
mod row;
mod sinks;
mod source;

pub use self::csv::Csv;
pub use json::JsonLines;
pub use line::Line;
pub use lines::{Folder, Lines, Stdin};
pub use paths::Paths;
pub use row::{BadRow, Placed, Row};
pub use sinks::{CsvSink, JsonLinesSink, LineSink};

crate::names::opaque_debug!(Lines, Folder, Stdin, Csv<T, Good>, JsonLines<T, Good>);
crate::names::opaque_debug!(LineSink<T>, JsonLinesSink<T>, CsvSink<T>);

/// The most bytes in a line, or in a CSV row that spans lines.
const LINE_LIMIT: usize = 16 << 20;

/// An error of the system. It is permanent where a retry would meet the same file.
fn io_error(error: std::io::Error) -> crate::Error {
    use std::io::ErrorKind as Kind;
    match error.kind() {
        Kind::NotFound
        | Kind::PermissionDenied
        | Kind::IsADirectory
        | Kind::NotADirectory
        | Kind::InvalidFilename
        | Kind::InvalidInput
        | Kind::ReadOnlyFilesystem => crate::Error::permanent(error),
        _ => error.into(),
    }
}

#[cfg(test)]
mod tests;
