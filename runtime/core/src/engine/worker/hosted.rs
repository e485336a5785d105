//! A task's place on its worker. It outlasts attempts, and keeps the task's meter.

use std::{
    any::Any,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Wake, Waker},
    time::Duration,
};

use tracing::Span;

use crate::api::{Cause, Failure, Result, Semantics, Time, guard};
use crate::engine::operators::cutter::Cutter;
use crate::engine::protocol::{Mail, Start, TaskId, ToCoordinator, ToTask};
use crate::engine::status::{Activity, Entry, Status};
use crate::engine::task::{Building, Context, Recipe, Runner};

/// The target of the span that names the task in each line of the log.
pub const SPAN_TARGET: &str = "stormglass::task";

/// A bolt that takes longer for a tuple gains nothing by being called, and gets batches.
const QUICK: Duration = Duration::from_micros(2);

/// Makes the driver step a unit. It may be called from any thread.
pub type Nudge = Arc<dyn Fn() + Send + Sync>;

pub struct Hosted {
    pub id: TaskId,
    /// As `Job::follower`.
    pub follower: Option<(usize, TaskId)>,
    is_quick: bool,
    /// `None` before the start, and after an error that stops the run.
    runner: Option<Runner>,
    /// What outlives an abort.
    salvage: Option<Box<dyn Any>>,
    alarm: Arc<Alarm>,
    span: Span,
    status: Arc<Status>,
    /// What it has been doing since its last step.
    between: (Activity, Duration),
    /// Whether a message has come since then.
    told: bool,
}

struct Alarm {
    rung: AtomicBool,
    nudge: Nudge,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        if !self.rung.swap(true, Ordering::AcqRel) {
            (self.nudge)();
        }
    }
}

impl Hosted {
    pub fn new(id: TaskId, status: Arc<Status>, nudge: Nudge) -> Self {
        let job = &status.job;
        let node = job.plan.nodes[job.layout.stage_of(id).node].spec.name;
        let span =
            tracing::error_span!(target: SPAN_TARGET, "task", %node, task = %job.layout.label(id));
        let alarm = Arc::new(Alarm { rung: AtomicBool::new(false), nudge });
        let between = (Activity::Idle, Duration::ZERO);
        Self {
            id,
            follower: job.follower(id),
            is_quick: false,
            runner: None,
            salvage: None,
            alarm,
            span,
            status,
            between,
            told: false,
        }
    }

    pub fn build(
        &mut self,
        (now, seed): (Time, u64),
        (recipes, start): (&[Recipe], &Start),
        mail: &mut Mail,
    ) {
        let (_span, job) = (self.span.enter(), self.status.job.clone());
        let mut cx = Context::new(job.clone(), self.id, start, now, seed);
        let built = guard(|| {
            if let Some(old) = self.runner.take() {
                self.salvage = old.operator.salvage();
            }
            let waker = Waker::from(self.alarm.clone());
            let mut building =
                Building { cx: &mut cx, recipes, start, waker, salvage: &mut self.salvage };
            match job.layout.stage_of(self.id) {
                stage if stage.is_cutter => Cutter::build(&mut building),
                stage => (recipes[stage.node].build)(&mut building),
            }
        });
        let (cause, error) = match built.unwrap_or_else(|error| Err((Cause::Error, error))) {
            Ok(operator) => return self.runner = Some(Runner::new(operator, cx)),
            Err(fault) => fault,
        };
        let replays = job.plan.semantics == Semantics::ExactlyOnce && error.is_unavailable();
        let failure = cx.failure(cause, error);
        self.status.fail(self.id, &failure, cx.now);
        cx.tell(match replays {
            true => ToCoordinator::Failed(start.txid, failure),
            false => ToCoordinator::Fatal(failure.into_fatal(1)),
        });
        mail.append(&mut cx.ports.mail);
    }

    pub fn receive(&mut self, body: ToTask, now: Time, mail: &mut Mail) {
        self.told = true;
        self.run(now, mail, |runner| runner.receive(body));
    }

    /// Gives whether it did anything, and when it wants its next step. `elapsed` is the stopwatch,
    /// which it reads again if the step took any time.
    pub fn step(&mut self, now: Time, elapsed: &mut Duration, mail: &mut Mail) -> (bool, Time) {
        let woken = self.alarm.rung.swap(false, Ordering::AcqRel);
        self.status.meter(self.id).begin(Activity::Busy, *elapsed);
        let stepped = self.run(now, mail, |runner| {
            runner.cx.woken |= woken;
            runner.cx.deadline = Time::MAX;
            Ok((runner.step()?, runner.cx.deadline))
        });
        let (worked, deadline) = stepped.unwrap_or((false, Time::MAX));
        self.end_step(worked, elapsed);
        (worked, deadline)
    }

    pub fn has_read(&self) -> bool {
        self.runner.as_ref().is_some_and(|runner| runner.operator.has_read())
    }

    /// Takes the step in which `reader` emits as its own, with its time and its log lines. Gives whether that
    /// did anything, or `None` if the reader is to send batches.
    pub fn follow(
        &mut self,
        (reader, port): (&mut Self, usize),
        now: Time,
        elapsed: &mut Duration,
        mail: &mut Mail,
    ) -> Option<bool> {
        let leader = reader.runner.as_ref()?;
        let runner = self.runner.as_mut().filter(|it| self.is_quick && !it.cx.ports.blocked)?;
        if !runner.is_abreast(leader, port) {
            // The reader waits, or it would always be a range ahead.
            return Some(false);
        }
        let runner = self.runner.take()?;
        self.status.meter(self.id).begin(Activity::Busy, *elapsed);
        let (runner, worked, has_panicked) =
            reader.run(now, mail, |reader| self.span.in_scope(|| runner.follow(reader, port)))?;
        self.runner = Some(runner);
        self.run(
            now,
            mail,
            |Runner { operator, cx, .. }| if has_panicked? { operator.rebuild(cx) } else { Ok(()) },
        );
        self.end_step(worked, elapsed);
        Some(worked)
    }

    fn end_step(&mut self, worked: bool, elapsed: &mut Duration) {
        let activity = self.runner.as_ref().map_or(Activity::Idle, Runner::activity);
        if worked
            || self.told
            || activity != self.between.0
            || self.runner.as_ref().is_some_and(Runner::has_news)
        {
            let began = std::mem::replace(elapsed, self.status.elapsed());
            self.publish(began, *elapsed);
            self.between = (activity, *elapsed);
        }
        self.status.meter(self.id).begin(self.between.0, self.between.1);
    }

    /// Writes the meter, after a step between these two times.
    pub fn publish(&mut self, began: Duration, ended: Duration) {
        self.told = false;
        let Some(Runner { operator, cx, .. }) = &mut self.runner else { return };
        let (activity, since) = self.between;
        let spent = |on| if activity == on { began.saturating_sub(since) } else { Duration::ZERO };
        let times = [ended.saturating_sub(began), spent(Activity::Busy), spent(Activity::Blocked)];
        if cx.counters.executed > 0 {
            self.is_quick = match cx.job.chaos {
                // A simulation takes both ways, and injects its faults into batches.
                Some(_) => cx.rng.u8(..4) > 0,
                None => times[0] < QUICK.saturating_mul(cx.counters.executed as u32),
            };
        }
        cx.counters.stray += cx.stamper.take_strays();
        cx.tally.disorder = cx.stamper.disorder;
        let entry = Entry {
            counters: &mut cx.counters,
            tally: &mut cx.tally,
            pending: operator.pending(),
            times,
        };
        self.status.meter(self.id).write(entry, cx.ports.take_traffic());
    }

    /// An error or a panic that gets this far stops the run.
    fn run<T>(
        &mut self,
        now: Time,
        mail: &mut Mail,
        work: impl FnOnce(&mut Runner) -> Result<T>,
    ) -> Option<T> {
        let (runner, _span) = (self.runner.as_mut()?, self.span.enter());
        runner.cx.now = now;
        let result = guard(|| work(runner)).unwrap_or_else(|error| Err((Cause::Error, error)));
        if let Err((cause, error)) = &result {
            let failure = Failure::new(runner.cx.node().spec.name, *cause, error.clone());
            let error = if error.is_verdict() { error.clone() } else { failure.into_fatal(1) };
            runner.cx.tell(ToCoordinator::Fatal(error));
        }
        mail.append(&mut runner.cx.ports.mail);
        if result.is_err() {
            self.runner = None;
        }
        result.ok()
    }
}
