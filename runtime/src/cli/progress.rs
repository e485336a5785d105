//! The progress display on a terminal: a bar for finite input, counters for endless input, and a
//! summary at the end.

use std::{
    io::IsTerminal,
    sync::{
        Arc, OnceLock,
        mpsc::{self, RecvTimeoutError, Sender},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use stormglass_core::internal::{api::SUSPEND, status::Status};

use crate::{
    Result,
    metrics::{Counters, Metrics},
    run::Ended,
};

const REFRESH: Duration = Duration::from_millis(200);
/// How far back the rate looks, in refreshes.
const RATE_SPAN: usize = 15;
/// The summary counts no more keys with timers than this.
const COUNTED_TIMERS: usize = 100_000;
const BAR: &str = "{bar:24} {percent:>3}%  {eta} left  {wide_msg}";
const COUNTERS: &str = "{spinner} {elapsed}  {wide_msg}";

pub(super) static PROGRESS: OnceLock<ProgressBar> = OnceLock::new();

/// Dropping it takes the display away, and prints the summary.
pub(super) struct Display {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Display {
    pub fn start(status: &Arc<Status>, quiet: bool) -> Option<Self> {
        if quiet || !std::io::stderr().is_terminal() {
            return None;
        }
        let ((stop, stopped), status) = (mpsc::channel(), status.clone());
        let thread = thread::Builder::new().spawn(move || {
            let bar = PROGRESS
                .get_or_init(|| ProgressBar::with_draw_target(None, super::margin::stderr()));
            SUSPEND.get_or_init(|| |write| PROGRESS.wait().suspend(write));
            let (began, mut recent) = (Instant::now(), vec![(Instant::now(), 0)]);
            while stopped.recv_timeout(REFRESH) == Err(RecvTimeoutError::Timeout) {
                let metrics = status.metrics();
                let (read, all) = totals(&metrics);
                let rate = (read - recent[0].1) as f64 / recent[0].0.elapsed().as_secs_f64();
                recent.drain(..recent.len().saturating_sub(RATE_SPAN));
                recent.push((Instant::now(), read));
                show(
                    bar,
                    &metrics,
                    format!(
                        "{} read, {}/s{}",
                        HumanCount(read),
                        HumanCount(rate as u64),
                        troubles(all)
                    ),
                );
            }
            bar.finish_and_clear();
            bar.set_draw_target(ProgressDrawTarget::hidden());
            if let Some(Ok(interrupted)) = status.outcome() {
                let (read, all) = totals(&status.metrics());
                let (seconds, word) =
                    (began.elapsed().as_secs_f64(), if interrupted { "stopped" } else { "done" });
                let rate = HumanCount((read as f64 / seconds) as u64);
                eprintln!(
                    "{word}: {} read in {seconds:.1} s, {rate}/s{}",
                    HumanCount(read),
                    troubles(all)
                );
            }
        });
        Some(Self { stop, thread: Some(thread.ok()?) })
    }

    /// Prints the summary, and what is left open.
    pub fn end(self, Ended { views, status, .. }: &Ended) -> Result<()> {
        drop(self);
        for (index, node) in views.plan.nodes.iter().enumerate().filter(|(_, it)| it.has_timers()) {
            let counters = status.counters(node.spec.name).unwrap_or_default();
            // An expiry is stored as a timer is.
            let stored = match status.job.has_store && node.spec.expire.is_none() {
                true => views.ledger.lock().count_timers(index, COUNTED_TIMERS)?,
                false => 0,
            };
            let count = stored as u64 + counters.timers_left;
            let what = if node.spec.window.is_some() { "open windows" } else { "timers" };
            let more = if stored == COUNTED_TIMERS { " or more" } else { "" };
            let closes = node.spec.window.is_some() || views.plan.has_event_time(index);
            let hint = if closes && status.job.durable && !status.job.finishes {
                "; --finish closes them"
            } else {
                ""
            };
            if count > 0 {
                eprintln!(
                    "keys of `{}` with {what}: {}{more}{hint}",
                    node.spec.name,
                    HumanCount(count)
                );
            }
            if counters.waiting > 0 {
                eprintln!(
                    "tuples that wait for their turn in `{}`: {}{hint}",
                    node.spec.name,
                    HumanCount(counters.waiting)
                );
            }
        }
        Ok(())
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        drop(self.thread.take().map(JoinHandle::join));
    }
}

/// The tuples that spouts have emitted, and the sum of all counters.
fn totals(metrics: &Metrics) -> (u64, Counters) {
    let (mut read, mut all) = (0, Counters::default());
    for node in &metrics.nodes {
        read += if node.is_spout { node.total.counters.emitted } else { 0 };
        all += node.total.counters;
    }
    (read, all)
}

fn troubles(all: Counters) -> String {
    let counts = [
        (all.failed, "failed"),
        (all.dead_letters, "given up"),
        (all.bad, "bad"),
        (all.late, "late"),
        (all.stray, "stray"),
    ];
    counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!(", {} {what}", HumanCount(*count)))
        .collect()
}

fn show(bar: &ProgressBar, metrics: &Metrics, message: String) {
    let finite = metrics.progress().filter(|progress| !progress.endless);
    bar.update(|state| {
        finite.inspect(|progress| state.set_len(progress.done + progress.left));
        state.set_pos(finite.map_or(0, |progress| progress.done));
    });
    if let Ok(style) = ProgressStyle::with_template(if finite.is_some() { BAR } else { COUNTERS }) {
        bar.set_style(style);
    }
    let waiting = metrics.commits.store_error.as_ref().map_or("", |_| "waiting for the store; ");
    bar.set_message(format!("{waiting}{message}"));
}
