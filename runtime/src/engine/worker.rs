//! A unit that hosts tasks. It steps each in turn, and passes their messages on.

use std::{
    any::Any,
    collections::{BTreeMap, VecDeque},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Wake, Waker},
};

use super::{
    Step, Unit,
    context::Context,
    job::Job,
    message::{Message, Notice, Start, TaskId, ToCoordinator, ToTask, UnitId},
    operator::{Building, cutter::Cutter},
    task::Shell,
};
use crate::{Cause, Failure, Result, Semantics, Time, unwind::guard};

/// Makes the driver step a unit. It may be called from any thread.
pub(crate) type Nudge = Arc<dyn Fn() + Send + Sync>;

pub(crate) struct Worker {
    job: Arc<Job>,
    id: UnitId,
    rng: fastrand::Rng,
    attempt: u64,
    hosted: BTreeMap<TaskId, Hosted>,
    inbox: VecDeque<Message>,
    /// Messages of an attempt whose start has not come yet.
    early: Vec<Message>,
    halted: bool,
}

struct Hosted {
    /// `None` before the start, and after an error that stops the run.
    shell: Option<Shell>,
    /// What outlives an abort.
    salvage: Option<Box<dyn Any>>,
    alarm: Arc<Alarm>,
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

impl Worker {
    pub fn new(job: Arc<Job>, id: UnitId, seed: u64, nudge: &Nudge) -> Self {
        let tasks = (0..).zip(&job.layout.tasks).filter(|(_, placed)| placed.unit == id);
        let hosted = tasks.map(|(task, _)| {
            let alarm = Arc::new(Alarm { rung: AtomicBool::new(false), nudge: nudge.clone() });
            (task, Hosted { shell: None, salvage: None, alarm })
        });
        Self {
            hosted: hosted.collect(),
            job,
            id,
            rng: fastrand::Rng::with_seed(seed),
            attempt: 0,
            inbox: VecDeque::new(),
            early: Vec::new(),
            halted: false,
        }
    }

    fn start(&mut self, start: &Start, now: Time, outbox: &mut Vec<(UnitId, Message)>) {
        self.attempt = start.attempt;
        for (&id, hosted) in &mut self.hosted {
            let mut cx = Context::new(self.job.clone(), id, start, now, self.rng.u64(..));
            let built = guard(|| {
                if let Some(old) = hosted.shell.take() {
                    hosted.salvage = old.operator.salvage();
                }
                let waker = Waker::from(hosted.alarm.clone());
                let mut building =
                    Building { cx: &mut cx, start, waker, salvage: &mut hosted.salvage };
                let stage = self.job.layout.stage_of(id);
                if stage.is_cutter {
                    return Cutter::build(&mut building);
                }
                (self.job.plan.nodes[stage.node].build)(&mut building)
            });
            let (cause, error) = match built {
                Ok(Ok(operator)) => {
                    hosted.shell = Some(Shell::new(operator, cx));
                    continue;
                }
                Ok(Err(fault)) => fault,
                Err(error) => (Cause::Error, error),
            };
            let replays =
                self.job.plan.semantics == Semantics::ExactlyOnce && error.is_unavailable();
            let failure = cx.failure(cause, error);
            cx.tell(match replays {
                true => ToCoordinator::Failed(start.txid, failure),
                false => ToCoordinator::Fatal(failure.into_fatal(1)),
            });
            outbox.append(&mut cx.ports.outbox);
        }
        self.early.drain(..).rev().for_each(|message| self.inbox.push_front(message));
    }

    fn deliver(&mut self, message: Message, now: Time, outbox: &mut Vec<(UnitId, Message)>) {
        match message {
            Message::Task { attempt, .. } if attempt > self.attempt => self.early.push(message),
            Message::Task { to, attempt, body } if attempt == self.attempt => {
                if let Some(hosted) = self.hosted.get_mut(&to) {
                    hosted.run(now, outbox, |shell| shell.receive(body));
                }
            }
            Message::Start(start) => self.start(&start, now, outbox),
            Message::Committed(committed) => {
                for hosted in self.hosted.values_mut() {
                    let notice = ToTask::Notice(Notice::Committed(committed.clone()));
                    hosted.run(now, outbox, |shell| shell.receive(notice));
                }
            }
            Message::Halt => self.halted = true,
            _ => {}
        }
    }
}

impl Hosted {
    /// An error or a panic that gets this far stops the run.
    fn run<T>(
        &mut self,
        now: Time,
        outbox: &mut Vec<(UnitId, Message)>,
        work: impl FnOnce(&mut Shell) -> Result<T>,
    ) -> Option<T> {
        let shell = self.shell.as_mut()?;
        shell.cx.now = now;
        let result = guard(|| work(shell)).unwrap_or_else(|error| Err((Cause::Error, error)));
        if let Err((cause, error)) = &result {
            let failure = Failure::new(shell.cx.node().spec.name, *cause, error.clone());
            let error = if error.is_verdict() { error.clone() } else { failure.into_fatal(1) };
            shell.cx.tell(ToCoordinator::Fatal(error));
        }
        outbox.append(&mut shell.cx.ports.outbox);
        if result.is_err() {
            self.shell = None;
        }
        result.ok()
    }
}

impl Unit for Worker {
    fn receive(&mut self, message: Message) {
        self.inbox.push_back(message);
    }

    fn step(&mut self, now: Time, outbox: &mut Vec<(UnitId, Message)>) -> Step {
        let sent_before = outbox.len();
        while let Some(message) = self.inbox.pop_front() {
            self.deliver(message, now, outbox);
        }
        if self.halted {
            return Step::Done;
        }
        let (mut busy, mut deadline) = (false, Time::MAX);
        for hosted in self.hosted.values_mut() {
            let woken = hosted.alarm.rung.swap(false, Ordering::AcqRel);
            let stepped = hosted.run(now, outbox, |shell| {
                shell.cx.woken |= woken;
                shell.cx.deadline = Time::MAX;
                Ok((shell.step()?, shell.cx.deadline))
            });
            if let Some((worked, wanted)) = stepped {
                busy |= worked;
                deadline = deadline.min(wanted);
            }
        }
        let local = outbox.extract_if(sent_before.., |(unit, _)| *unit == self.id);
        self.inbox.extend(local.map(|(_, message)| message));
        if busy || !self.inbox.is_empty() { Step::Busy } else { Step::Idle(deadline) }
    }
}
