//! The life of a round: its barrier, its commit, and its abort.
//!
//! A round that ends early only because it is full is *deferred*: it moves the watermarks, and then
//! commits as part of a later one. So a window that opens and closes in between is never stored.
//! This needs an atomic store: a torn commit is replayed as one batch, which must be the same one.

use std::{mem, sync::Arc, time::Duration};

use super::{Coordinator, Outbox, Stage, drain::Drain, summary::Summary};
use crate::{
    Cause, Error, Failure, Result, Semantics, Time,
    acker::History,
    engine::{
        coordinator::clock::Clock,
        message::{Committed, Item, Message, Notice, Round, Start, ToTask},
    },
};

/// This many commits without a failure forgive the earlier ones, even if no input came.
const FORGIVING_COMMITS: u32 = 16;
/// With this much output waiting, no further round is deferred.
const DEFERRED_BYTES: usize = 4 << 20;

impl Coordinator {
    /// Builds all tasks anew, from what is committed.
    pub(super) fn start_attempt(&mut self, now: Time, outbox: &mut Outbox) -> Result<()> {
        let (txid, mut nodes) = self.ledger.lock().start()?;
        for (node, start) in nodes.iter_mut().enumerate() {
            let replays = self.replays.entry(node).or_default();
            replays.append(&mut start.replays);
            start.replays.clone_from(replays);
        }
        self.clock = Some(Clock::new(&self.job.plan, &nodes));
        (self.next_txid, self.drain, self.paused) = (txid, Drain::default(), false);
        (self.next_commit, self.hurried) = (now + self.job.interval, self.stopping);
        let (attempt, stopping) = (self.attempt, self.stopping);
        let (failed, failure) = self.failed.take().unzip();
        self.cautious_until = failed.into_iter().fold(self.cautious_until.max(txid), u64::max);
        let start = Arc::new(Start { attempt, txid, stopping, failure, nodes });
        self.tell_workers(outbox, || Message::Start(start.clone()));
        Ok(())
    }

    /// Sends the next barrier if it is due. Returns whether sources must wait for room.
    pub(super) fn start_round(&mut self, now: Time, outbox: &mut Outbox) -> bool {
        let (stage, Some(clock)) = (self.drain.stage, &self.clock) else { return true };
        let room = if stage == Stage::Reading { self.job.rounds_in_flight } else { 1 };
        if !self.hurried && now < self.next_commit || stage == Stage::Publishing {
            return false;
        }
        if self.rounds.len() >= room || self.failed.is_some() {
            return stage == Stage::Reading;
        }
        let exactly_once = self.job.plan.semantics == Semantics::ExactlyOnce;
        let (closing, commits) = (stage == Stage::Closing, !self.may_defer(now));
        let round = Arc::new(Round {
            txid: self.next_txid,
            clock: now,
            since: self.last_clock.replace(now).unwrap_or(now),
            commits,
            flush: mem::take(&mut self.wants_flush) || exactly_once || stage != Stage::Reading,
            ticking: stage == Stage::Reading || !self.drain.quiet,
            draining: stage != Stage::Reading,
            closing,
            last: stage == Stage::Last,
            watermarks: clock.watermarks(closing),
        });
        let barrier = || ToTask::Item { inlet: 0, item: Item::Barrier(round.clone()) };
        self.tell_sources(outbox, barrier);
        if self.rounds.is_empty() {
            self.waiting_since = now;
        }
        self.rounds.push_back(Summary::new(round, &self.job));
        if commits {
            self.defers_until = self.next_txid + self.job.rounds_per_commit as u64 - 1;
            (self.next_commit, self.wants_commit) = (now + self.job.interval, false);
        }
        (self.next_txid, self.hurried) = (self.next_txid + 1, false);
        false
    }

    fn may_defer(&self, now: Time) -> bool {
        let output = self.deferred.iter().flat_map(|summary| &summary.delta.prepared);
        (self.cautious_until + 1..=self.defers_until).contains(&self.next_txid)
            && now < self.next_commit
            && !(self.wants_commit || self.stopping)
            && self.drain.stage == Stage::Reading
            && output.map(|prepared| prepared.json.len()).sum::<usize>() < DEFERRED_BYTES
            && self.ledger.lock().is_atomic()
    }

    /// Takes in the rounds that have ended and need no write.
    pub(super) fn defer(&mut self, now: Time) {
        while let Some(mut summary) =
            self.rounds.pop_front_if(|s| s.missing == 0 && !s.round.commits)
        {
            self.clock.iter_mut().for_each(|clock| clock.advance(&mut summary));
            self.deferred.push(summary);
            self.waiting_since = now;
        }
    }

    /// Commits the oldest round, if every task has passed its barrier.
    pub(super) fn commit(&mut self, now: Time, outbox: &mut Outbox) -> Result<bool> {
        let Some(summary) = self.rounds.front_mut().filter(|s| s.missing == 0) else {
            return Ok(false);
        };
        let mut ledger = self.ledger.lock();
        let commit = match &mut self.committing {
            Some(commit) => commit,
            None => {
                self.clock.iter_mut().for_each(|clock| clock.advance(summary));
                self.deferred.drain(..).rev().for_each(|earlier| summary.include(earlier));
                self.committing.insert(ledger.begin(mem::take(&mut summary.delta))?)
            }
        };
        let began = self.status.elapsed();
        ledger.write(commit)?;
        drop(ledger);
        let mut shown = self.status.committing();
        shown.commits.duration.record(self.status.elapsed().saturating_sub(began), 1);
        (shown.commits.txid, shown.commits.at) = (summary.round.txid, Some(now));
        shown.watermark_lags = self.clock.iter().flat_map(|clock| clock.lags(now)).collect();
        drop(shown);
        if let Some((commit, summary)) = self.committing.take().zip(self.rounds.pop_front()) {
            for prepared in commit.prepared {
                let tasks = &self.job.layout.stages[prepared.key.node].tasks;
                let to = tasks.start + prepared.key.index as u32;
                self.tell(to, ToTask::Notice(Notice::Publish(prepared)), outbox);
            }
            self.committed(summary, now, outbox);
        }
        Ok(true)
    }

    fn committed(&mut self, mut summary: Summary, now: Time, outbox: &mut Outbox) {
        let txid = summary.round.txid;
        summary.holders.sort_unstable();
        let committed = Arc::new(Committed { txid, holders: mem::take(&mut summary.holders) });
        self.tell_workers(outbox, || Message::Committed(committed.clone()));
        self.replays.values_mut().for_each(|replays| replays.retain(|&later, _| later > txid));
        self.wants_flush |= summary.wants_flush;
        self.waiting_since = now;
        self.clean_commits += 1;
        if summary.advanced || summary.fired || self.clean_commits >= FORGIVING_COMMITS {
            self.aborts = History::default();
        }
        let closes = !self.stopping && self.job.plan.nodes.iter().any(|node| node.has_timers());
        self.drain.advance(&summary, closes);
        if self.drain.stage != Stage::Reading {
            self.next_commit = now + self.drain.rest.min(self.job.interval);
        } else if self.stopping {
            self.next_commit = self.next_commit.min(now + Duration::from_millis(10));
        }
    }

    /// Exactly once with a `timeout`: fails the oldest batch if it takes too long.
    pub(super) fn watch(&mut self, now: Time) -> Time {
        let exactly_once = self.job.plan.semantics == Semantics::ExactlyOnce;
        let timeout = self.job.plan.settings.timeout.filter(|_| exactly_once);
        let Some((timeout, oldest)) = timeout.zip(self.rounds.front().filter(|s| s.missing > 0))
        else {
            return Time::MAX;
        };
        if now < self.waiting_since + timeout {
            return self.waiting_since + timeout;
        }
        let nodes = &self.job.plan.nodes;
        let is_late =
            |&node: &usize| oldest.passed[node] < self.job.layout.stages[node].tasks.len();
        let is_first = |&node: &usize| self.job.plan.inputs(node).all(|edge| !is_late(&edge.from));
        let culprit = (0..nodes.len()).filter(is_late).find(is_first).unwrap_or(0);
        let timeout = humantime::format_duration(timeout);
        let error = Error::new(format_args!("it did not finish a batch within {timeout}"));
        let failure = Failure::new(nodes[culprit].spec.name, Cause::Timeout, error);
        if self.failed.is_none() {
            self.status.fail(self.job.layout.stages[culprit].tasks.start, &failure, now);
        }
        self.fail(oldest.round.txid, failure);
        Time::MAX
    }

    pub(super) fn fail(&mut self, txid: u64, failure: Failure) {
        if self.failed.as_ref().is_none_or(|(earlier, _)| txid < *earlier) {
            self.failed = Some((txid, failure));
        }
    }

    /// Ends the attempt, once the batches before the failed one have committed.
    pub(super) fn abort(&mut self, now: Time, outbox: &mut Outbox) -> Result<()> {
        let Some((txid, failure)) = self.failed.clone().filter(|_| self.clock.is_some()) else {
            return Ok(());
        };
        if self.committing.is_some() || self.rounds.front().is_some_and(|s| s.round.txid < txid) {
            return Ok(());
        }
        let wait = self.aborts.judge_call(failure.clone(), self.job.retries)?;
        self.warnings.warn(&failure, "replaying the batch");
        self.tell_sources(outbox, || ToTask::Pause(true));
        for summary in self.deferred.drain(..).chain(self.rounds.drain(..)) {
            for (node, spans) in summary.delta.spans {
                self.replays.entry(node).or_default().insert(summary.round.txid, spans);
            }
        }
        self.status.committing().commits.aborts += 1;
        self.loads.clear();
        (self.attempt, self.clean_commits) = (self.attempt + 1, 0);
        (self.clock, self.resumes_at) = (None, now + wait);
        Ok(())
    }
}
