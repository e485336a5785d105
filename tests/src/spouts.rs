//! Spouts of numbers.

use std::{
    collections::VecDeque,
    marker::PhantomData,
    ops::Range,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use stormglass::{Cause, SpoutKind, prelude::*};

use crate::Log;

#[derive(Clone, Debug, PartialEq)]
pub enum Callback {
    Ack(u64),
    Fail(u64, Cause, String),
}

/// A plain spout that a test feeds, with each number as its own id. It replays what fails.
#[derive(Clone, Default)]
pub struct Script {
    queue: Arc<Mutex<VecDeque<u64>>>,
    endless: bool,
    pub callbacks: Log<Callback>,
}

impl Script {
    pub fn of(numbers: impl IntoIterator<Item = u64>) -> Self {
        let script = Self::default();
        script.feed(numbers);
        script
    }

    pub fn endless() -> Self {
        Self { endless: true, ..Self::default() }
    }

    pub fn feed(&self, numbers: impl IntoIterator<Item = u64>) {
        self.queue.lock().unwrap().extend(numbers);
    }

    /// The acks and the fails since the last call, each in order of their ids.
    pub fn outcomes(&self) -> (Vec<u64>, Vec<u64>) {
        let (mut acks, mut fails) = (Vec::new(), Vec::new());
        for callback in self.callbacks.take() {
            match callback {
                Callback::Ack(id) => acks.push(id),
                Callback::Fail(id, ..) => fails.push(id),
            }
        }
        (crate::sorted(acks), crate::sorted(fails))
    }
}

impl Spout for Script {
    type Out = u64;
    type Id = u64;

    fn next(&mut self, out: &mut SpoutOutput<u64, u64>) -> Result<Next> {
        let Some(number) = self.queue.lock().unwrap().pop_front() else {
            return Ok(if self.endless { Next::Idle } else { Next::Exhausted });
        };
        out.emit(number, number);
        Ok(Next::More)
    }

    fn ack(&mut self, id: u64) {
        self.callbacks.push(Callback::Ack(id));
    }

    fn fail(&mut self, id: u64, failure: &Failure, out: &mut SpoutOutput<u64, u64>) -> Result<()> {
        self.callbacks.push(Callback::Fail(id, failure.cause(), failure.to_string()));
        out.emit(id, id);
        Ok(())
    }
}

/// A transactional spout of the numbers below a limit.
pub type Numbers = Shards<u64, TransactionalSpout>;

/// Partitions of tuples, cut at sizes that differ from one call and one attempt to the next.
pub struct Shards<T, Kind> {
    shards: Arc<[Vec<T>]>,
    rng: Arc<Mutex<fastrand::Rng>>,
    /// How often the first shard is still idle before it has anything.
    silence: Arc<AtomicU32>,
    kind: PhantomData<fn() -> Kind>,
}

impl<T, Kind> Shards<T, Kind> {
    pub fn new(shards: impl IntoIterator<Item = Vec<T>>) -> Self {
        let rng = Arc::new(Mutex::new(fastrand::Rng::with_seed(0)));
        Self {
            shards: shards.into_iter().collect(),
            rng,
            silence: Arc::default(),
            kind: PhantomData,
        }
    }

    pub fn first_is_silent_for(self, polls: u32) -> Self {
        Self { silence: Arc::new(polls.into()), ..self }
    }
}

impl<Kind> Shards<u64, Kind> {
    pub fn below(limit: u64) -> Self {
        Self::new((0..3).map(|shard| (shard..limit).step_by(3).collect()))
    }
}

impl<T, Kind> Clone for Shards<T, Kind> {
    fn clone(&self) -> Self {
        Self {
            shards: self.shards.clone(),
            rng: self.rng.clone(),
            silence: self.silence.clone(),
            kind: PhantomData,
        }
    }
}

impl<T: Clone + 'static, Kind: SpoutKind> PartitionedSpout for Shards<T, Kind> {
    type Out = T;
    type Kind = Kind;
    type Position = usize;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok((0..self.shards.len()).map(|shard| shard.to_string()).collect())
    }

    fn cut(&mut self, shard: &str, from: &usize) -> Result<Cut<usize>> {
        if shard == "0"
            && self.silence.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(1)).is_ok()
        {
            return Ok(Cut::Idle);
        }
        let left = self.shards[shard.parse::<usize>()?].len() - from;
        let size = self.rng.lock().unwrap().usize(1..=4).min(left);
        Ok(if size == 0 { Cut::Exhausted } else { Cut::Until(from + size) })
    }

    fn read(&mut self, shard: &str, range: Range<usize>, out: &mut Vec<T>) -> Result<()> {
        out.extend_from_slice(&self.shards[shard.parse::<usize>()?][range]);
        Ok(())
    }
}
