//! The three spouts of lines, one of each kind.

use std::{ops::Range, path::Path};

use stormglass_core::{
    Cut, NonTransactionalSpout, OpaqueSpout, PartitionedSpout, Result, TransactionalSpout,
};

use super::{
    Line, Paths,
    catalog::Inputs,
    position::Position,
    source::{LineNumbers, Source, delegate_to_source},
};

/// The lines of files, read in parallel. It is transactional.
///
/// Files are UTF-8, or UTF-16 with a byte-order mark, and lines end in LF or CRLF. A line may hold
/// 16 MiB. With a store, a later run reads only what was appended, and refuses a file that was
/// truncated or replaced.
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

    /// Keeps reading as the files grow, and waits for the end of a half-written line.
    #[must_use]
    pub fn follow(mut self, follow: bool) -> Self {
        self.source.follow = follow;
        self
    }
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

/// The lines that the files in a folder have now, read as [`Lines`] reads them. It is opaque: files
/// may come and go between a batch and its replay.
///
/// Subfolders and names that start with a dot are left out. A file that is renamed within the
/// folder keeps its position.
pub struct Folder {
    pub(super) source: Source,
}

impl Folder {
    /// Reads the files in this folder.
    ///
    /// # Errors
    ///
    /// If the path is empty. The folder itself is checked when the run starts.
    pub fn new(path: impl AsRef<Path>) -> Result<Self> {
        if path.as_ref().as_os_str().is_empty() {
            return Err(stormglass_core::Error::permanent("no input folder was given"));
        }
        Ok(Self { source: Source::new(Inputs::Folder(path.as_ref().into())) })
    }

    /// Keeps reading as files grow and appear, and waits for the end of a half-written line.
    #[must_use]
    pub fn follow(mut self, follow: bool) -> Self {
        self.source.follow = follow;
        self
    }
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
                Line::split(&self.source.read(&range)?, out);
                let first = out.get(before).map_or(0, Line::number);
                self.source.lines = LineNumbers::All(first..first + (out.len() - before) as u64);
                Ok(())
            }
        }
    )*};
}

line_spouts!(Lines: TransactionalSpout, Folder: OpaqueSpout, Stdin: NonTransactionalSpout);
