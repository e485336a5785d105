//! Output in files that are rolled by time or by size.
//!
//! A file grows under a hidden name, and gets its own when it is whole. The hidden file is made before
//! its first batch commits, so a batch that comes again and misses it knows that it has been shown.

use std::{
    collections::BTreeMap,
    fs::{self, OpenOptions},
    io, mem,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use stormglass_core::{Error, Result, Time};

use super::appending::{complete, open, survey, sync_folder};
use crate::io_error;

/// With more periods open than this, the oldest is rolled.
const OPEN_FILES: usize = 1024;
const PERIOD: &str = "%Y%m%dT%H%M%SZ";

/// When a sink begins its next file.
#[derive(Clone, Copy, Debug)]
pub struct Roll {
    every: Option<Duration>,
    bytes: Option<u64>,
}

impl Roll {
    /// A file for each period of this length, aligned to the Unix epoch: of event time, or else of the clock.
    pub fn every(period: Duration) -> Self {
        Self { every: Some(period), bytes: None }
    }

    /// A file ends with the line that takes it to this size.
    pub fn at_bytes(bytes: u64) -> Self {
        Self { every: None, bytes: Some(bytes) }
    }

    /// Also within a period, as [`at_bytes`](Self::at_bytes).
    #[must_use]
    pub fn or_at_bytes(self, bytes: u64) -> Self {
        Self { bytes: Some(bytes), ..self }
    }
}

/// What a batch adds to one file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Piece {
    name: String,
    offset: u64,
    pub(super) text: String,
    is_last: bool,
}

/// The number of the next file, and the length of each that is not whole.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Mark {
    next: u64,
    open: BTreeMap<String, u64>,
}

pub(super) struct Rolling {
    /// The folder, with the stem and the extension of each file.
    pub path: PathBuf,
    roll: Roll,
    pub time: Time,
    /// By the second at which its period starts. `None` until the folder has been looked at.
    open: Option<BTreeMap<i64, Piece>>,
    whole: Vec<Piece>,
    next: u64,
}

impl Rolling {
    pub fn new(path: &Path, roll: Roll) -> Result<Self> {
        if roll.every.is_some_and(|it| it.is_zero() || it.subsec_nanos() > 0)
            || roll.bytes == Some(0)
        {
            return Err(Error::permanent(
                "files are rolled after whole seconds, and after at least one, or one byte",
            ));
        }
        let path = std::path::absolute(path).map_err(io_error)?;
        if path.is_dir() || path.file_name().is_none_or(|name| name.to_str().is_none()) {
            return Err(Error::permanent(
                "give the name that its files are to start with, as in out/sales.csv",
            ));
        }
        fs::create_dir_all(path.parent().unwrap_or(&path)).map_err(io_error)?;
        Ok(Self { path, roll, time: Time::UNIX_EPOCH, open: None, whole: Vec::new(), next: 1 })
    }

    /// What comes before and after the period and the number in a name.
    fn affixes(&self) -> [String; 2] {
        let extension = self.path.extension().map(|it| format!(".{}", it.display()));
        [
            format!("{}-", self.path.file_stem().unwrap_or_default().display()),
            extension.unwrap_or_default(),
        ]
    }

    fn hidden(&self, name: &str) -> PathBuf {
        self.path.with_file_name(format!(".{name}.open"))
    }

    /// The period and the number in the name of one of its files.
    fn parse(&self, name: &str) -> Option<(i64, u64)> {
        let [before, after] = self.affixes();
        let middle = name.strip_prefix(&before)?.strip_suffix(&after)?;
        let (period, number) = match middle.split_once('-') {
            Some((period, number)) => (period.parse::<Time>().ok()?.as_secs(), number),
            None => (0, middle),
        };
        Some((period, number.parse().ok().filter(|_| number.len() >= 6)?))
    }

    /// Takes over the files that are not whole. Those without a line are of batches that did not commit.
    fn survey(&mut self, header: &str) -> Result<&mut BTreeMap<i64, Piece>> {
        if self.open.is_none() {
            let mut found = BTreeMap::new();
            for entry in fs::read_dir(self.path.parent().unwrap_or(&self.path)).map_err(io_error)? {
                let entry = entry?.file_name().to_string_lossy().into_owned();
                let hidden = entry.strip_prefix('.').and_then(|it| it.strip_suffix(".open"));
                let Some((period, number)) = self.parse(hidden.unwrap_or(&entry)) else { continue };
                if let Some(name) = hidden {
                    let (offset, text) = survey(&open(&self.hidden(name))?, header)?;
                    if offset == 0 {
                        fs::remove_file(self.hidden(name))?;
                        continue;
                    }
                    let other = found
                        .insert(period, Piece { name: name.into(), offset, text, is_last: false });
                    self.whole.extend(other);
                }
                self.next = self.next.max(number + 1);
            }
            self.open = Some(found);
        }
        Ok(self.open.get_or_insert_default())
    }

    pub fn push(&mut self, line: &str, header: &str) -> Result<()> {
        let seconds =
            self.roll.every.map(|every| i64::try_from(every.as_secs()).unwrap_or(i64::MAX));
        let period = seconds.map_or(0, |every| self.time.as_secs().div_euclid(every) * every);
        let mut piece = match self.survey(header)?.remove(&period) {
            Some(piece) => piece,
            None => {
                let start =
                    seconds.map(|_| Time::from_secs(period).format(PERIOD, "UTC")).transpose()?;
                let ([before, after], start) =
                    (self.affixes(), start.map_or(String::new(), |it| it + "-"));
                let name = format!("{before}{start}{:06}{after}", self.next);
                self.next += 1;
                Piece { name, offset: 0, text: header.into(), is_last: false }
            }
        };
        piece.text.extend([line, "\n"]);
        let open = self.open.get_or_insert_default();
        if self.roll.bytes.is_some_and(|bytes| piece.offset + piece.text.len() as u64 >= bytes) {
            self.whole.push(piece);
        } else if open.insert(period, piece).is_none() && open.len() > OPEN_FILES {
            self.whole.extend(open.pop_first().map(|(_, oldest)| oldest));
        }
        Ok(())
    }

    /// Rolls the files whose periods end by the watermark, or all if there is none.
    pub fn prepare(&mut self, watermark: Option<Time>, header: &str) -> Result<Vec<Piece>> {
        let every = self.roll.every;
        let is_over = |period: &i64, _: &mut Piece| {
            watermark.is_none_or(|now| {
                every.is_some_and(|every| Time::from_secs(*period) + every <= now)
            })
        };
        let over =
            Vec::from_iter(self.survey(header)?.extract_if(.., is_over).map(|(_, piece)| piece));
        let whole = mem::take(&mut self.whole).into_iter().chain(over);
        let mut pieces = Vec::from_iter(whole.map(|piece| Piece { is_last: true, ..piece }));
        for open in
            self.open.iter_mut().flat_map(BTreeMap::values_mut).filter(|it| !it.text.is_empty())
        {
            let text = mem::take(&mut open.text);
            let offset = open.offset;
            open.offset += text.len() as u64;
            pieces.push(Piece { name: open.name.clone(), offset, text, is_last: false });
        }
        let mut new = pieces.iter().filter(|piece| piece.offset == 0).peekable();
        if new.peek().is_some() {
            new.try_for_each(|piece| open(&self.hidden(&piece.name)).map(drop))?;
            sync_folder(&self.path)?;
        }
        Ok(pieces)
    }

    pub fn publish(&self, pieces: &[Piece]) -> Result<()> {
        for Piece { name, offset, text, is_last } in pieces {
            let hidden = self.hidden(name);
            let file = match OpenOptions::new().read(true).append(true).open(&hidden) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                file => file.map_err(io_error)?,
            };
            complete(&hidden, &file, *offset, text.as_bytes())
                .map_err(|it| it.context(hidden.display()))?;
            if *is_last {
                fs::rename(&hidden, self.path.with_file_name(name)).map_err(io_error)?;
            }
        }
        if pieces.iter().any(|piece| piece.is_last) { sync_folder(&self.path) } else { Ok(()) }
    }

    /// Whether these pieces, whose texts have these lengths, have been published.
    pub fn has_shown(&self, pieces: &[Piece], lengths: impl Iterator<Item = usize>) -> bool {
        pieces.iter().zip(lengths).all(|(piece, len)| {
            match fs::metadata(self.hidden(&piece.name)) {
                Ok(hidden) => !piece.is_last && hidden.len() >= piece.offset + len as u64,
                Err(_) => true,
            }
        })
    }

    fn state(&self) -> Mark {
        let open =
            self.open.iter().flat_map(BTreeMap::values).map(|it| (it.name.clone(), it.offset));
        Mark { next: self.next, open: open.collect() }
    }

    pub fn mark(&self) -> Option<String> {
        serde_json::to_string(&self.state()).ok()
    }

    /// Whole files may have been taken away.
    pub fn disagreement(&mut self, mark: Option<&str>, header: &str) -> Result<Option<String>> {
        let mark: Mark = mark.and_then(|mark| serde_json::from_str(mark).ok()).unwrap_or_default();
        self.survey(header)?;
        let (found, name) = (self.state(), self.path.display());
        self.next = self.next.max(mark.next);
        let mut names = mark.open.keys().chain(found.open.keys());
        Ok(match names.find(|name| found.open.get(*name) != mark.open.get(*name)) {
            Some(open) => {
                Some(format!("{} is not as the store has left it", self.hidden(open).display()))
            }
            None => (found.next > mark.next.max(1))
                .then(|| format!("{name} has files that the store has not written")),
        })
    }
}
