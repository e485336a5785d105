//! A sample of the figures each second, for rates, for the charts, and for the health check.

use std::{
    collections::VecDeque,
    time::{Duration, Instant, SystemTime},
};

use serde::Serialize;
use stormglass_core::{
    Time,
    metrics::{Counters, Histogram, Metrics, Monitor, Outline, Progress},
};

/// Rates are over this many samples, and the charts over that many.
const RATE_SAMPLES: usize = 4;
const CHART_SAMPLES: usize = 300;

pub(super) struct Watch {
    /// Oldest first, each with its time. It is never empty.
    samples: VecDeque<(Instant, Metrics)>,
    pub history: VecDeque<Point>,
    /// The time without a commit after which one is overdue. `None` where commits are not seen.
    commit_limit: Option<Duration>,
    stall_limit: Duration,
    last_commit: Instant,
    /// The last time at which the job made progress, or had nothing to do.
    last_well: Instant,
}

/// One second of the charts.
#[derive(Serialize)]
pub(super) struct Point {
    /// In milliseconds since the Unix epoch.
    at: i64,
    throughput: f64,
    p50: Option<f64>,
    p99: Option<f64>,
}

pub(super) fn seconds(histogram: &Histogram, share: f64) -> Option<f64> {
    histogram.quantile(share).map(|duration| duration.as_secs_f64())
}

impl Watch {
    pub fn new(outline: &Outline, stall_limit: Duration, metrics: Metrics) -> Self {
        let now = Instant::now();
        Self {
            samples: [(now, metrics)].into(),
            history: VecDeque::new(),
            commit_limit: (outline.process == 0).then(|| outline.interval * 2),
            stall_limit,
            last_commit: now,
            last_well: now,
        }
    }

    /// The oldest and the newest sample, and the seconds between them.
    pub fn span(&self) -> (&Metrics, &Metrics, f64) {
        let ((began, old), (ended, new)) = (&self.samples[0], self.newest());
        (old, new, (*ended - *began).as_secs_f64().max(f64::MIN_POSITIVE))
    }

    fn newest(&self) -> &(Instant, Metrics) {
        &self.samples[self.samples.len() - 1]
    }

    pub fn is_healthy(&self) -> bool {
        self.newest().0 - self.last_well < self.stall_limit
    }

    pub fn sample(&mut self, now: Instant, new: Metrics) {
        let (before, old) = self.newest();
        let (mut emitted, mut complete) = (0, Histogram::default());
        for (new, old) in new.nodes.iter().zip(&old.nodes).filter(|(node, _)| node.is_spout) {
            emitted += new.total.counters.emitted.saturating_sub(old.total.counters.emitted);
            complete += &new.total.complete.since(&old.total.complete);
        }
        let (at, throughput) = (
            Time::from(SystemTime::now()).as_millis(),
            emitted as f64 / (now - *before).as_secs_f64(),
        );
        let (committed, progressed) =
            (new.commits.txid != old.commits.txid, has_progressed(old, &new));
        self.history.drain(..(self.history.len() + 1).saturating_sub(CHART_SAMPLES));
        self.history.push_back(Point {
            at,
            throughput,
            p50: seconds(&complete, 0.5),
            p99: seconds(&complete, 0.99),
        });

        if committed {
            self.last_commit = now;
        }
        let is_overdue = self.commit_limit.is_some_and(|limit| now - self.last_commit > limit);
        let has_backlog = |progress: Progress| progress.left > 0 && !progress.endless;
        let has_work = is_overdue
            || new.nodes.iter().any(|node| {
                let (total, recent) =
                    (&node.total, at - 2 * Monitor::LONGEST_BACKOFF.as_millis() as i64);
                // A spout that cannot reach its source has nothing pending, but fails again and again.
                let is_retrying = total
                    .failures
                    .iter()
                    .any(|f| f.failure.error().is_unavailable() && f.at.as_millis() > recent);
                node.queued > 0
                    || total.pending > 0
                    || total.progress.is_some_and(has_backlog)
                    || is_retrying
            });
        if progressed || !has_work {
            self.last_well = now;
        }
        self.samples.drain(..self.samples.len().saturating_sub(RATE_SAMPLES));
        self.samples.push_back((now, new));
    }
}

/// Work that a failure will undo is no progress.
fn has_progressed(old: &Metrics, new: &Metrics) -> bool {
    let sums = |metrics: &Metrics| {
        let mut sum = Counters::default();
        metrics.nodes.iter().for_each(|node| sum += node.total.counters);
        sum
    };
    let (before, after) = (sums(old), sums(new));
    let is_undone = after.replayed > before.replayed || new.commits.aborts > old.commits.aborts;
    let worked =
        after.executed.saturating_sub(before.executed) > after.failed.saturating_sub(before.failed);
    after.acked > before.acked || worked && !is_undone
}
