//! A task's figures, where other threads can read them. The task writes once for each step that did
//! something, and nothing in the engine depends on them.

use std::{
    mem,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use crate::api::{
    BadInputs, Counters, Custom, Disorder, Histogram, Progress, RecentFailure, TaskMetrics,
    remember,
};

/// The time since some start. A simulation's stands still.
pub type Stopwatch = fn() -> Duration;

/// A reader counts a state that has lasted this long, without waiting for its end.
const LONG: Duration = Duration::from_millis(20);

/// What a task gathers between two writes to its meter.
#[derive(Default)]
pub struct Tally {
    pub complete: Histogram,
    pub failures: Vec<RecentFailure>,
    pub custom: Custom,
    pub bad_inputs: BadInputs,
    pub disorder: Disorder,
    pub progress: Option<Progress>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Activity {
    Idle,
    Busy,
    Blocked,
}

#[derive(Default)]
pub struct Meter {
    figures: Mutex<(TaskMetrics, Custom)>,
    /// Since when, in microseconds, and in the low two bits the [`Activity`].
    activity: AtomicU64,
}

/// One write to a meter.
pub struct Entry<'a> {
    pub counters: &'a mut Counters,
    pub tally: &'a mut Tally,
    pub pending: usize,
    /// The time of the step, and then what was spent busy or blocked before it.
    pub times: [Duration; 3],
}

impl Meter {
    fn lock(&self) -> MutexGuard<'_, (TaskMetrics, Custom)> {
        self.figures.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin(&self, activity: Activity, now: Duration) {
        self.activity.store((now.as_micros() as u64) << 2 | activity as u64, Relaxed);
    }

    /// `outputs` gives, for each, the tuples sent since the last write and those unfinished.
    pub fn write(&self, entry: Entry<'_>, outputs: impl Iterator<Item = (u64, u64)>) {
        let Entry { counters, tally, pending, times: [step, busy, blocked] } = entry;
        let (figures, custom) = &mut *self.lock();
        self.begin(Activity::Idle, Duration::ZERO);
        figures.execute.record(step, counters.executed);
        figures.counters += mem::take(counters);
        figures.busy += step + busy;
        figures.blocked += blocked;
        figures.pending = pending as u64;
        figures.progress = tally.progress.take().or(figures.progress);
        if tally.complete.count() > 0 {
            figures.complete += &mem::take(&mut tally.complete);
        }
        tally.failures.drain(..).for_each(|recent| remember(&mut figures.failures, recent));
        tally.custom.move_to(custom);
        figures.bad_inputs.add(&mem::take(&mut tally.bad_inputs));
        figures.disorder.add(tally.disorder);
        for (port, (sent, unfinished)) in outputs.enumerate() {
            figures.outputs.resize(figures.outputs.len().max(port + 1), (0, 0));
            figures.outputs[port] = (figures.outputs[port].0 + sent, unfinished);
        }
    }

    /// Counts a failure that the task itself has not seen.
    pub fn fail(&self, recent: RecentFailure) {
        let (figures, _) = &mut *self.lock();
        figures.counters.fail(recent.failure.cause(), 1);
        remember(&mut figures.failures, recent);
    }

    pub fn read(&self, now: Duration) -> TaskMetrics {
        let (figures, custom) = &*self.lock();
        let (mut figures, activity) = (figures.clone(), self.activity.load(Relaxed));
        custom.copy_to(&mut figures);
        let lasted = now.saturating_sub(Duration::from_micros(activity >> 2));
        match activity & 3 {
            _ if lasted < LONG => {}
            kind if kind == Activity::Busy as u64 => figures.busy += lasted,
            kind if kind == Activity::Blocked as u64 => figures.blocked += lasted,
            _ => {}
        }
        figures
    }

    /// Takes the figures of a task in another process.
    pub fn replace(&self, figures: TaskMetrics) {
        self.lock().0 = figures;
    }
}
