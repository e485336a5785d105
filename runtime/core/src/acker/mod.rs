//! The XOR acker. A root's entry lives with the task that emitted it.
//!
//! Every id in a tree is reported twice: by the task that mints it, and by the one that is done
//! with it. A task reports a mint no later than the id that it was minted under, so the XOR is
//! zero only when nothing is outstanding.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    time::Duration,
};

use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};

use crate::api::{Anchor, Failure, Result, Root, Time};

mod anchors;
mod retry;
#[cfg(test)]
mod tests;

pub use anchors::{Anchors, NOWHERE, Place};
pub use retry::{History, LONGEST_BACKOFF, backoff};

/// What a task has to tell the owners of roots.
#[derive(Default, Serialize, Deserialize)]
pub struct Acks {
    pub xors: Vec<(Root, u64)>,
    pub events: Vec<(Anchor, Event)>,
}

#[derive(Serialize, Deserialize)]
pub enum Event {
    Failed(Failure),
    /// A state has spent its retries on what it emitted for this tuple.
    GaveUp(Failure),
    Extended,
    /// How many tuples a range held when it was read.
    Counted(u32),
}

impl Acks {
    /// Reports that `id` was minted, or that it is done.
    #[inline]
    pub fn toggle(&mut self, root: Root, id: u64) {
        match self.xors.last_mut() {
            Some((last, xor)) if *last == root => *xor ^= id,
            _ => self.xors.push((root, id)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.xors.is_empty() && self.events.is_empty()
    }

    /// Splits the reports by the task that owns their root.
    pub fn by_owner(&mut self) -> BTreeMap<u32, Self> {
        let mut owners = BTreeMap::<u32, Self>::new();
        for (root, xor) in self.xors.drain(..) {
            owners.entry(root.owner).or_default().xors.push((root, xor));
        }
        for (anchor, event) in self.events.drain(..) {
            owners.entry(anchor.root.owner).or_default().events.push((anchor, event));
        }
        owners
    }
}

/// A root that is pending, or has just ended.
pub struct Tree<P> {
    pub payload: P,
    pub history: History,
    /// The first failure of each part that failed. It is empty if the root was acked.
    pub failures: BTreeMap<u32, Failure>,
    pub count: Option<u32>,
    xor: u64,
    /// The round in which it was emitted. Its clock starts once that round has been through the
    /// queues, so that waiting in line is never a timeout.
    round: u64,
    age: Option<Duration>,
}

/// The pending roots of one task. Each ends exactly once, through [`Acker::next_ended`].
pub struct Acker<P> {
    trees: HashMap<u32, Tree<P>, FixedState>,
    ended: VecDeque<Tree<P>>,
    serial: u32,
    /// Whether a failure ends a tree at once, rather than when all its parts have had their say.
    fails_fast: bool,
    last_aged: Option<Time>,
}

impl<P> Acker<P> {
    /// For roots that are one tuple.
    pub fn of_tuples() -> Self {
        let (trees, ended) = (HashMap::default(), VecDeque::new());
        Self { trees, ended, serial: 0, fails_fast: true, last_aged: None }
    }

    /// For roots that are a range of tuples, of which only the failed ones are replayed.
    pub fn of_ranges() -> Self {
        Self { fails_fast: false, ..Self::of_tuples() }
    }

    /// Starts a tree, and gives its serial. The caller reports `guard` when it has emitted the root.
    pub fn open(&mut self, payload: P, history: History, round: u64, guard: u64) -> u32 {
        self.serial = self.serial.wrapping_add(1);
        while self.trees.contains_key(&self.serial) {
            self.serial = self.serial.wrapping_add(1);
        }
        let failures = BTreeMap::new();
        let tree = Tree { payload, history, failures, count: None, xor: guard, round, age: None };
        self.trees.insert(self.serial, tree);
        self.serial
    }

    /// Takes one task's reports. Failures count first, so that they win over any order of acks.
    /// Errs if a tuple is given up that can no longer become a dead letter.
    pub fn apply(&mut self, acks: Acks) -> Result<()> {
        for (anchor, event) in acks.events {
            let Some(tree) = self.trees.get_mut(&anchor.root.serial) else {
                let Event::GaveUp(failure) = event else { continue };
                return Err(failure.into_fatal(1));
            };
            match event {
                Event::Extended => tree.age = None,
                Event::Counted(count) => tree.count = Some(count),
                Event::Failed(failure) => drop(tree.failures.entry(anchor.part).or_insert(failure)),
                Event::GaveUp(failure) => {
                    drop(tree.failures.insert(anchor.part, failure.for_good()))
                }
            }
            if self.fails_fast && !tree.failures.is_empty() {
                self.end(anchor.root.serial);
            }
        }
        for (root, xor) in acks.xors {
            let Some(tree) = self.trees.get_mut(&root.serial) else { continue };
            tree.xor ^= xor;
            if tree.xor == 0 {
                self.end(root.serial);
            }
        }
        Ok(())
    }

    fn end(&mut self, serial: u32) {
        self.ended.extend(self.trees.remove(&serial));
    }

    /// Ages the trees, now that `round` is complete, and fails those past `timeout`. A long gap
    /// between calls is an outage or a full queue, and counts for half a timeout at most.
    pub fn age(&mut self, round: u64, now: Time, timeout: Duration, why: impl Fn() -> Failure) {
        let elapsed = self.last_aged.map_or(timeout, |last| now.since(last));
        if elapsed < timeout / 16 {
            return;
        }
        self.last_aged = Some(now);
        let mut expired = Vec::new();
        for (&serial, tree) in self.trees.iter_mut().filter(|(_, tree)| tree.round <= round) {
            let age = tree.age.map_or(Duration::ZERO, |age| age + elapsed.min(timeout / 2));
            tree.age = Some(age);
            if age >= timeout {
                tree.failures.entry(Anchor::WHOLE).or_insert_with(&why);
                expired.push(serial);
            }
        }
        expired.sort_unstable();
        expired.into_iter().for_each(|serial| self.end(serial));
    }

    pub fn next_ended(&mut self) -> Option<Tree<P>> {
        self.ended.pop_front()
    }

    /// How many roots have not yet come out of [`Self::next_ended`].
    pub fn pending(&self) -> usize {
        self.trees.len() + self.ended.len()
    }

    /// How many of them have ended.
    pub fn ended(&self) -> usize {
        self.ended.len()
    }

    pub fn trees(&self) -> impl Iterator<Item = &Tree<P>> {
        self.trees.values().chain(&self.ended)
    }
}
