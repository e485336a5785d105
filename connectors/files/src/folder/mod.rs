//! The spout of a folder's files.

mod listing;
mod members;

use std::{ops::Range, path::Path, sync::Arc};

use stormglass_core::{
    Cut, Error, OpaqueSpout, Opening, PartitionedSpout, Result,
    metrics::{BadInput, Progress},
};

pub(crate) use self::{listing::Selection, members::Members};
use crate::{
    Csv, JsonLines, Lines, Spelling,
    position::Position,
    source::{Inputs, Source},
};

/// The files that a folder has now, read as [`Lines`], or as `Folder<Csv<T>>` or `Folder<JsonLines<T>>`.
/// It is opaque: files may come and go between a batch and its replay.
///
/// Names that start with a dot are left out. A file that is renamed or packed within the folder keeps
/// its position, and one that has left it is forgotten.
pub struct Folder<S = Lines>(pub(crate) S);

impl Folder {
    /// Reads the files in this folder.
    ///
    /// # Errors
    ///
    /// If the path is empty. The folder itself is checked when the run starts.
    pub fn new(path: impl AsRef<Path>) -> Result<Self> {
        if path.as_ref().as_os_str().is_empty() {
            return Err(Error::permanent("no input folder was given"));
        }
        let selection = Selection { root: path.as_ref().into(), pattern: None, subfolders: false };
        Ok(Self(Lines { source: Source::new(Inputs::Folder(selection)) }))
    }

    /// Reads each file as CSV, with a header of its own.
    pub fn csv<T, Good>(self) -> Folder<Csv<T, Good>> {
        Folder(Csv::of(self.0.source))
    }

    /// Reads each file as JSON Lines.
    pub fn json_lines<T, Good>(self) -> Folder<JsonLines<T, Good>> {
        Folder(JsonLines::of(self.0.source))
    }
}

impl<T, Good> Folder<Csv<T, Good>> {
    /// Sets the options of [`Csv`], as in `.with(|csv| csv.delimiter(';'))`.
    #[must_use]
    pub fn with(self, options: impl FnOnce(Csv<T, Good>) -> Csv<T, Good>) -> Self {
        Self(options(self.0))
    }
}

macro_rules! options {
    ($(<$($param:ident),*> $spout:ty;)*) => {$(
        impl<$($param),*> Folder<$spout> {
            /// Keeps reading as files grow and appear, and waits for the end of a half-written line.
            #[must_use]
            pub fn follow(self, follow: bool) -> Self {
                Self(self.0.follow(follow))
            }

            /// In place of what the command line gives.
            #[must_use]
            pub fn spelling(self, spelling: Spelling) -> Self {
                Self(self.0.spelling(spelling))
            }

            /// Reads only the files that fit a pattern such as `*.log`, also once they are rotated or
            /// packed. One with a `/`, such as `2026-*/**/*.csv`, is of the path below the folder.
            ///
            /// # Errors
            ///
            /// If it is no pattern.
            pub fn pattern(mut self, pattern: &str) -> Result<Self> {
                let parsed = glob::Pattern::new(pattern).map_err(|it| Error::permanent(format_args!("{pattern:?}: {it}")))?;
                self.0.source.select(|selection| selection.pattern = Some(parsed));
                Ok(self)
            }

            /// Reads the files of all folders below it too.
            #[must_use]
            pub fn subfolders(mut self, subfolders: bool) -> Self {
                self.0.source.select(|selection| selection.subfolders = subfolders);
                self
            }
        }
    )*};
}

options! {
    <> Lines;
    <T, Good> Csv<T, Good>;
    <T, Good> JsonLines<T, Good>;
}

impl<S: PartitionedSpout<Position = Position>> PartitionedSpout for Folder<S> {
    type Out = S::Out;
    type Kind = OpaqueSpout;
    type Position = Position;

    const UNIT: &str = S::UNIT;

    fn open(&mut self, start: &Opening<Position>) -> Result<()> {
        self.0.open(start)
    }

    fn partitions(&mut self) -> Result<Vec<String>> {
        self.0.partitions()
    }

    fn is_endless(&self) -> bool {
        self.0.is_endless()
    }

    fn cut(&mut self, partition: &str, from: &Position) -> Result<Cut<Position>> {
        self.0.cut(partition, from)
    }

    fn read(
        &mut self,
        partition: &str,
        range: Range<Position>,
        out: &mut Vec<S::Out>,
    ) -> Result<()> {
        self.0.read(partition, range, out)
    }

    fn lines(&self, lines: &mut Vec<u64>) -> Option<Arc<str>> {
        self.0.lines(lines)
    }

    fn bad(&mut self) -> Vec<BadInput> {
        self.0.bad()
    }

    fn progress(&mut self, partition: &str, position: &Position) -> Option<Progress> {
        self.0.progress(partition, position)
    }

    fn fingerprint(&mut self) -> Result<String> {
        self.0.fingerprint()
    }
}
