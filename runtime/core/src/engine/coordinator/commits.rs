//! The rounds of one attempt, from their barriers to the store.

use std::{
    collections::{BTreeMap, VecDeque},
    mem,
};

use super::{schedule::Schedule, summary::Summary};
use crate::api::{Cause, Error, Failure, PartitionTime, Result, Semantics, Time};
use crate::engine::ledger::Ledger;
use crate::engine::protocol::{Ending, Job, Prepared};
use crate::time::Watermarks;

/// With this much output waiting, no further round is deferred.
const DEFERRED_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Commits {
    /// Oldest first.
    pub in_flight: VecDeque<Summary>,
    /// The rounds before those, which have ended and commit with a later one.
    pub deferred: Vec<Summary>,
    /// The round before all of those, which the store has yet to take whole.
    pub writing: Option<Writing>,
    /// Since when the oldest round has been the oldest, with no earlier batch published.
    pub waiting_since: Time,
}

/// A round that is being committed, with what follows from that.
pub struct Writing {
    pub summary: Summary,
    pub batches: Vec<Prepared>,
    /// By node, as the round has left them.
    pub watermarks: BTreeMap<usize, Time>,
    pub partitions: BTreeMap<usize, Vec<PartitionTime>>,
}

impl Commits {
    /// The rounds that have neither committed nor been deferred.
    pub fn open(&self) -> usize {
        self.in_flight.len() + usize::from(self.writing.is_some())
    }

    pub fn can_defer_more(&self) -> bool {
        let output = self.deferred.iter().flat_map(|summary| &summary.delta.prepared);
        output.map(|prepared| prepared.json.len()).sum::<usize>() < DEFERRED_BYTES
    }

    /// Takes in the rounds that have ended and need no write.
    pub fn defer(&mut self, now: Time, schedule: &mut Schedule, job: &Job) {
        let is_deferred = |it: &mut Summary| it.missing == 0 && it.round.ending == Ending::Defer;
        while let Some(summary) = self.in_flight.pop_front_if(is_deferred) {
            schedule.watermarks.advance(summary.round.txid, summary.round.clock, &summary.times);
            if job.defers_drain() && !summary.all.unfinished {
                schedule.ended(&summary, now, job, false);
            }
            self.deferred.push(summary);
            self.waiting_since = now;
        }
    }

    /// Plans the commit of the oldest round, if every task has passed its barrier.
    pub fn begin(&mut self, ledger: &mut Ledger, watermarks: &mut Watermarks) -> Result<()> {
        let Some(mut summary) = self.in_flight.pop_front_if(|it| it.missing == 0) else {
            return Ok(());
        };
        summary.delta.newest =
            watermarks.advance(summary.round.txid, summary.round.clock, &summary.times);
        self.deferred.drain(..).rev().for_each(|earlier| summary.include(earlier));
        let batches = summary.delta.prepared.clone();
        ledger.begin(mem::take(&mut summary.delta)).map_err(Error::permanent)?;
        let (partitions, watermarks) =
            (watermarks.of_partitions().collect(), watermarks.of_states().collect());
        self.writing = Some(Writing { summary, batches, watermarks, partitions });
        Ok(())
    }

    /// Exactly once with a `timeout`: when the oldest round fails, if it has not ended.
    pub fn deadline(&self, job: &Job) -> Option<Time> {
        let timeout = job.plan.settings.timeout?;
        let is_running = self.in_flight.front()?.missing > 0 && self.writing.is_none();
        (is_running && job.plan.semantics == Semantics::ExactlyOnce)
            .then(|| self.waiting_since + timeout)
    }

    /// The oldest round, the first node that keeps it waiting, and its failure.
    pub fn timed_out(&self, job: &Job) -> (u64, usize, Failure) {
        let (oldest, nodes) = (&self.in_flight[0], &job.plan.nodes);
        let is_late = |&node: &usize| oldest.passed[node] < job.layout.stages[node].tasks.len();
        let is_first = |&node: &usize| job.plan.inputs(node).all(|edge| !is_late(&edge.from));
        let culprit = (0..nodes.len()).filter(is_late).find(is_first).unwrap_or(0);
        let timeout = humantime::format_duration(job.timeout);
        let error = Error::new(format_args!("it did not finish a batch within {timeout}"));
        (oldest.round.txid, culprit, Failure::new(nodes[culprit].spec.name, Cause::Timeout, error))
    }
}
