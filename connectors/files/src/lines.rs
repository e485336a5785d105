//! The spouts of lines.

use std::ops::Range;

use stormglass_core::{
    Cut, NonTransactionalSpout, PartitionedSpout, Result, TransactionalSpout, metrics::BadInput,
};

use super::{
    Line, Paths,
    position::Position,
    slice::Slice,
    source::{Inputs, LineNumbers, Source, delegate_to_source},
    spelling::reading_options,
};

/// The lines of files, read in parallel. It is transactional.
///
/// Files may be packed by gzip or zstd, and lines end in LF or CRLF. A line with invalid bytes, or of
/// over 16 MiB, comes with U+FFFD, and is logged. With a store, a later run reads only what is new, also
/// after a rotation, and refuses a file that was edited.
pub struct Lines {
    pub(super) source: Source,
}

impl Lines {
    /// Reads these files, each once, however many of the paths lead to it.
    ///
    /// `-` is stdin. Like any other pipe, it is refused when a run starts under exactly once.
    ///
    /// # Errors
    ///
    /// If there is no path. The files themselves are checked when the run starts.
    pub fn new(paths: impl Paths) -> Result<Self> {
        Ok(Self { source: Source::of_paths(paths)? })
    }

    reading_options!();
}

/// The lines of stdin, read as [`Lines`] reads a file. It is non-transactional: what it read is
/// gone after a crash.
pub struct Stdin {
    source: Source,
}

impl Stdin {
    /// Reads stdin to its end.
    pub fn new() -> Self {
        Self { source: Source::new(Inputs::Paths(vec!["-".into()])) }
    }
}

impl Default for Stdin {
    fn default() -> Self {
        Self::new()
    }
}

/// The bad lines that one task logs.
const LOGGED_LINES: usize = 100;

/// Logs the bad lines of a slice, and lists them.
#[cold]
fn report(slice: &Slice, logged: usize) -> Vec<BadInput> {
    let mut bad = Vec::new();
    slice.for_each_line(|line, place| {
        let Some(reason) = slice.flaw_in(&place) else { return };
        bad.push(BadInput::new(format!("{}, line {line}", slice.file), reason, &slice.text[place]));
        if logged + bad.len() <= LOGGED_LINES {
            let rest = if logged + bad.len() == LOGGED_LINES {
                "; further such lines are only counted"
            } else {
                ""
            };
            tracing::warn!("{}, line {line} is read with U+FFFD: {reason}{rest}", slice.file);
        }
    });
    bad
}

macro_rules! line_spouts {
    ($($spout:ty: $kind:ty),*) => {$(
        impl PartitionedSpout for $spout {
            type Out = Line;
            type Kind = $kind;

            delegate_to_source!();

            fn cut(&mut self, partition: &str, from: &Position) -> Result<Cut<Position>> {
                self.source.cut(partition, from, None)
            }

            fn read(&mut self, _: &str, range: Range<Position>, out: &mut Vec<Line>) -> Result<()> {
                let before = out.len();
                let logged = self.source.logged;
                let slice = self.source.read(&range)?;
                Line::split(&slice, out);
                let bad = if slice.has_flaws() { report(&slice, logged) } else { Vec::new() };
                (self.source.logged, self.source.bad) = (logged + bad.len(), bad);
                let first = out.get(before).map_or(0, Line::number);
                self.source.lines = LineNumbers::All(first..first + (out.len() - before) as u64);
                Ok(())
            }
        }
    )*};
}

line_spouts!(Lines: TransactionalSpout, Stdin: NonTransactionalSpout);
