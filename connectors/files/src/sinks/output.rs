//! Where a sink's text goes.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Write},
    mem,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use serde::{Deserialize, Serialize};
use stormglass_core::{Error, Result, Time, beside_progress};

use super::{
    appending::Appending,
    rolling::{Piece, Roll, Rolling},
    spool::{Spool, Spooled},
};
use crate::{io_error, position::Position};

/// The header that each stream was last given. A sink that is built again must not repeat it.
static STREAM_HEADERS: Mutex<Vec<(Stream, String)>> = Mutex::new(Vec::new());

/// The text of a batch, and its place.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    /// The length of the anchor's file before this batch, had it never been rotated.
    pub(super) offset: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) anchor: Option<Position>,
    /// What a stream or a new file must show first, unless it has already.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) header: String,
    pub(super) text: String,
    /// In place of all that, for files that are rolled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) pieces: Vec<Piece>,
    /// If it is set, it has the text and those of the pieces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) spooled: Option<Spooled>,
}

impl Batch {
    fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        [&mut self.text].into_iter().chain(self.pieces.iter_mut().map(|piece| &mut piece.text))
    }
}

/// What cannot be read back.
#[derive(Clone, PartialEq)]
pub(super) enum Stream {
    /// A FIFO or a device.
    Device(PathBuf),
    Stdout,
    Stderr,
}

pub(super) enum Target {
    File(Box<Appending>),
    Rolling(Box<Rolling>),
    Stream(Stream),
}

impl Target {
    /// Creates the file if it is missing, so that a wrong path is refused before any input is read.
    pub fn at(path: &Path) -> Result<Self> {
        Ok(if path == Path::new("-") || path == Path::new("/dev/stdout") {
            Self::Stream(Stream::Stdout)
        } else if path == Path::new("/dev/stderr") {
            Self::Stream(Stream::Stderr)
        } else if fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir()) {
            Self::Stream(Stream::Device(path.into()))
        } else {
            Self::File(Box::new(Appending::new(path).map_err(|error| unwritable(path, error))?))
        })
    }

    pub fn rolling(path: &Path, roll: Roll) -> Result<Self> {
        Rolling::new(path, roll)
            .map(|it| Self::Rolling(Box::new(it)))
            .map_err(|error| unwritable(path, error))
    }

    fn blame(&self, error: Error) -> Error {
        match self {
            Self::File(file) => unwritable(&file.path, error),
            Self::Rolling(files) => unwritable(&files.path, error),
            Self::Stream(Stream::Device(path)) => unwritable(path, error),
            Self::Stream(Stream::Stdout) => error.on_stdout().context("cannot write stdout"),
            Self::Stream(Stream::Stderr) => error.context("cannot write stderr"),
        }
    }
}

fn unwritable(path: &Path, error: Error) -> Error {
    error.context(format_args!("cannot write {}", path.display()))
}

pub(super) struct Output {
    target: Target,
    /// The line that the output starts with, if any, with its line end.
    pub header: String,
    pub watermark: Option<Time>,
    text: String,
    /// The length of the last batch, for which the next one makes room at once.
    last_bytes: usize,
    /// False while the text is only the end of a line that the file lacks.
    has_lines: bool,
    has_prepared: bool,
    /// Kept open, since the reader of a FIFO stops when its writer closes it.
    device: Option<File>,
    spool: Option<Spool>,
    /// A spool that lacks a batch of rolled files. The length of a single file says that by itself.
    lost: Option<PathBuf>,
}

impl Output {
    pub fn new(target: Target) -> Self {
        let (header, text, last_bytes, has_lines, has_prepared, device) = Default::default();
        let spool = match &target {
            Target::File(file) => Some(Spool::beside(&file.real)),
            Target::Rolling(files) => Some(Spool::beside(&files.path)),
            Target::Stream(_) => None,
        };
        Self {
            target,
            spool,
            lost: None,
            header,
            watermark: Some(Time::MIN),
            text,
            last_bytes,
            has_lines,
            has_prepared,
            device,
        }
    }

    #[inline]
    pub fn set_time(&mut self, time: Time) {
        if let Target::Rolling(files) = &mut self.target {
            files.time = time;
        }
    }

    /// Adds a line to the batch.
    pub fn push(&mut self, line: &str) -> Result<()> {
        let lead = match &mut self.target {
            Target::Rolling(files) => {
                return files.push(line, &self.header).map_err(|it| self.target.blame(it));
            }
            Target::File(file) => file.begin(&self.header).map_err(|it| self.target.blame(it))?,
            Target::Stream(_) => String::new(),
        };
        if self.text.is_empty() {
            self.text.reserve(self.last_bytes);
        }
        self.text.extend([&lead, line, "\n"]);
        self.has_lines = true;
        Ok(())
    }

    pub fn prepare(&mut self) -> Result<Option<Batch>> {
        self.spool.iter_mut().for_each(Spool::sweep);
        let mut batch = self.next_batch().map_err(|error| self.target.blame(error))?;
        if let (Some(batch), Some(spool)) = (&mut batch, &mut self.spool) {
            batch.spooled = spool.put(batch.texts().collect());
        }
        Ok(batch)
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        // A header that is known from the start is shown even if no row ever comes.
        let shows_header = !mem::replace(&mut self.has_prepared, true) && !self.header.is_empty();
        self.last_bytes = self.text.len();
        let (header, has_lines) = (self.header.clone(), mem::take(&mut self.has_lines));
        Ok(match &mut self.target {
            Target::Rolling(files) => {
                let pieces = files.prepare(self.watermark, &header)?;
                (!pieces.is_empty()).then(|| Batch { pieces, ..Batch::default() })
            }
            Target::File(file) => {
                if shows_header {
                    self.text += &file.begin(&header)?;
                }
                file.look()?;
                let is_due = has_lines || shows_header && self.text == header;
                is_due.then(|| file.prepare(header, mem::take(&mut self.text)))
            }
            Target::Stream(_) => (has_lines || shows_header).then(|| Batch {
                header,
                text: mem::take(&mut self.text),
                ..Batch::default()
            }),
        })
    }

    pub fn mark(&self, batch: &Batch) -> Option<String> {
        match &self.target {
            Target::File(file) => file.mark(batch),
            Target::Rolling(files) => files.mark(),
            Target::Stream(_) => None,
        }
    }

    pub fn disagreement(&mut self, mark: Option<&str>) -> Result<Option<String>> {
        self.spool.iter_mut().for_each(|spool| spool.is_wanted = true);
        if let Some(spool) = &self.lost {
            return Ok(Some(format!("{} has lost a committed batch", spool.display())));
        }
        match &mut self.target {
            Target::File(file) => file.disagreement(mark, &self.header),
            Target::Rolling(files) => files.disagreement(mark, &self.header),
            Target::Stream(_) => Ok(None),
        }
    }

    pub fn publish(&mut self, batch: Batch) -> Result<()> {
        self.unspool(batch).map_err(|error| self.target.blame(error))
    }

    fn unspool(&mut self, mut batch: Batch) -> Result<()> {
        let Some(mut spooled) = batch.spooled.take() else { return self.show(batch) };
        let Some(texts) = spooled.take_texts(self.spool.as_ref())? else {
            if matches!(&self.target, Target::Rolling(files) if !files.has_shown(&batch.pieces, spooled.lengths().skip(1)))
            {
                self.lost = Some(spooled.path());
            }
            return Ok(());
        };
        batch.texts().zip(texts).for_each(|(place, text)| *place = text);
        self.show(batch)?;
        self.spool.iter_mut().try_for_each(|spool| spool.release(&spooled))
    }

    fn show(&mut self, batch: Batch) -> Result<()> {
        match &mut self.target {
            target if matches!(target, Target::Rolling(_)) == batch.pieces.is_empty() => {
                Err(Error::permanent(
                    "the store holds a batch from when its files were rolled in another way; run the earlier \
                 program once more, to publish it",
                ))
            }
            Target::File(file) => file.publish(batch),
            Target::Rolling(files) => files.publish(&batch.pieces),
            Target::Stream(stream @ Stream::Stdout) => {
                beside_progress(|| show(stream, io::stdout().lock(), &batch))
            }
            Target::Stream(stream @ Stream::Stderr) => {
                beside_progress(|| show(stream, io::stderr().lock(), &batch))
            }
            Target::Stream(Stream::Device(path)) => {
                let open = || OpenOptions::new().append(true).open(&path).map_err(io_error);
                let device = self.device.take().map_or_else(open, Ok);
                device.and_then(|device| {
                    show(&Stream::Device(path.clone()), self.device.insert(device), &batch)
                })
            }
        }
    }
}

fn show(target: &Stream, mut stream: impl Write, batch: &Batch) -> Result<()> {
    if !batch.header.is_empty() {
        let mut shown = STREAM_HEADERS.lock().unwrap_or_else(PoisonError::into_inner);
        if !shown.iter().any(|(to, header)| to == target && *header == batch.header) {
            stream.write_all(batch.header.as_bytes())?;
            shown.retain(|(to, _)| to != target);
            shown.push((target.clone(), batch.header.clone()));
        }
    }
    stream.write_all(batch.text.as_bytes())?;
    Ok(stream.flush()?)
}
