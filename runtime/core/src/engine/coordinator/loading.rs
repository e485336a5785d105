//! `#[first]`: the other spouts wait until these have had no more to read, and all that is committed.

use crate::engine::protocol::{Job, Report};

/// What the first spouts said of a round.
#[derive(Default)]
pub struct Loaded {
    has_more: bool,
    oldest_root: Option<u64>,
}

impl Loaded {
    pub fn add(&mut self, report: &Report) {
        self.has_more |= !report.times.busy.is_empty() || report.wants_flush;
        self.oldest_root = self.oldest_root.into_iter().chain(report.times.oldest_root).min();
    }
}

/// It lasts until they have.
#[derive(Default)]
pub struct Loading {
    /// The round after which they had no more.
    caught_up: Option<u64>,
}

impl Loading {
    pub fn of(job: &Job) -> Option<Self> {
        job.plan.nodes.iter().any(|node| node.spec.first).then(Self::default)
    }

    pub fn ends_with(&mut self, txid: u64, round: &Loaded) -> bool {
        self.caught_up = self.caught_up.or((!round.has_more).then_some(txid));
        self.caught_up.is_some_and(|last| round.oldest_root.is_none_or(|oldest| oldest > last))
    }
}
