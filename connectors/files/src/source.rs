//! What all file spouts do alike: open, cut and read.
//!
//! No file stays open between calls. So any number can be read, and one that was swapped under
//! its path is noticed at the next cut.

use std::{
    borrow::Cow,
    fs::{self, File},
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use stormglass_core::{Cut, Error, Opening, Result, metrics::Progress};

use super::{
    Paths,
    catalog::{Catalog, Entry, FileEntry, Inputs, has_left, stamp, unreadable},
    cutter::{Cutter, FindHeader},
    encoding::Encoding,
    io_error,
    pipe::Pipe,
    position::{Bytes, HEAD, Identity, Position, hash_head},
};

pub(super) struct Source {
    inputs: Inputs,
    pub follow: bool,
    pub cutter: Cutter,
    catalog: Catalog,
    buffer: Vec<u8>,
    /// Of the last range: its file, and the lines of its tuples.
    pub file: Option<Arc<str>>,
    pub lines: LineNumbers,
}

pub(super) enum LineNumbers {
    All(Range<u64>),
    Some(Vec<u64>),
}

/// The text of a range.
pub(super) struct Slice<'a> {
    /// A copy for this slice alone, so that threads do not share its reference count.
    pub file: Arc<str>,
    pub first_line: u64,
    pub text: Cow<'a, str>,
    /// Whether the text starts with the end of a line that an earlier slice gave out.
    pub ends_a_line: bool,
    line_end: u8,
}

impl Slice<'_> {
    /// Calls `each` with the number of each line, and its place in the text without its end.
    #[inline]
    pub fn for_each_line(&self, mut each: impl FnMut(u64, Range<usize>)) {
        let bytes = self.text.as_bytes();
        let unended =
            (!bytes.is_empty() && !bytes.ends_with(&[self.line_end])).then_some(bytes.len());
        let mut start = 0;
        for (number, end) in
            (self.first_line..).zip(memchr::memchr_iter(self.line_end, bytes).chain(unended))
        {
            let line = start..end - usize::from(bytes[start..end].ends_with(b"\r"));
            if !(line.end == 0 && self.ends_a_line) {
                each(number, line);
            }
            start = end + 1;
        }
    }
}

impl Source {
    pub fn new(inputs: Inputs) -> Self {
        let (cutter, catalog) = Default::default();
        Self {
            inputs,
            follow: false,
            cutter,
            catalog,
            buffer: Vec::new(),
            file: None,
            lines: LineNumbers::All(0..0),
        }
    }

    pub fn of_paths(paths: impl Paths) -> Result<Self> {
        let paths = paths.to_paths();
        if paths.is_empty() {
            return Err(Error::permanent("no input files were given"));
        }
        Ok(Self::new(Inputs::Paths(paths)))
    }

    pub fn open(&mut self, start: &Opening<Position>) -> Result<()> {
        self.catalog = Catalog::open(&self.inputs, start)?;
        Ok(())
    }

    pub fn progress(&self, partition: &str, position: &Position) -> Option<Progress> {
        let (size, endless) = match self.catalog.entries.get(partition)? {
            Entry::File(entry) => (fs::metadata(&entry.path).ok()?.len(), self.follow),
            Entry::Pipe(..) => (0, true),
        };
        Some(Progress {
            done: position.offset,
            left: size.saturating_sub(position.offset),
            endless,
        })
    }

    pub fn fingerprint(&self) -> Result<String> {
        super::fingerprint::of(&self.inputs, self.follow)
    }

    /// Whether new files may appear.
    pub fn is_endless(&self) -> bool {
        self.follow && matches!(self.inputs, Inputs::Folder(_))
    }

    pub fn partitions(&mut self) -> Result<Vec<String>> {
        if self.is_endless() {
            self.catalog.list_files(&self.inputs, &self.inputs.list()?)?;
        }
        Ok(self.catalog.names.clone())
    }

    pub fn cut(
        &mut self,
        partition: &str,
        from: &Position,
        find_header: Option<FindHeader>,
    ) -> Result<Cut<Position>> {
        if self.is_endless() && self.has_moved(partition) {
            self.partitions()?;
        }
        let nothing = if self.is_endless() { Cut::Idle } else { Cut::Exhausted };
        let cut = match self.catalog.entries.get_mut(partition) {
            None => nothing,
            Some(Entry::Pipe(name, pipe)) => {
                let was_full = pipe.is_full();
                match self.cutter.cut(&**pipe, &pipe.resume(from), false, find_header) {
                    Ok(Cut::Idle) if was_full => Cut::Full,
                    cut => cut.map_err(|error| unreadable(name, error))?,
                }
            }
            Some(Entry::File(entry)) => match File::open(&entry.path) {
                Err(error) if has_left(&self.inputs, &error) => nothing,
                file => file
                    .map_err(io_error)
                    .and_then(|file| {
                        cut_file(&mut self.cutter, entry, &file, from, self.follow, find_header)
                    })
                    .map_err(|error| unreadable(&entry.name, error))?,
            },
        };
        if let (Cut::Until(end), Some(known)) = (&cut, self.catalog.positions.get_mut(partition)) {
            known.clone_from(end);
        }
        Ok(cut)
    }

    /// Whether another file now stands at the partition's path, as after a log's rotation.
    fn has_moved(&self, partition: &str) -> bool {
        matches!(self.catalog.entries.get(partition), Some(Entry::File(entry))
            if identity_at(&entry.path).is_some_and(|found| found != entry.identity))
    }

    pub fn read(&mut self, range: &Range<Position>) -> Result<Slice<'_>> {
        self.file = Some(range.end.name.clone());
        self.read_slice(range).map_err(|error| unreadable(&range.end.name, error))
    }

    fn read_slice(&mut self, Range { start, end }: &Range<Position>) -> Result<Slice<'_>> {
        let (input, start): (Arc<dyn Bytes>, _) = if end.path.is_empty() {
            let gone = || Error::permanent("what an earlier run took from it is gone");
            let pipe = Pipe::holding(end).ok_or_else(gone)?;
            let start = pipe.resume(start);
            (pipe, start)
        } else {
            (Arc::new(self.find(end)?), start.clone())
        };
        let first = start.tail_start();
        input.read_at(first, (end.offset - first) as usize, &mut self.buffer)?;
        end.check_tail(self.buffer.get((end.tail_start() - first) as usize..).unwrap_or_default())?;
        let mut bytes = start.check_tail(&self.buffer)?;
        if start.offset == 0 {
            bytes = &bytes[Encoding::from_mark(bytes)?.1..];
        }
        let first_line = start.lines + 1;
        let text = end.encoding.decode(bytes, first_line)?;
        let (file, line_end) = (Arc::from(&*end.name), end.line_end());
        Ok(Slice { file, first_line, text, ends_a_line: start.unended, line_end })
    }

    /// The file in which `position` was cut, also if it has been renamed since.
    fn find(&self, position: &Position) -> Result<File> {
        let is_it = |path: &PathBuf| identity_at(path) == Some(position.identity);
        let mut path = PathBuf::from(&*position.path);
        if !is_it(&path) {
            path = self.inputs.list()?.into_iter().find(is_it).unwrap_or(path);
        }
        File::open(path).map_err(|error| match has_left(&self.inputs, &error) {
            // A replay is cut again, without this file.
            true => Error::new(error),
            false => io_error(error),
        })
    }

    pub fn settled(&mut self, partition: &str, position: &Position) {
        if let Some(Entry::Pipe(_, pipe)) = self.catalog.entries.get(partition) {
            pipe.settle(position);
        }
    }
}

fn identity_at(path: &Path) -> Option<Identity> {
    fs::metadata(path).ok().map(|metadata| Identity::of(&metadata))
}

fn cut_file(
    cutter: &mut Cutter,
    entry: &mut FileEntry,
    file: &File,
    from: &Position,
    follow: bool,
    find_header: Option<FindHeader>,
) -> Result<Cut<Position>> {
    let now = stamp(&file.metadata()?);
    if entry.checked != Some(now) {
        from.check(file)?;
        (entry.checked, entry.idle_at) = (Some(now), None);
    } else if entry.idle_at == Some(from.offset) {
        return Ok(Cut::Idle);
    }
    let mut cut = cutter.cut(file, from, follow, find_header)?;
    if let Cut::Until(end) = &mut cut {
        (end.name, end.path) = (entry.name.clone(), entry.path.to_string_lossy().into());
        end.identity = now.0;
        if from.offset < HEAD {
            end.head = hash_head(file, end.offset)?;
        }
    }
    entry.idle_at = matches!(cut, Cut::Idle).then_some(from.offset);
    Ok(cut)
}

/// The items of `PartitionedSpout` that every spout leaves to its field `source`.
macro_rules! delegate_to_source {
    () => {
        type Position = $crate::position::Position;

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
