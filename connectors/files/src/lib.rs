//! Spouts and sinks on files, pipes and the standard streams.
//!
//! All spouts share one `Source`, which cuts its inputs into slices of whole records. A
//! slice is named by two `Position`s, which are all that a reader needs to find it and
//! to tell that it has not changed.
#![warn(missing_docs)]
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod catalog;
mod content;
mod csv;
mod cutter;
mod cutting;
mod encoding;
mod fetch;
mod fingerprint;
mod folder;
mod json;
mod line;
mod lines;
mod log;
mod packed;
mod paths;
mod pipe;
mod position;
mod rotation;
mod row;
mod shelf;
mod sinks;
mod slice;
mod source;
mod spelling;

pub use folder::Folder;
pub use json::JsonLines;
pub use line::Line;
pub use lines::{Lines, Stdin};
pub use paths::Paths;
pub use row::{BadRow, Placed, Row};
pub use sinks::{CsvSink, JsonLinesSink, LineSink, Roll};
pub use spelling::Spelling;

pub use self::csv::Csv;

/// Implements `Debug` as the name alone, since the fields would say nothing.
macro_rules! debug_by_name {
    ($($name:ident $(<$($param:ident),*>)?),*) => {$(
        impl $(<$($param),*>)? std::fmt::Debug for $name $(<$($param),*>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

debug_by_name!(Lines, Folder<S>, Stdin, Csv<T, Good>, JsonLines<T, Good>);
debug_by_name!(LineSink<T>, JsonLinesSink<T>, CsvSink<T>);

/// The most bytes in a line, or in a CSV row that spans lines.
const LINE_LIMIT: usize = 16 << 20;

/// An error of the system. It is permanent where a retry would meet the same file.
fn io_error(error: std::io::Error) -> stormglass_core::Error {
    use std::io::ErrorKind as Kind;
    match error.kind() {
        Kind::NotFound
        | Kind::PermissionDenied
        | Kind::IsADirectory
        | Kind::NotADirectory
        | Kind::InvalidFilename
        | Kind::InvalidInput
        | Kind::ReadOnlyFilesystem => stormglass_core::Error::permanent(error),
        _ => error.into(),
    }
}

#[cfg(test)]
mod tests;
