//! Spouts with their own types erased. A call covers many tuples, so that a test can swap a spout
//! for a list at no cost per tuple.

use std::{
    any::Any,
    collections::{HashMap, VecDeque},
    mem,
    sync::Arc,
    task::Waker,
};

use foldhash::fast::FixedState;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::api::{
    BadInput, Custom, Cut, Error, Failure, Next, Opening, PartitionedSpout, Progress, Result,
    Spout, SpoutOutput, Task, Time,
};
use crate::engine::protocol::{Make, Position, Slice};

/// Builds a task of a plain spout, from a seed and a waker.
pub type MakePlain = Arc<dyn Fn(Task, u64, Waker) -> Result<Box<dyn PlainSource>> + Send + Sync>;

/// How the instances of a spout are built.
pub enum Source {
    Plain(MakePlain),
    Partitioned(Make<Box<dyn Ranges>>),
}

impl Source {
    pub fn plain<S: Spout>(make: Make<S>) -> Self {
        Self::Plain(Arc::new(move |task, seed, waker| {
            let (emitted, skips_replay, now, custom) = Default::default();
            let rng = fastrand::Rng::with_seed(seed);
            let feed = SpoutOutput { emitted, skips_replay, now, rng, waker, custom };
            Ok(Box::new(Plain { spout: make(task)?, feed, ids: HashMap::default(), tickets: 0 }))
        }))
    }

    pub fn partitioned<S: PartitionedSpout>(make: Make<S>) -> Self {
        Self::Partitioned(Arc::new(move |task| Ok(Box::new(Partitioned(make(task)?)))))
    }
}

fn typed<T: 'static>(queue: &mut dyn Any) -> &mut VecDeque<T> {
    queue.downcast_mut().expect("a source gives the tuples that its node emits")
}

/// Where a plain spout's emits go: a `VecDeque` of tuples, and for each the ticket that stands for its id.
pub type Emits<'a> = (&'a mut dyn Any, &'a mut VecDeque<Option<u64>>);

pub trait PlainSource {
    /// Calls `next` until it has no more, or has emitted `limit` tuples.
    fn next(&mut self, now: Time, limit: usize, out: Emits<'_>) -> Result<Next>;
    fn ack(&mut self, ticket: u64);
    fn custom(&mut self) -> &mut Custom;
    fn fail(&mut self, ticket: u64, failure: &Failure, now: Time, out: Emits<'_>) -> Result<()>;
}

struct Plain<S: Spout> {
    spout: S,
    feed: SpoutOutput<S::Id, S::Out>,
    ids: HashMap<u64, S::Id, FixedState>,
    tickets: u64,
}

impl<S: Spout> Plain<S> {
    fn hand_over(&mut self, (tuples, tickets): Emits<'_>) {
        let tuples = typed(tuples);
        for (id, tuple) in self.feed.emitted.drain(..) {
            let ticket = id.map(|id| {
                self.tickets += 1;
                self.ids.insert(self.tickets, id);
                self.tickets
            });
            tickets.push_back(ticket);
            tuples.push_back(tuple);
        }
    }
}

impl<S: Spout> PlainSource for Plain<S> {
    fn next(&mut self, now: Time, limit: usize, out: Emits<'_>) -> Result<Next> {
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

    fn fail(&mut self, ticket: u64, failure: &Failure, now: Time, out: Emits<'_>) -> Result<()> {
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

/// A partitioned spout, as its cutter and its readers call it.
pub trait Ranges {
    fn open(&mut self, start: &Opening<Position>) -> Result<()>;
    fn partitions(&mut self) -> Result<Vec<String>>;
    fn is_endless(&self) -> bool;
    fn cut(&mut self, partition: &str, from: &Value) -> Result<Cut<Position>>;
    fn settled(&mut self, partition: &str, position: &Value) -> Result<()>;
    fn lines(&self, lines: &mut Vec<u64>) -> Option<Arc<str>>;
    fn bad(&mut self) -> Vec<BadInput>;
    fn drains_on_stop(&mut self) -> bool;
    fn progress(&mut self, partition: &str, position: &Value) -> Option<Progress>;
    fn fingerprint(&mut self) -> Result<String>;
    /// Fills a `VecDeque` with the tuples of a range.
    fn read(&mut self, slice: &Slice, queue: &mut dyn Any) -> Result<()>;
}

struct Partitioned<S>(S);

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

impl<S: PartitionedSpout> Ranges for Partitioned<S> {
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
            Cut::Gone => Cut::Gone,
        })
    }

    fn settled(&mut self, partition: &str, position: &Value) -> Result<()> {
        self.0.settled(partition, &decode(partition, position)?)
    }

    fn progress(&mut self, partition: &str, position: &Value) -> Option<Progress> {
        self.0.progress(partition, &decode(partition, position).ok()?)
    }

    fn lines(&self, lines: &mut Vec<u64>) -> Option<Arc<str>> {
        self.0.lines(lines)
    }

    fn bad(&mut self) -> Vec<BadInput> {
        self.0.bad()
    }

    fn drains_on_stop(&mut self) -> bool {
        self.0.drains_on_stop()
    }

    fn fingerprint(&mut self) -> Result<String> {
        self.0.fingerprint()
    }

    fn read(
        &mut self,
        Slice { partition, from, to, .. }: &Slice,
        queue: &mut dyn Any,
    ) -> Result<()> {
        let (queue, range) = (typed(queue), decode(partition, from)?..decode(partition, to)?);
        queue.clear();
        // Neither conversion moves a tuple or frees the buffer.
        let mut tuples = mem::take(queue).into();
        self.0.read(partition, range, &mut tuples).map(|()| *queue = tuples.into())
    }
}
