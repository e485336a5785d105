//! Drives the spouts as the engine does, with the cutter and the reader apart.

use std::{
    collections::BTreeMap,
    fs::{self, OpenOptions},
    io::Write,
    path::{Path, PathBuf},
};

use stormglass_core::{Cut, Opening, PartitionedSpout, Result, Semantics};
use tempfile::TempDir;

use super::position::Position;

mod folders;
mod lines;
#[cfg(unix)]
mod old_files;
mod packed;
#[cfg(unix)]
mod pipes;
mod resuming;
mod rolling;
#[cfg(unix)]
mod rotation;
mod rows;
mod sinks;
mod spool;

type Positions = BTreeMap<String, Position>;

struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), content).unwrap();
        self.path(name)
    }
}

fn append(path: &Path, content: impl AsRef<[u8]>) {
    OpenOptions::new().append(true).open(path).unwrap().write_all(content.as_ref()).unwrap();
}

fn opening(semantics: Semantics, positions: &Positions) -> Opening<Position> {
    let mut opening = Opening::new(semantics);
    (opening.positions, opening.durable) = (positions.clone(), true);
    opening
}

struct Run<S> {
    cutter: S,
    reader: S,
    positions: Positions,
}

impl<S: PartitionedSpout<Position = Position>> Run<S> {
    fn open(build: impl Fn() -> S, positions: &Positions) -> Result<Self> {
        let mut cutter = build();
        cutter.open(&opening(Semantics::ExactlyOnce, positions))?;
        Ok(Self { cutter, reader: build(), positions: positions.clone() })
    }

    /// All that there is now. Each position passes through JSON, as it does in a store.
    fn drain(&mut self) -> Result<Vec<S::Out>> {
        let mut out = Vec::new();
        for name in self.cutter.partitions()? {
            let mut from = self.positions.get(&name).cloned().unwrap_or_default();
            loop {
                let end = match self.cutter.cut(&name, &from)? {
                    Cut::Until(end) => end,
                    Cut::Gone => break drop(self.positions.remove(&name)),
                    _ => break,
                };
                let end: Position = serde_json::from_str(&serde_json::to_string(&end)?)?;
                self.reader.read(&name, from..end.clone(), &mut out)?;
                self.positions.insert(name.clone(), end.clone());
                from = end;
            }
        }
        Ok(out)
    }
}

/// A whole run that starts from `positions`, and moves them on.
fn resume<S>(build: impl Fn() -> S, positions: &mut Positions) -> Result<Vec<S::Out>>
where
    S: PartitionedSpout<Position = Position>,
{
    let mut run = Run::open(build, positions)?;
    let out = run.drain()?;
    *positions = run.positions;
    Ok(out)
}

fn read<S: PartitionedSpout<Position = Position>>(build: impl Fn() -> S) -> Result<Vec<S::Out>> {
    resume(build, &mut Positions::new())
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, words: &[&str]) {
    let Err(error) = result else { panic!("it was not refused with {words:?}") };
    assert!(error.is_permanent(), "{error}");
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
}

/// The text in one of the four encodings that are read.
fn encode(text: &str, encoding: usize) -> Vec<u8> {
    let marked = format!("\u{FEFF}{text}");
    match encoding {
        0 => text.into(),
        1 => marked.into(),
        2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    }
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn random_text(rng: &mut fastrand::Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}
