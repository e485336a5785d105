//! The rounds of one attempt, from their barriers to the store.

use std::{collections::VecDeque, mem};

use super::summary::Summary;
use crate::api::{Cause, Error, Failure, Result, Semantics, Time};
use crate::engine::ledger::{Commit, Ledger};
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
    /// The commit that the store has yet to take whole.
    pub writing: Option<Commit>,
    /// Since when the oldest round has been the oldest, with no earlier batch published.
    pub waiting_since: Time,
}

impl Commits {
    pub fn can_defer_more(&self) -> bool {
        let output = self.deferred.iter().flat_map(|summary| &summary.delta.prepared);
        output.map(|prepared| prepared.json.len()).sum::<usize>() < DEFERRED_BYTES
    }

    /// Takes in the rounds that have ended and need no write.
    pub fn defer(&mut self, now: Time, watermarks: &mut Watermarks) {
        let is_deferred = |it: &mut Summary| it.missing == 0 && it.round.ending == Ending::Defer;
        while let Some(summary) = self.in_flight.pop_front_if(is_deferred) {
            watermarks.advance(summary.round.txid, summary.round.clock, &summary.times);
            self.deferred.push(summary);
            self.waiting_since = now;
        }
    }

    /// Writes the oldest round, if every task has passed its barrier. Gives it, and the sinks' batches.
    pub fn commit(
        &mut self,
        ledger: &mut Ledger,
        watermarks: &mut Watermarks,
    ) -> Result<Option<(Summary, Vec<Prepared>)>> {
        let Some(summary) = self.in_flight.front_mut().filter(|it| it.missing == 0) else {
            return Ok(None);
        };
        if self.writing.is_none() {
            let (txid, clock) = (summary.round.txid, summary.round.clock);
            summary.delta.newest = watermarks.advance(txid, clock, &summary.times);
            self.deferred.drain(..).rev().for_each(|earlier| summary.include(earlier));
            self.writing = Some(ledger.begin(mem::take(&mut summary.delta))?);
        }
        self.writing.iter_mut().try_for_each(|commit| ledger.write(commit))?;
        Ok(self.in_flight.pop_front().zip(self.writing.take().map(|commit| commit.prepared)))
    }

    /// Exactly once with a `timeout`: when the oldest round fails, if it has not ended.
    pub fn deadline(&self, job: &Job) -> Option<Time> {
        let timeout = job.plan.settings.timeout?;
        let is_running = self.in_flight.front()?.missing > 0;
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
