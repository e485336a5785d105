//! What all file spouts do alike: open, cut and read.
//!
//! No file stays open between calls, so any number can be read. A file is known by its content, and
//! is sought again when another stands at its path.

use std::{ops::Range, path::PathBuf, sync::Arc};

use stormglass_core::{
    Cut, Error, Opening, Result,
    metrics::{BadInput, Progress},
};

use super::{
    Paths, Spelling,
    catalog::{Catalog, Entry, unreadable},
    content::{Stamp, Streams},
    cutter::{Cutter, FindHeader},
    cutting::Cutting,
    fetch::Fetcher,
    folder::{Members, Selection},
    position::Position,
    slice::Slice,
};

/// What the user asked to read.
pub(super) enum Inputs {
    Paths(Vec<PathBuf>),
    Folder(Selection),
}

impl Inputs {
    /// The paths. Of a folder, those of the files that it shows now.
    pub fn list(&self) -> Result<Vec<PathBuf>> {
        match self {
            Self::Paths(paths) => Ok(paths.clone()),
            Self::Folder(selection) => {
                Ok(selection.list()?.into_iter().map(|it| it.path).collect())
            }
        }
    }
}

pub(super) struct Source {
    inputs: Inputs,
    pub follow: bool,
    pub spelling: Spelling,
    pub cutter: Cutter,
    streams: Streams,
    /// The partitions, of paths or of a folder.
    catalog: Catalog,
    members: Members,
    fetcher: Fetcher,
    /// Of the last range: its file, the lines of its tuples, and those that are bad.
    pub file: Option<Arc<str>>,
    pub lines: LineNumbers,
    pub bad: Vec<BadInput>,
    /// The bad lines that it has logged.
    pub logged: usize,
}

pub(super) enum LineNumbers {
    All(Range<u64>),
    Some(Vec<u64>),
}

impl Source {
    pub fn new(inputs: Inputs) -> Self {
        let (follow, cutter, streams, catalog, members, fetcher, file, bad, logged) =
            Default::default();
        let (spelling, lines) = (Spelling::new(), LineNumbers::All(0..0));
        Self {
            inputs,
            follow,
            spelling,
            cutter,
            streams,
            catalog,
            members,
            fetcher,
            file,
            lines,
            bad,
            logged,
        }
    }

    pub fn of_paths(paths: impl Paths) -> Result<Self> {
        let paths = paths.to_paths();
        if paths.is_empty() {
            return Err(Error::permanent("no input files were given"));
        }
        Ok(Self::new(Inputs::Paths(paths)))
    }

    pub fn select(&mut self, change: impl FnOnce(&mut Selection)) {
        if let Inputs::Folder(selection) = &mut self.inputs {
            change(selection);
        }
    }

    pub fn open(&mut self, start: &Opening<Position>) -> Result<()> {
        match &self.inputs {
            Inputs::Paths(paths) => self.catalog = Catalog::open(paths, start, self.follow)?,
            Inputs::Folder(it) => self.members = Members::open(it, &start.positions, self.follow)?,
        }
        Ok(())
    }

    pub fn progress(&self, partition: &str, at: &Position) -> Option<Progress> {
        let path = match self.catalog.entries.get(partition) {
            Some(Entry::Pipe(..)) => {
                return Some(Progress { done: at.offset, left: 0, endless: true });
            }
            Some(Entry::File(log)) => &*log.path,
            None => self.members.path_of(partition)?,
        };
        let now = Stamp::at(path)?;
        let left = match now.len.checked_sub(at.offset) {
            _ if now.identity != at.identity => at.left + now.len,
            Some(left) if at.modified != Some(now.modified) => left,
            _ => at.left,
        };
        Some(Progress { done: at.offset, left, endless: self.follow })
    }

    pub fn fingerprint(&self) -> Result<String> {
        let [given, plain] = [&self.spelling, &Spelling::default()].map(|it| format!("{it:?}\n"));
        Ok(super::fingerprint::of(&self.inputs, self.follow)?
            + if given == plain { "" } else { &given })
    }

    /// Whether new files may appear.
    pub fn is_endless(&self) -> bool {
        self.follow && matches!(self.inputs, Inputs::Folder(_))
    }

    pub fn partitions(&mut self) -> Result<Vec<String>> {
        let Inputs::Folder(selection) = &self.inputs else {
            for entry in self.catalog.entries.values_mut() {
                if let Entry::File(log) = entry {
                    log.look_back();
                }
            }
            return Ok(self.catalog.names.clone());
        };
        if self.follow || self.members.is_stale {
            self.members.refresh(selection, self.follow)?;
        }
        Ok(self.members.names())
    }

    pub fn cut(
        &mut self,
        partition: &str,
        from: &Position,
        find_header: Option<FindHeader>,
    ) -> Result<Cut<Position>> {
        let Self { cutter, streams, .. } = self;
        let format = (find_header, self.spelling.encoding);
        let cutting = &mut Cutting { cutter, streams, format, follow: self.follow };
        match self.catalog.entries.get_mut(partition) {
            None => self.members.cut(partition, from, cutting),
            Some(Entry::File(log)) => {
                log.cut(from, cutting).map_err(|error| unreadable(&log.name, error))
            }
            Some(Entry::Pipe(name, pipe)) => {
                let was_full = pipe.is_full();
                match cutting.cutter.cut(&**pipe, &pipe.resume(from), false, format) {
                    Ok(Cut::Idle) if was_full => Ok(Cut::Full),
                    cut => cut.map_err(|error| unreadable(name, error)),
                }
            }
        }
    }

    pub fn read(&mut self, Range { start, end }: &Range<Position>) -> Result<Slice<'_>> {
        self.file = Some(end.name.clone());
        let fetched = self.fetcher.fetch(start, end, &self.inputs, self.follow);
        let slice = fetched
            .and_then(|(start, bytes)| Slice::new(bytes, &start, end, self.spelling.encoding));
        slice.map_err(|error| unreadable(&end.name, error))
    }

    pub fn settled(&mut self, partition: &str, position: &Position) {
        if let Some(Entry::Pipe(_, pipe)) = self.catalog.entries.get(partition) {
            pipe.settle(position);
        }
    }
}

/// The items of `PartitionedSpout` that every spout leaves to its field `source`.
macro_rules! delegate_to_source {
    () => {
        type Position = $crate::position::Position;

        const UNIT: &str = "bytes";

        fn open(
            &mut self,
            start: &stormglass_core::Opening<Self::Position>,
        ) -> stormglass_core::Result<()> {
            self.source.open(start)
        }

        fn partitions(&mut self) -> stormglass_core::Result<Vec<String>> {
            self.source.partitions()
        }

        fn progress(
            &mut self,
            partition: &str,
            position: &Self::Position,
        ) -> Option<stormglass_core::metrics::Progress> {
            self.source.progress(partition, position)
        }

        fn fingerprint(&mut self) -> stormglass_core::Result<String> {
            self.source.fingerprint()
        }

        fn lines(&self, lines: &mut Vec<u64>) -> Option<std::sync::Arc<str>> {
            match &self.source.lines {
                $crate::source::LineNumbers::All(all) => lines.extend(all.clone()),
                $crate::source::LineNumbers::Some(some) => lines.extend(some),
            }
            self.source.file.clone()
        }

        fn bad(&mut self) -> Vec<stormglass_core::metrics::BadInput> {
            std::mem::take(&mut self.source.bad)
        }

        fn is_endless(&self) -> bool {
            self.source.is_endless()
        }

        fn settled(
            &mut self,
            partition: &str,
            position: &Self::Position,
        ) -> stormglass_core::Result<()> {
            self.source.settled(partition, position);
            Ok(())
        }
    };
}

pub(super) use delegate_to_source;
