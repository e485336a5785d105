//! What a node has done.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// What a node has done in this run, up to the last commit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counters {
    /// Tuples that it emitted, replays included.
    pub emitted: u64,
    /// Tuples that it took. A state with an aggregate takes them combined, and so counts fewer.
    pub executed: u64,
    /// For a spout, the roots that were acked. A range of a partition is one root.
    pub acked: u64,
    /// Tuples that failed at this node, and for a spout those that timed out.
    pub failed: u64,
    /// For a spout, the roots that it replayed.
    pub replayed: u64,
    /// For a spout, the tuples that ran out of retries.
    pub dead_letters: u64,
}

impl AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        self.emitted += other.emitted;
        self.executed += other.executed;
        self.acked += other.acked;
        self.failed += other.failed;
        self.replayed += other.replayed;
        self.dead_letters += other.dead_letters;
    }
}
