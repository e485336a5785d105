//! The spout. Each file is a partition, and a range is a run of its rows.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    marker::PhantomData,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    sync::Arc,
    task::Waker,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use stormglass_core::{
    Cut, Error, Opening, PartitionedSpout, Result, TransactionalSpout,
    metrics::{BadInput, Progress},
};
use stormglass_files::{BadRow, Paths, Row};
use stormglass_kit::columns::field_names;
use walkdir::{DirEntry, WalkDir};

use crate::reading::{Cursor, Footer};

const RANGE_ROWS: u64 = 4096;
/// Files that are read at one time. Each holds a page of every column in memory.
const OPEN_FILES: usize = 32;

/// The rows of Parquet files, read as `T`. It is transactional.
///
/// Only the columns that `T` names are read, in any letter case. A row that is no `T` is a
/// [`Row::Bad`]. With a store, a later run reads only new files, and refuses one that has changed.
pub struct Parquet<T> {
    paths: Vec<PathBuf>,
    /// For the cutter: where each file ends, and those that it has begun and not finished.
    ends: BTreeMap<String, Position>,
    begun: BTreeSet<String>,
    waker: Waker,
    cursors: BTreeMap<String, Cursor>,
    /// Of the last range.
    lines: (Arc<str>, Range<u64>),
    bad: Vec<BadInput>,
    rows: PhantomData<fn() -> T>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Position {
    row: u64,
    identity: u64,
}

impl<T> Parquet<T> {
    /// Reads these files, and all files below those that are folders, except for names that start with
    /// `.` or `_`.
    ///
    /// # Errors
    ///
    /// If there is no path. The files themselves are checked when the run starts.
    pub fn new(paths: impl Paths) -> Result<Self> {
        let (paths, (ends, begun, cursors, lines, bad, rows)) =
            (paths.to_paths(), Default::default());
        if paths.is_empty() {
            return Err(Error::permanent("no input files were given"));
        }
        Ok(Self { paths, ends, begun, waker: Waker::noop().clone(), cursors, lines, bad, rows })
    }

    fn list(&self) -> Result<BTreeMap<String, Position>> {
        let is_shown = |entry: &DirEntry| {
            entry.depth() == 0 || !matches!(entry.file_name().as_encoded_bytes(), [b'.' | b'_', ..])
        };
        let mut ends = BTreeMap::new();
        for entry in self.paths.iter().flat_map(|path| {
            WalkDir::new(path).follow_links(true).into_iter().filter_entry(is_shown)
        }) {
            let entry = entry.map_err(Error::permanent)?;
            if !entry.file_type().is_dir() {
                let path = entry.path().canonicalize()?;
                let footer = reading(entry.path(), || {
                    match entry.file_type().is_file() && path.to_str().is_some() {
                        true => Footer::read(&path),
                        false => {
                            Err(Error::new("Parquet takes a regular file, with a path in UTF-8"))
                        }
                    }
                })?;
                ends.insert(
                    path.display().to_string(),
                    Position { row: footer.rows(), identity: footer.identity() },
                );
            }
        }
        Ok(ends)
    }
}

/// Names the file in any error, and in a panic of the library, which a damaged file can cause.
fn reading<A>(path: &Path, work: impl FnOnce() -> Result<A>) -> Result<A> {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    let outcome = outcome.unwrap_or_else(|_| {
        Err(Error::new("it is damaged, or a column that is read has a type such as INTERVAL"))
    });
    outcome
        .map_err(|error| Error::permanent(format_args!("cannot read {}: {error}", path.display())))
}

const CHANGED: &str = "it has changed since it was read; put it back, or give the job a new store";

impl<T: DeserializeOwned + 'static> PartitionedSpout for Parquet<T> {
    type Out = Row<T>;
    type Kind = TransactionalSpout;
    type Position = Position;

    const PINNED: bool = true;

    fn open(&mut self, start: &Opening<Position>) -> Result<()> {
        (self.ends, self.begun, self.waker) = (self.list()?, BTreeSet::new(), start.waker.clone());
        let is_other = |name: &&String| {
            self.ends.get(*name).is_some_and(|end| end.identity != start.positions[*name].identity)
        };
        start
            .positions
            .keys()
            .find(is_other)
            .map_or(Ok(()), |name| reading(name.as_ref(), || Err(Error::new(CHANGED))))
    }

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(self.ends.keys().cloned().collect())
    }

    fn cut(&mut self, file: &str, from: &Position) -> Result<Cut<Position>> {
        let Some(&end) = self.ends.get(file).filter(|end| end.row > from.row) else {
            if self.begun.remove(file) {
                self.waker.wake_by_ref();
            }
            return Ok(Cut::Exhausted);
        };
        if end.row > from.row + RANGE_ROWS && !self.begun.contains(file) {
            if self.begun.len() >= OPEN_FILES {
                return Ok(Cut::Idle);
            }
            self.begun.insert(file.into());
        }
        Ok(Cut::Until(Position { row: end.row.min(from.row + RANGE_ROWS), ..end }))
    }

    fn read(
        &mut self,
        file: &str,
        Range { start, end }: Range<Position>,
        out: &mut Vec<Row<T>>,
    ) -> Result<()> {
        let (path, kept) =
            (Path::new(file), self.cursors.remove(file).filter(|cursor| cursor.next == start.row));
        (self.lines, self.bad) = ((file.into(), start.row + 1..end.row + 1), Vec::new());
        let cursor = reading(path, || {
            let mut cursor = match kept {
                Some(cursor) => cursor,
                None => match Footer::read(path)? {
                    footer if footer.identity() == end.identity => {
                        Cursor::open(path, &footer, field_names::<T>(), start.row)?
                    }
                    _ => return Err(Error::new(CHANGED)),
                },
            };
            while cursor.next < end.row {
                let row = cursor.row()?;
                out.push(match cursor.record(&row).read() {
                    Ok(row) => Row::Good(row),
                    // Every other row would lack it too.
                    Err(error) if error.to_string().starts_with("missing field") => {
                        return Err(Error::new(format_args!(
                            "{error}; its columns are {}",
                            Footer::read(path)?.column_names()
                        )));
                    }
                    Err(error) => {
                        let bad = BadRow::new(file, cursor.next, error, &row.to_string());
                        self.bad.push((&bad).into());
                        Row::Bad(bad)
                    }
                });
            }
            Ok(cursor)
        })?;
        if end.row - start.row == RANGE_ROWS {
            if self.cursors.len() >= 2 * OPEN_FILES {
                self.cursors.pop_first();
            }
            self.cursors.insert(file.into(), cursor);
        }
        Ok(())
    }

    fn lines(&self, lines: &mut Vec<u64>) -> Option<Arc<str>> {
        lines.extend(self.lines.1.clone());
        Some(self.lines.0.clone())
    }

    fn bad(&mut self) -> Vec<BadInput> {
        std::mem::take(&mut self.bad)
    }

    fn progress(&mut self, file: &str, at: &Position) -> Option<Progress> {
        Some(Progress {
            done: at.row,
            left: self.ends.get(file)?.row.saturating_sub(at.row),
            endless: false,
        })
    }

    fn fingerprint(&mut self) -> Result<String> {
        Ok(self
            .list()?
            .iter()
            .map(|(name, end)| format!("{name} ({} rows, hash {:016x})\n", end.row, end.identity))
            .collect())
    }
}

impl<T> fmt::Debug for Parquet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Parquet").field(&self.paths).finish()
    }
}
