//! What follows a failure: of a batch, another attempt; of the store, another call.

use std::{collections::BTreeMap, mem};

use super::summary::Summary;
use crate::acker::{History, backoff};
use crate::api::{Error, Failure, Result, Time};
use crate::engine::protocol::{NodeStart, Phase, Span};
use crate::engine::status::Warnings;
use crate::time::Step;

/// This many commits without a failure forgive the earlier ones, even if no input came.
const FORGIVING_COMMITS: u32 = 16;

#[derive(Default)]
pub struct Retry {
    /// How many attempts have been aborted.
    aborted: u64,
    /// The earliest batch that has failed in this attempt.
    pub failed: Option<(u64, Failure)>,
    /// Rounds up to this one commit singly, since a failure may lie among them.
    pub cautious_until: u64,
    history: History,
    /// The steps of the round that failed last. Its timers fire again only once the states are back there.
    failed_at: Vec<Option<Step>>,
    clean_commits: u32,
    /// By spout: the ranges of the batches that were aborted.
    replays: BTreeMap<usize, BTreeMap<u64, Vec<Span>>>,
    /// The store's failures in a row, and how many of them spent a retry.
    store_failures: (u32, u32),
    /// The end of a backoff.
    pub resumes_at: Time,
    warnings: Warnings,
}

impl Retry {
    pub fn attempt(&self) -> u64 {
        self.aborted + 1
    }

    pub fn fail(&mut self, txid: u64, failure: Failure) {
        if self.failed.as_ref().is_none_or(|(earlier, _)| txid < *earlier) {
            self.failed = Some((txid, failure));
        }
    }

    /// Ends the attempt, whose `uncommitted` rounds are to be replayed. Errs once the retries are spent.
    pub fn abort(
        &mut self,
        uncommitted: impl Iterator<Item = Summary>,
        (now, retries): (Time, u32),
    ) -> Result<()> {
        if let Some((_, failure)) = &self.failed {
            self.resumes_at = now + self.history.judge_call(failure.clone(), retries)?;
            self.warnings.warn(failure, "replaying the batch");
        }
        for summary in uncommitted {
            if self.failed.as_ref().is_some_and(|(txid, _)| *txid == summary.round.txid) {
                self.failed_at.clone_from(&summary.round.steps);
            }
            // A replay would keep a round of the drain from being one.
            let is_reading = summary.round.phase == Phase::Reading;
            for (node, spans) in summary.delta.spans.into_iter().filter(|_| is_reading) {
                self.replays.entry(node).or_default().insert(summary.round.txid, spans);
            }
        }
        (self.aborted, self.clean_commits) = (self.aborted + 1, 0);
        Ok(())
    }

    /// Adds the batches to replay to an attempt that starts at `txid`. Gives what ended the last one.
    pub fn start(&mut self, txid: u64, nodes: &mut [NodeStart]) -> Option<Failure> {
        for (node, start) in nodes.iter_mut().enumerate() {
            let replays = self.replays.entry(node).or_default();
            replays.append(&mut start.replays);
            start.replays.clone_from(replays);
        }
        let (failed, failure) = self.failed.take().unzip();
        self.cautious_until = self.cautious_until.max(txid).max(failed.unwrap_or(0));
        failure
    }

    pub fn committed(&mut self, summary: &Summary) {
        let txid = summary.round.txid;
        self.replays.values_mut().for_each(|replays| replays.retain(|&later, _| later > txid));
        self.clean_commits += 1;
        let until = |step: &Option<Step>| step.as_ref().map(|it| it.until.clone());
        let mut steps = summary.round.steps.iter().zip(&self.failed_at);
        let is_past = steps.all(|(now, then)| until(now) >= until(then));
        if is_past && (summary.all.advanced || summary.all.fired)
            || self.clean_commits >= FORGIVING_COMMITS
        {
            self.history = History::default();
        }
    }

    pub fn is_store_down(&self) -> bool {
        self.store_failures.0 > 0
    }

    /// Errs once the retries are spent.
    pub fn store_failed(&mut self, error: Error, (now, retries): (Time, u32)) -> Result<()> {
        let (failures, spent) = &mut self.store_failures;
        *failures = failures.saturating_add(1);
        *spent += u32::from(!error.is_unavailable());
        if error.is_permanent() || *spent > retries {
            return Err(error);
        }
        if *failures == 1 {
            tracing::warn!("{error}; the job is paused until the store answers again");
        }
        self.resumes_at = now + backoff(*failures);
        Ok(())
    }

    /// Returns whether it had been down.
    pub fn store_answered(&mut self) -> bool {
        let was_down = mem::take(&mut self.store_failures).0 > 0;
        if was_down {
            tracing::warn!("the store answers again, and the job goes on");
        }
        was_down
    }
}
