//! More timers of one time than memory should hold. A store gives them in an order of its own, so they
//! are sorted by key in temporary files.

use std::{borrow::Cow, convert::Infallible, fmt::Display, io};

use grenad::{ChunkCreator, MergeFunction, MergerIter, Sorter};
use tempfile::SpooledTempFile;

use super::agenda::Timer;
use crate::api::{Error, Result, SortKey, Time};

/// The bytes that are sorted at once.
const RUN: usize = 16 << 20;
/// A shorter run needs no file.
const SHORT_RUN: usize = 4 << 20;

struct NoValues;

impl MergeFunction for NoValues {
    type Error = Infallible;

    fn merge<'a>(&self, _: &[u8], _: &[Cow<'a, [u8]>]) -> Result<Cow<'a, [u8]>, Infallible> {
        Ok(Cow::default())
    }
}

struct Runs;

impl ChunkCreator for Runs {
    type Chunk = SpooledTempFile;
    type Error = io::Error;

    fn create(&self) -> io::Result<SpooledTempFile> {
        Ok(tempfile::spooled_tempfile(SHORT_RUN))
    }
}

fn explain(error: impl Display) -> Error {
    Error::permanent(format_args!(
        "cannot sort its timers in {}: {error}; make room there, or name another folder in TMPDIR",
        tempfile::env::temp_dir().display()
    ))
}

/// The keys, as they come.
pub struct Gathering(Sorter<NoValues, Runs>);

impl Gathering {
    pub fn new() -> Self {
        let mut sorter = Sorter::builder(NoValues).chunk_creator(Runs);
        sorter.dump_threshold(RUN);
        Self(sorter.build())
    }

    pub fn add(&mut self, key: &[u8]) -> Result<()> {
        self.0.insert(key, []).map_err(explain)
    }

    pub fn sort(self, due: Time) -> Result<Option<Crowd>> {
        Crowd::of(due, self.0.into_stream_merger_iter().map_err(explain)?)
    }
}

pub struct Crowd {
    pub first: Timer,
    rest: MergerIter<SpooledTempFile, NoValues>,
}

impl Crowd {
    fn of(due: Time, mut rest: MergerIter<SpooledTempFile, NoValues>) -> Result<Option<Self>> {
        let key = rest.next().map_err(explain)?.map(|(key, _)| SortKey::from_slice(key));
        Ok(key.map(|key| Self { first: (due, key), rest }))
    }

    /// The first timer, and the others if there are any.
    pub fn split_first(self) -> Result<(Timer, Option<Self>)> {
        let rest = Self::of(self.first.0, self.rest)?;
        Ok((self.first, rest))
    }
}

#[test]
fn keys_come_back_in_order_from_several_files() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut keys = Vec::from_iter((0..5000).map(|_| vec![rng.u8(..); rng.usize(..16_000)]));
    keys.push(Vec::new());
    assert!(keys.iter().map(Vec::len).sum::<usize>() > 2 * RUN);
    let mut gathering = Gathering::new();
    keys.iter().for_each(|key| gathering.add(key).unwrap());
    let mut crowd = gathering.sort(Time::MAX).unwrap();
    for key in std::collections::BTreeSet::from_iter(keys) {
        let first;
        (first, crowd) = crowd.unwrap().split_first().unwrap();
        assert!(first == (Time::MAX, SortKey::from_slice(&key)));
    }
    assert!(crowd.is_none());
}
