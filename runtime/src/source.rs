//! Spouts with their own types erased. A call covers many tuples, so that a test can swap a spout
//! for a list at no cost per tuple.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
    task::Waker,
};

use foldhash::fast::FixedState;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    Cut, Error, Failure, Next, Opening, PartitionedSpout, Result, Spout, SpoutOutput, Task, Time,
    metrics::{Custom, Progress},
};

/// A position as JSON. Null is the start of a partition.
pub type Position = Arc<Value>;

/// The saved position of each partition of one spout.
pub type Positions = BTreeMap<String, Position>;

pub type ErasePlain<S, T> = fn(Box<S>, u64, Waker) -> Box<dyn PlainSource<T>>;

/// Builds a task of a plain spout, from a seed and a waker.
pub type MakePlain<T> =
    Arc<dyn Fn(Task, u64, Waker) -> Result<Box<dyn PlainSource<T>>> + Send + Sync>;

pub type MakeReader<T> = Arc<dyn Fn(Task) -> Result<Box<dyn Reading<T>>> + Send + Sync>;

/// How the tasks of a spout are built.
pub enum Source<T> {
    Plain(MakePlain<T>),
    Partitioned(MakeReader<T>),
}

/// A tuple, with the ticket that stands for its message id.
pub type Ticketed<T> = (Option<u64>, T);

pub trait PlainSource<T> {
    /// Calls `next` until it has no more, or `out` holds `limit` tuples.
    fn next(&mut self, now: Time, limit: usize, out: &mut VecDeque<Ticketed<T>>) -> Result<Next>;
    fn ack(&mut self, ticket: u64);
    #[expect(private_interfaces, reason = "users cannot name this trait")]
    fn custom(&mut self) -> &mut Custom;
    fn fail(
        &mut self,
        ticket: u64,
        failure: &Failure,
        now: Time,
        out: &mut VecDeque<Ticketed<T>>,
    ) -> Result<()>;
}

struct Plain<S: Spout> {
    spout: Box<S>,
    feed: SpoutOutput<S::Id, S::Out>,
    ids: HashMap<u64, S::Id, FixedState>,
    tickets: u64,
}

pub fn erase_plain<S: Spout>(
    spout: Box<S>,
    seed: u64,
    waker: Waker,
) -> Box<dyn PlainSource<S::Out>> {
    let rng = fastrand::Rng::with_seed(seed);
    let (emitted, skips_replay, now, custom) = Default::default();
    let feed = SpoutOutput { emitted, skips_replay, now, rng, waker, custom };
    Box::new(Plain { spout, feed, ids: HashMap::default(), tickets: 0 })
}

impl<S: Spout> Plain<S> {
    fn hand_over(&mut self, out: &mut VecDeque<Ticketed<S::Out>>) {
        for (id, tuple) in self.feed.emitted.drain(..) {
            let ticket = id.map(|id| {
                self.tickets += 1;
                self.ids.insert(self.tickets, id);
                self.tickets
            });
            out.push_back((ticket, tuple));
        }
    }
}

impl<S: Spout> PlainSource<S::Out> for Plain<S> {
    fn next(
        &mut self,
        now: Time,
        limit: usize,
        out: &mut VecDeque<Ticketed<S::Out>>,
    ) -> Result<Next> {
        self.feed.now = now;
        let mut next = Ok(Next::More);
        for _ in 0..limit {
            next = self.spout.next(&mut self.feed);
            if next != Ok(Next::More) || self.feed.emitted.len() >= limit {
                break;
            }
        }
        self.hand_over(out);
        next
    }

    fn custom(&mut self) -> &mut Custom {
        &mut self.feed.custom
    }

    fn ack(&mut self, ticket: u64) {
        if let Some(id) = self.ids.remove(&ticket) {
            self.spout.ack(id);
        }
    }

    fn fail(
        &mut self,
        ticket: u64,
        failure: &Failure,
        now: Time,
        out: &mut VecDeque<Ticketed<S::Out>>,
    ) -> Result<()> {
        self.feed.now = now;
        let Some(id) = self.ids.remove(&ticket) else { return Ok(()) };
        self.feed.skips_replay = false;
        self.spout.fail(id, failure, &mut self.feed)?;
        if self.feed.emitted.is_empty() && !self.feed.skips_replay {
            return Err(Error::permanent(format_args!(
                "its `fail` emitted nothing, so a tuple would be lost after {failure}; emit it \
                 again from `fail` itself, or call `out.skip_replay()`"
            )));
        }
        self.hand_over(out);
        Ok(())
    }
}

/// The cutter's half of a partitioned spout.
pub trait Cutting {
    fn open(&mut self, start: &Opening<Position>) -> Result<()>;
    fn partitions(&mut self) -> Result<Vec<String>>;
    fn is_endless(&self) -> bool;
    fn cut(&mut self, partition: &str, from: &Value) -> Result<Cut<Position>>;
    fn settled(&mut self, partition: &str, position: &Value) -> Result<()>;
    fn drains_on_stop(&mut self) -> bool;
    fn progress(&mut self, partition: &str, position: &Value) -> Option<Progress>;
    #[cfg(feature = "cluster")]
    fn fingerprint(&mut self) -> Result<String>;
}

/// A reader's half of a partitioned spout.
pub trait Reading<T> {
    fn read(&mut self, partition: &str, from: &Value, to: &Value, out: &mut Vec<T>) -> Result<()>;
}

pub struct Partitioned<S>(pub S);

fn decode<P: Default + DeserializeOwned>(partition: &str, position: &Value) -> Result<P> {
    if position.is_null() {
        return Ok(P::default());
    }
    P::deserialize(position).map_err(|error| {
        Error::permanent(format_args!(
            "the saved position of {partition} was written by another type of spout: {error}"
        ))
    })
}

impl<S: PartitionedSpout> Cutting for Partitioned<S> {
    fn open(&mut self, start: &Opening<Position>) -> Result<()> {
        let positions =
            start.positions.iter().map(|(name, at)| Ok((name.clone(), decode(name, at)?)));
        self.0.open(&Opening {
            semantics: start.semantics,
            positions: positions.collect::<Result<_>>()?,
            durable: start.durable,
            volatile_state: start.volatile_state,
            waker: start.waker.clone(),
        })
    }

    fn partitions(&mut self) -> Result<Vec<String>> {
        self.0.partitions()
    }

    fn is_endless(&self) -> bool {
        self.0.is_endless()
    }

    fn cut(&mut self, partition: &str, from: &Value) -> Result<Cut<Position>> {
        let json =
            |position: &S::Position| serde_json::to_value(position).map_err(Error::permanent);
        let start = decode(partition, from)?;
        Ok(match self.0.cut(partition, &start)? {
            Cut::Until(end) => {
                let end = json(&end)?;
                if end == *from || from.is_null() && end == json(&start)? {
                    return Err(Error::permanent(format_args!(
                        "its `cut` of {partition} ended where it began, at {end}; with nothing to \
                         read, return `Cut::Idle` or `Cut::Exhausted`"
                    )));
                }
                Cut::Until(Arc::new(end))
            }
            Cut::Idle => Cut::Idle,
            Cut::Full => Cut::Full,
            Cut::Exhausted => Cut::Exhausted,
        })
    }

    fn settled(&mut self, partition: &str, position: &Value) -> Result<()> {
        self.0.settled(partition, &decode(partition, position)?)
    }

    fn progress(&mut self, partition: &str, position: &Value) -> Option<Progress> {
        self.0.progress(partition, &decode(partition, position).ok()?)
    }

    fn drains_on_stop(&mut self) -> bool {
        self.0.drains_on_stop()
    }

    #[cfg(feature = "cluster")]
    fn fingerprint(&mut self) -> Result<String> {
        self.0.fingerprint()
    }
}

impl<S: PartitionedSpout> Reading<S::Out> for Partitioned<S> {
    fn read(
        &mut self,
        partition: &str,
        from: &Value,
        to: &Value,
        out: &mut Vec<S::Out>,
    ) -> Result<()> {
        self.0.read(partition, decode(partition, from)?..decode(partition, to)?, out)
    }
}
