//! A unit that hosts tasks. It steps each in turn, and passes their messages on.

mod hosted;

use std::{collections::VecDeque, sync::Arc, time::Duration};

use self::hosted::Hosted;
pub use self::hosted::{Nudge, SPAN_TARGET};
use crate::api::Time;
use crate::engine::protocol::{Mail, Message, Notice, Start, Step, TaskId, ToTask, Unit, UnitId};
use crate::engine::status::Status;
use crate::engine::task::Recipe;

pub struct Worker {
    recipes: Arc<[Recipe]>,
    id: UnitId,
    status: Arc<Status>,
    rng: fastrand::Rng,
    attempt: u64,
    /// In the order of their ids.
    hosted: Vec<Hosted>,
    inbox: VecDeque<Message>,
    /// Messages of an attempt whose start has not come yet.
    early: Vec<Message>,
    halted: bool,
}

impl Worker {
    pub fn new(
        recipes: Arc<[Recipe]>,
        id: UnitId,
        status: Arc<Status>,
        seed: u64,
        nudge: &Nudge,
    ) -> Self {
        let tasks = (0..).zip(&status.job.layout.tasks).filter(|(_, placed)| placed.unit == id);
        let hosted = tasks.map(|(task, _)| Hosted::new(task, status.clone(), nudge.clone()));
        Self {
            hosted: hosted.collect(),
            recipes,
            id,
            status,
            rng: fastrand::Rng::with_seed(seed),
            attempt: 0,
            inbox: VecDeque::new(),
            early: Vec::new(),
            halted: false,
        }
    }

    fn start(&mut self, start: &Start, now: Time, mail: &mut Mail) {
        self.attempt = start.attempt;
        for hosted in &mut self.hosted {
            hosted.build((now, self.rng.u64(..)), (&self.recipes, start), mail);
        }
        self.early.drain(..).rev().for_each(|message| self.inbox.push_front(message));
    }

    fn place_of(&self, task: TaskId) -> Option<usize> {
        self.hosted.binary_search_by_key(&task, |hosted| hosted.id).ok()
    }

    /// A reader emits straight after it has read, while its tuples are in the processor's cache.
    fn step_task(
        &mut self,
        at: usize,
        now: Time,
        elapsed: &mut Duration,
        mail: &mut Mail,
    ) -> (bool, Time) {
        let had_read = self.hosted[at].has_read();
        if !had_read {
            let stepped = self.hosted[at].step(now, elapsed, mail);
            if !self.hosted[at].has_read() {
                return stepped;
            }
        }
        let followed = self.hosted[at].follower.and_then(|(port, task)| {
            let places = [at, self.place_of(task)?];
            let [reader, follower] = self.hosted.get_disjoint_mut(places).ok()?;
            follower.follow((reader, port), now, elapsed, mail)
        });
        let (worked, deadline) = followed
            .map_or_else(|| self.hosted[at].step(now, elapsed, mail), |worked| (worked, Time::MAX));
        (worked || !had_read, deadline)
    }

    fn deliver(&mut self, message: Message, now: Time, mail: &mut Mail) {
        match message {
            Message::Task { attempt, .. } if attempt > self.attempt => self.early.push(message),
            Message::Task { to, attempt, body } if attempt == self.attempt => {
                if let Some(at) = self.place_of(to) {
                    self.hosted[at].receive(body, now, mail);
                }
            }
            Message::Start(start) => self.start(&start, now, mail),
            Message::Committed(committed) => {
                for hosted in &mut self.hosted {
                    hosted.receive(ToTask::Notice(Notice::Committed(committed.clone())), now, mail);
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

    fn step(&mut self, now: Time, mail: &mut Mail) -> Step {
        while let Some(message) = self.inbox.pop_front() {
            self.deliver(message, now, mail);
        }
        let mut elapsed = self.status.elapsed();
        if self.halted {
            self.hosted.iter_mut().for_each(|hosted| hosted.publish(elapsed, elapsed));
            return Step::Done;
        }
        let (mut busy, mut deadline) = (false, Time::MAX);
        for at in 0..self.hosted.len() {
            let (worked, wanted) = self.step_task(at, now, &mut elapsed, mail);
            busy |= worked;
            deadline = deadline.min(wanted);
        }
        let local = mail.extract_if(.., |(unit, _)| *unit == self.id);
        self.inbox.extend(local.map(|(_, message)| message));
        if busy || !self.inbox.is_empty() { Step::Busy } else { Step::Idle(deadline) }
    }
}
