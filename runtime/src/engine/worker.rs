//! A unit that hosts tasks. It steps each in turn, and passes their messages on.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use super::{
    Step, Unit,
    context::Context,
    hosted::Hosted,
    job::Job,
    message::{Message, Notice, Outbox, Start, TaskId, ToTask, UnitId},
    status::Status,
};
use crate::Time;

/// Makes the driver step a unit. It may be called from any thread.
pub(crate) type Nudge = Arc<dyn Fn() + Send + Sync>;

pub(crate) struct Worker {
    job: Arc<Job>,
    id: UnitId,
    status: Arc<Status>,
    rng: fastrand::Rng,
    attempt: u64,
    hosted: BTreeMap<TaskId, Hosted>,
    inbox: VecDeque<Message>,
    /// Messages of an attempt whose start has not come yet.
    early: Vec<Message>,
    halted: bool,
}

impl Worker {
    pub fn new(job: Arc<Job>, id: UnitId, status: Arc<Status>, seed: u64, nudge: &Nudge) -> Self {
        let tasks = (0..).zip(&job.layout.tasks).filter(|(_, placed)| placed.unit == id);
        let hosted =
            tasks.map(|(task, _)| (task, Hosted::new(&job, task, status.clone(), nudge.clone())));
        Self {
            hosted: hosted.collect(),
            job,
            id,
            status,
            rng: fastrand::Rng::with_seed(seed),
            attempt: 0,
            inbox: VecDeque::new(),
            early: Vec::new(),
            halted: false,
        }
    }

    fn start(&mut self, start: &Start, now: Time, outbox: &mut Outbox) {
        self.attempt = start.attempt;
        for (&id, hosted) in &mut self.hosted {
            hosted.build(
                Context::new(self.job.clone(), id, start, now, self.rng.u64(..)),
                start,
                outbox,
            );
        }
        self.early.drain(..).rev().for_each(|message| self.inbox.push_front(message));
    }

    fn deliver(&mut self, message: Message, now: Time, outbox: &mut Outbox) {
        match message {
            Message::Task { attempt, .. } if attempt > self.attempt => self.early.push(message),
            Message::Task { to, attempt, body } if attempt == self.attempt => {
                if let Some(hosted) = self.hosted.get_mut(&to) {
                    hosted.receive(body, now, outbox);
                }
            }
            Message::Start(start) => self.start(&start, now, outbox),
            Message::Committed(committed) => {
                for hosted in self.hosted.values_mut() {
                    hosted.receive(
                        ToTask::Notice(Notice::Committed(committed.clone())),
                        now,
                        outbox,
                    );
                }
            }
            Message::Halt => self.halted = true,
            _ => {}
        }
    }
}

impl Unit for Worker {
    fn receive(&mut self, message: Message) {
        self.inbox.push_back(message);
    }

    fn step(&mut self, now: Time, outbox: &mut Outbox) -> Step {
        while let Some(message) = self.inbox.pop_front() {
            self.deliver(message, now, outbox);
        }
        let mut elapsed = self.status.elapsed();
        if self.halted {
            self.hosted.values_mut().for_each(|hosted| hosted.publish(elapsed, elapsed));
            return Step::Done;
        }
        let (mut busy, mut deadline) = (false, Time::MAX);
        for hosted in self.hosted.values_mut() {
            let (worked, wanted) = hosted.step(now, &mut elapsed, outbox);
            busy |= worked;
            deadline = deadline.min(wanted);
        }
        let local = outbox.extract_if(.., |(unit, _)| *unit == self.id);
        self.inbox.extend(local.map(|(_, message)| message));
        if busy || !self.inbox.is_empty() { Step::Busy } else { Step::Idle(deadline) }
    }
}
