//! A Parquet file cannot grow, so rows wait in a *spool* of rolled JSON Lines, which has the guarantee.
//! Each spool file that is whole becomes one Parquet file.
//!
//! That takes three steps, each of which can be repeated: the Parquet file is made in the spool, the
//! lines are emptied, and the file moves to its date. The newest empty file stays, to keep the numbering.

use std::{
    fmt,
    fs::{self, File},
    io::{BufRead, BufReader},
    marker::PhantomData,
    path::{Path, PathBuf},
    sync::LazyLock,
    time::{Duration, SystemTime},
};

use serde::{Serialize, de::DeserializeOwned};
use stormglass_core::{Error, Result, Resuming, Sink, Time, store::to_json};
use stormglass_files::{LineSink, Roll};
use stormglass_kit::columns::{Column, columns};

use crate::writing;

const DAY: Duration = Duration::from_secs(86_400);
/// Of JSON, not of the Parquet file.
const SPOOL_FILE_BYTES: u64 = 512 << 20;
const SPOOL: &str = ".spool";
const LINES: &str = "rows";
const MADE: &str = "made";

/// A spool file from before this is of another process.
static FIRST_USE: LazyLock<SystemTime> = LazyLock::new(SystemTime::now);

/// Writes tuples to Parquet files, with a typed column for each field, in a folder for each UTC date:
/// `date=2026-03-04/part-20260304T000000Z-000001.parquet`. The date is that of event time, or else of the clock.
///
/// A file appears whole, once its period is over or it is large, and holds each committed tuple once.
pub struct ParquetSink<T> {
    folder: PathBuf,
    columns: Vec<Column>,
    spool: LineSink<String>,
    /// Whether it has looked at what earlier instances have left.
    has_resumed: bool,
    has_store: bool,
    tuples: PhantomData<fn(T)>,
}

impl<T: Serialize + DeserializeOwned> ParquetSink<T> {
    /// Writes a file for each day into this folder, which nothing else may write to.
    ///
    /// # Errors
    ///
    /// If the folder cannot be created, or `T` is no struct with named fields.
    pub fn new(folder: impl AsRef<Path>) -> Result<Self> {
        LazyLock::force(&FIRST_USE);
        let (folder, columns) = (folder.as_ref().to_owned(), columns::<T>()?);
        if columns.iter().any(|column| column.name.eq_ignore_ascii_case("date")) {
            return Err(Error::permanent(
                "readers take the column `date` from the folder's name, so give that field another name",
            ));
        }
        Ok(Self {
            spool: spool(&folder, DAY)?,
            folder,
            columns,
            has_resumed: false,
            has_store: false,
            tuples: PhantomData,
        })
    }

    /// Writes a file for each period of this length, so that rows show sooner.
    ///
    /// # Errors
    ///
    /// Unless it is whole seconds, and divides a day.
    pub fn every(self, period: Duration) -> Result<Self> {
        if !DAY.as_nanos().is_multiple_of(period.as_nanos()) {
            return Err(Error::permanent(
                "the period of a Parquet file must divide a day, as an hour does",
            ));
        }
        Ok(Self { spool: spool(&self.folder, period)?, ..self })
    }
}

fn spool(folder: &Path, period: Duration) -> Result<LineSink<String>> {
    let path = folder.join(SPOOL).join("part").with_extension(LINES);
    LineSink::rolling(path, Roll::every(period).or_at_bytes(SPOOL_FILE_BYTES))
}

fn sync(path: &Path) -> Result<()> {
    Ok(File::open(path)?.sync_all()?)
}

impl<T> ParquetSink<T> {
    fn blame(&self, error: Error) -> Error {
        error.context(format_args!("cannot write {}", self.folder.display()))
    }

    /// New rows join those that wait, so both must be of one type.
    fn check_open(&self) -> Result<()> {
        for entry in fs::read_dir(self.folder.join(SPOOL))? {
            let (path, mut row) = (entry?.path(), String::new());
            if path.extension().is_some_and(|it| it == "open")
                && BufReader::new(File::open(&path)?).read_line(&mut row)? > 0
            {
                writing::check(&self.columns, &row)
                    .map_err(|error| writing::of_another_type(&path, error))?;
                if !self.has_store && fs::metadata(&path)?.modified()? < *FIRST_USE {
                    tracing::warn!(
                        "{} has rows of a run that did not finish, and they are kept; to start over, delete {SPOOL} too",
                        path.display()
                    );
                }
            }
        }
        Ok(())
    }

    fn convert_all(&self) -> Result<()> {
        let mut whole = Vec::new();
        for entry in fs::read_dir(self.folder.join(SPOOL))? {
            let path = entry?.path();
            let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
            let parts = name
                .strip_prefix("part-")
                .and_then(|it| it.strip_suffix(LINES)?.strip_suffix('.')?.split_once('-'));
            if let Some((period, number)) = parts {
                whole.push((number.parse::<u64>()?, period.parse::<Time>()?, path));
            }
        }
        whole.sort();
        for (nth, (_, period, lines)) in whole.iter().enumerate() {
            self.convert(lines, *period)?;
            if nth + 1 < whole.len() {
                fs::remove_file(lines)?;
            }
        }
        Ok(())
    }

    fn convert(&self, lines: &Path, period: Time) -> Result<()> {
        let (spool, made) = (self.folder.join(SPOOL), lines.with_extension(MADE));
        if fs::metadata(lines)?.len() > 0 {
            writing::convert(&self.columns, lines, &made)?;
            sync(&spool)?;
            File::create(lines)?.sync_all()?;
        }
        if made.try_exists()? {
            let folder = self.folder.join(period.format("date=%F", "UTC")?);
            fs::create_dir_all(&folder)?;
            sync(&self.folder)?;
            // Numbers start again where the spool was deleted.
            let mut name = folder.join(made.file_stem().unwrap_or_default());
            while name.with_extension("parquet").try_exists()? {
                name.as_mut_os_string().push("+");
            }
            fs::rename(made, name.with_extension("parquet"))?;
            sync(&folder)?;
            sync(&spool)?;
        }
        Ok(())
    }
}

impl<T: Serialize + DeserializeOwned + 'static> Sink for ParquetSink<T> {
    type In = T;
    type Prepared = <LineSink<String> as Sink>::Prepared;

    const SINGLE: bool = true;

    fn write(&mut self, tuple: T) -> Result<()> {
        let row = to_json(&tuple)?;
        writing::check(&self.columns, &row).map_err(|error| self.blame(error))?;
        self.spool.write(row)
    }

    fn set_time(&mut self, time: Time) {
        self.spool.set_time(time);
    }

    fn advance(&mut self, watermark: Option<Time>) {
        self.spool.advance(watermark);
    }

    fn prepare(&mut self, txid: u64) -> Result<Option<Self::Prepared>> {
        if !self.has_resumed {
            self.convert_all()
                .and_then(|()| self.check_open())
                .map_err(|error| self.blame(error))?;
            self.has_resumed = true;
        }
        self.spool.prepare(txid)
    }

    fn publish(&mut self, batch: Self::Prepared) -> Result<()> {
        self.spool.publish(batch)?;
        self.convert_all().map_err(|error| self.blame(error))
    }

    fn mark(&self, batch: &Self::Prepared) -> Option<String> {
        self.spool.mark(batch)
    }

    fn disagreement(&mut self, store: &Resuming) -> Result<Option<String>> {
        self.has_store = true;
        self.spool.disagreement(store)
    }
}

impl<T> fmt::Debug for ParquetSink<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ParquetSink").field(&self.folder).finish()
    }
}
