//! When the next barrier goes out, and what it says.
//!
//! A round that ends early only because it is full is *deferred*: it moves the watermarks, and then
//! commits as part of a later one. So a window that opens and closes in between is never stored.
//!
//! The end of a run is rounds too: they flush until all is calm, close the windows, and commit a
//! last time. Where they can, they are deferred too.

use std::{mem, time::Duration};

use super::summary::Summary;
use crate::api::{Semantics, Time};
use crate::engine::protocol::{Ending, Job, Phase, Round};
use crate::time::Watermarks;

const FIRST_REST: Duration = Duration::from_micros(500);
const LONGEST_REST: Duration = Duration::from_secs(1);
/// While a run stops, how soon after a commit it looks whether the sources have ended.
const STOPPING_INTERVAL: Duration = Duration::from_millis(10);

/// It lasts for one attempt.
pub struct Schedule {
    pub phase: Phase,
    pub watermarks: Watermarks,
    pub next_txid: u64,
    pub next_commit: Time,
    /// Whether the scribe is at work. Only a task that asks then gets a commit.
    pub is_writing: bool,
    /// What a task has asked for, since the last barrier.
    asked: Option<Ending>,
    wants_flush: bool,
    /// The last round that may be deferred.
    defers_until: u64,
    last_clock: Option<Time>,
    /// Whether the last round left nothing pending, so that ticks can release nothing.
    quiet: bool,
    fed_back: (u64, u64),
    /// In a drain, the wait before the next round. It grows while the phase stays.
    rest: Duration,
}

impl Schedule {
    pub fn new(
        next_txid: u64,
        next_commit: Time,
        watermarks: Watermarks,
        last_clock: Option<Time>,
    ) -> Self {
        Self {
            phase: Phase::Reading,
            watermarks,
            next_txid,
            next_commit,
            is_writing: false,
            asked: None,
            wants_flush: false,
            defers_until: 0,
            last_clock,
            quiet: false,
            fed_back: (0, 0),
            rest: Duration::ZERO,
        }
    }

    pub fn last_clock(&self) -> Option<Time> {
        self.last_clock
    }

    pub fn hurry(&mut self, ending: Ending) {
        self.asked = self.asked.max(Some(ending));
    }

    fn is_time(&self, now: Time) -> bool {
        now >= self.next_commit && !self.is_writing
    }

    pub fn is_due(&self, now: Time) -> bool {
        self.phase != Phase::Publishing && (self.asked.is_some() || self.is_time(now))
    }

    /// Makes the next barrier. `may_defer` is whether nothing else speaks against deferring it. While the
    /// first spouts are read, bolts are to keep none of their tuples, and they wait for no other.
    pub fn next(&mut self, now: Time, job: &Job, may_defer: bool, is_loading: bool) -> Round {
        let (txid, phase) = (self.next_txid, self.phase);
        let defers = may_defer && txid <= self.defers_until && !self.is_time(now);
        let defers_drain =
            may_defer && txid <= self.defers_until && job.defers_drain() && phase != Phase::Last;
        let ending = match self.asked.take() {
            None | Some(Ending::Defer) if phase != Phase::Reading && defers_drain => Ending::Defer,
            _ if phase != Phase::Reading => Ending::Flush,
            Some(Ending::Defer) if defers => Ending::Defer,
            _ if is_loading => Ending::Flush,
            asked if mem::take(&mut self.wants_flush) || asked == Some(Ending::Flush) => {
                Ending::Flush
            }
            _ => Ending::Commit,
        };
        if ending != Ending::Defer {
            self.defers_until = txid + job.rounds_per_commit as u64 - 1;
            self.next_commit = now + job.interval;
        }
        self.next_txid += 1;
        let (steps, waiting) = self.watermarks.next(phase, now);
        Round {
            txid,
            clock: now,
            since: self.last_clock.replace(now).unwrap_or(now),
            phase,
            ending,
            ticks: phase == Phase::Reading || !self.quiet,
            watermark: self.watermarks.least(&steps),
            steps,
            waiting: if is_loading { Default::default() } else { waiting },
        }
    }

    /// After a long write, changes gather for as long again, or the same keys would be written without end.
    /// At least once, acks wait for the commit.
    pub fn rest_after(&mut self, now: Time, write: Duration, job: &Job) {
        if job.plan.semantics != Semantics::AtLeastOnce {
            self.next_commit = self.next_commit.max(now + write);
        }
    }

    /// Takes in a round that has committed, or that is deferred and after the input. A run that is `stopping` leaves its windows open.
    pub fn ended(&mut self, summary: &Summary, now: Time, job: &Job, stopping: bool) {
        let (round, all) = (&summary.round, &summary.all);
        self.wants_flush |= all.wants_flush;
        self.quiet = !all.unfinished && all.pending == 0;
        // The counts are taken at different moments, so they must also equal the round before's.
        let before = mem::replace(&mut self.fed_back, all.fed_back);
        let cycles_rest = before == all.fed_back && before.0 == before.1;
        let calm = self.quiet && cycles_rest && !round.ticks && !all.advanced;
        let closes = !stopping && job.plan.nodes.iter().any(|node| node.has_timers());
        let abandons = !job.durable && job.plan.nodes.iter().any(|node| node.is_ordered());
        let closed = !all.fired && self.watermarks.is_through(round.phase, now);
        let phase = match self.phase {
            Phase::Reading if !all.unfinished => Phase::Flushing,
            Phase::Flushing if calm && closes && job.finishes => Phase::Closing,
            Phase::Flushing if calm && closes => Phase::Pausing,
            Phase::Flushing if calm && abandons => Phase::Abandoning,
            Phase::Flushing if calm => Phase::Last,
            Phase::Pausing | Phase::Abandoning | Phase::Closing if calm && closed => Phase::Last,
            Phase::Last => Phase::Publishing,
            phase => phase,
        };
        let has_steps_left = calm && !self.watermarks.is_through(phase, now);
        let moved = mem::replace(&mut self.phase, phase) != phase || all.fired || has_steps_left;
        self.rest =
            if moved { Duration::ZERO } else { LONGEST_REST.min(self.rest * 2 + FIRST_REST) };
        if phase != Phase::Reading {
            self.next_commit = now + self.rest.min(job.interval);
        } else if stopping {
            self.next_commit = self.next_commit.min(now + STOPPING_INTERVAL);
        }
    }
}
