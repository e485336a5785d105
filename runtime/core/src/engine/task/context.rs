//! What an operator works with: the current input's anchors and stamp, the ports, and the clock.

use std::{any::Any, mem, rc::Rc, sync::Arc};

use super::ports::Ports;
use crate::acker::{Acks, Anchors, Event};
use crate::api::{
    Anchor, BadInput, Cause, Claims, Counters, Error, Failure, Held, Holdings, Maker,
    RecentFailure, Release, Result, Root, Semantics, Stamp, Time, guard, remember, rethrow,
};
use crate::engine::protocol::{
    Fault, Job, Message, Node, Notice, Start, TaskId, ToCoordinator, ToTask, Trace,
};
use crate::engine::status::{Tally, Warnings};
use crate::time::Stamper;

pub struct Context {
    pub job: Arc<Job>,
    pub id: TaskId,
    pub node: usize,
    attempt: u64,
    /// The round that the task is in.
    pub txid: u64,
    pub semantics: Semantics,
    pub now: Time,
    pub rng: fastrand::Rng,
    pub anchors: Anchors,
    pub stamp: Stamp,
    maker: Maker,
    /// How many it has had.
    pub makers: u64,
    /// In a task that reads files: the lines of its range's tuples, from the last.
    pub lines: Vec<u64>,
    pub stamper: Stamper,
    /// Of this round, if a simulation keeps traces.
    pub trace: Option<Trace>,
    pub ports: Ports,
    /// In a reader, while it emits a range: the bolt that it calls.
    pub follower: Option<Box<Follower>>,
    pub acks: Acks,
    /// If set, the acks of inputs gather here until their effect is durable.
    pub withheld: Option<Acks>,
    pub holdings: Rc<Holdings>,
    pub counters: Counters,
    pub tally: Tally,
    /// When the task wants its next step.
    pub deadline: Time,
    /// For a source: the store is down, the rounds are behind, or others are read first.
    pub paused: bool,
    /// Whether input had to wait in this round, for a pause or a retry.
    pub held_up: bool,
    /// Whether the task's waker was woken before this step.
    pub woken: bool,
    /// Whether `emit_anchored` was called since this was last cleared.
    pub anchored_by_hand: bool,
    warnings: Warnings,
    dead_letter_warnings: Warnings,
}

/// The task of a bolt, lent to the reader before it.
pub struct Follower {
    pub cx: Context,
    /// The reader's port for it. It is `None` once the bolt takes no more, and the rest goes in batches.
    pub port: Option<usize>,
    /// An `Intake` of its tuples.
    pub intake: Rc<dyn Any>,
    /// The reader's count of makers, when the bolt last took one on.
    pub maker: u64,
    /// Whether the bolt has panicked, or what it has stopped the run with.
    pub has_panicked: Result<bool>,
}

impl Context {
    pub fn new(job: Arc<Job>, id: TaskId, start: &Start, now: Time, seed: u64) -> Self {
        let node = job.layout.stage_of(id).node;
        let lag = job.plan.nodes[node].spec.event_time.and_then(|event_time| event_time.lag);
        Self {
            id,
            node,
            attempt: start.attempt,
            txid: start.txid,
            semantics: job.plan.semantics,
            now,
            rng: fastrand::Rng::with_seed(seed),
            anchors: Anchors::none(),
            stamp: Stamp::at(now),
            maker: Maker::default(),
            makers: 1,
            lines: Vec::new(),
            trace: job.traces().map(|_| Trace::new()),
            stamper: Stamper::new(lag.unwrap_or_default(), start.nodes[node].newest.clone()),
            ports: Ports::new(&job, id, start),
            follower: None,
            acks: Acks::default(),
            withheld: None,
            holdings: Rc::default(),
            counters: Counters::default(),
            tally: Tally::default(),
            deadline: Time::MAX,
            paused: !job.plan.nodes[node].spec.first
                && job.plan.nodes.iter().any(|it| it.spec.first)
                && job.layout.sources().any(|source| source == id),
            held_up: false,
            woken: false,
            anchored_by_hand: false,
            warnings: Warnings::default(),
            dead_letter_warnings: Warnings::default(),
            job,
        }
    }

    pub fn node(&self) -> &Node {
        &self.job.plan.nodes[self.node]
    }

    pub fn task(&self) -> crate::Task {
        self.job.layout.placed(self.id).task
    }

    pub fn wake_at(&mut self, time: Time) {
        self.deadline = self.deadline.min(time);
    }

    /// A new id in `root`'s tree.
    #[inline]
    pub fn mint(&mut self, root: Root) -> u64 {
        if root == Root::NONE {
            return 0;
        }
        let id = self.new_id();
        self.acks.toggle(root, id);
        id
    }

    #[inline]
    pub fn new_id(&mut self) -> u64 {
        self.rng.u64(..) | (1 << 63)
    }

    /// Acks an input's id.
    #[inline]
    pub fn done_with(&mut self, root: Root, id: u64) {
        if root != Root::NONE {
            self.withheld.as_mut().unwrap_or(&mut self.acks).toggle(root, id);
        }
    }

    /// Leaves the last input behind, before a tick or a flush.
    pub fn unanchor(&mut self) {
        self.anchors.set([]);
        self.stamp.watermark = Time::MIN;
        self.leave_turn();
    }

    /// Notes what happens in the current turn, if that is traced.
    #[inline]
    pub fn trace(&mut self, what: impl FnOnce() -> Option<String>) {
        if let Some(trace) = &mut self.trace {
            trace.extend(what().map(|what| (self.stamp.turn(), what)));
        }
    }

    /// `#[event_time]`.
    #[inline]
    pub fn set_time(&mut self, time: Time) {
        self.stamper.stamp(&mut self.stamp, &self.maker, time);
    }

    /// The maker of the current input, and so of what is emitted.
    pub fn maker(&self) -> &Maker {
        &self.maker
    }

    /// Gives the one before.
    pub fn set_maker(&mut self, maker: Maker) -> Maker {
        self.makers += 1;
        mem::replace(&mut self.maker, maker)
    }

    /// What is emitted from now on is in an order of this task's own, which a sink must keep.
    #[inline]
    pub fn leave_turn(&mut self) {
        self.makers += u64::from(mem::take(&mut self.maker.is_in_turn));
    }

    pub fn hold(&mut self) -> Held {
        let mut claims: Claims = self.anchors.tracked().map(|anchor| (anchor, 0)).collect();
        for (anchor, id) in &mut claims {
            *id = self.mint(anchor.root);
        }
        Held::new(claims, (self.stamp, self.maker.clone()), self.holdings.clone())
    }

    pub fn failure(&self, cause: Cause, error: Error) -> Failure {
        Failure::new(self.node().spec.name, cause, error)
    }

    /// Fails the current input.
    #[cold]
    pub fn fail(&mut self, cause: Cause, error: Error) {
        let anchors: Vec<Anchor> = self.anchors.tracked().collect();
        self.fail_anchors(anchors, cause, error);
    }

    /// Sends a tuple outside any `execute`. A grouping or an aggregate that panics fails it.
    pub fn send_guarded(&mut self, send: impl FnOnce(&mut Self)) {
        let sent = guard(|| {
            send(self);
            Ok(())
        });
        if let Err((cause, error)) = sent.unwrap_or_else(|error| rethrow(error)) {
            self.fail(cause, error);
        }
    }

    pub fn fail_anchors(&mut self, anchors: Vec<Anchor>, cause: Cause, error: Error) {
        let failure = self.failure(cause, error);
        self.count_failures(&failure, 1);
        if self.job.chaos.as_ref().is_some_and(|chaos| chaos.hides_failures) {
            return;
        }
        if failure.error().is_stdout_closed() {
            self.tell(ToCoordinator::Fatal(failure.into_fatal(1)));
            self.ports.halt();
        } else if self.semantics == Semantics::ExactlyOnce && self.job.anchored[self.node] {
            if !self.ports.is_halted() {
                self.tell(ToCoordinator::Failed(self.txid, failure));
            }
            self.ports.halt();
        } else if anchors.is_empty() {
            self.warn(&failure, "nothing tracks it, so it is not tried again");
        } else {
            let failed = |anchor| (anchor, Event::Failed(failure.clone()));
            self.acks.events.extend(anchors.into_iter().map(failed));
        }
    }

    pub fn count_failures(&mut self, failure: &Failure, count: u64) {
        self.counters.fail(failure.cause(), count);
        remember(
            &mut self.tally.failures,
            RecentFailure { failure: failure.clone(), count, at: self.now },
        );
    }

    pub fn count_bad(&mut self, input: BadInput) {
        self.counters.bad += 1;
        self.tally.bad_inputs.note(input);
    }

    /// Counts a root of a spout as done.
    pub fn count_ack(&mut self, emitted: Time) {
        self.counters.acked += 1;
        self.tally.complete.record(self.now.since(emitted), 1);
    }

    pub fn warn(&mut self, failure: &Failure, outcome: &str) {
        self.warnings.warn(failure, outcome);
    }

    pub fn warn_of_dead_letter(&mut self, failure: &Failure) {
        self.dead_letter_warnings.warn(failure, "the tuple is now a dead letter");
    }

    pub fn next_fault(&mut self) -> Option<Fault> {
        self.job.chaos.as_ref()?.next(&mut self.rng)
    }

    pub fn tell(&mut self, body: ToCoordinator) {
        let message = Message::Coordinator { from: self.id, attempt: self.attempt, body };
        self.ports.mail.push((self.job.layout.coordinator, message));
    }

    pub fn send(&mut self, to: TaskId, body: ToTask) {
        let message = Message::Task { to, attempt: self.attempt, body };
        self.ports.mail.push((self.job.layout.placed(to).unit, message));
    }

    /// Acts on what the task's handles have done.
    pub fn settle_handles(&mut self) {
        let mut released = self.holdings.released.take();
        for (claims, release) in released.drain(..) {
            let anchors = || claims.iter().map(|claim| claim.0);
            match release {
                Release::Ack => {}
                Release::Fail(error) => self.fail_anchors(anchors().collect(), Cause::Error, error),
                Release::Drop => {
                    let error = Error::new("it dropped a held tuple without `ack` or `fail`");
                    self.fail_anchors(anchors().collect(), Cause::Dropped, error);
                }
                Release::Extend => {
                    self.acks.events.extend(anchors().map(|anchor| (anchor, Event::Extended)));
                    continue;
                }
            }
            claims.iter().for_each(|&(anchor, id)| self.done_with(anchor.root, id));
        }
        self.holdings.released.replace(released);
    }

    /// Takes the acks that were withheld in this round.
    pub fn take_withheld(&mut self) -> Acks {
        self.withheld.as_mut().map(mem::take).unwrap_or_default()
    }

    pub fn release(&mut self, withheld: Acks) {
        self.acks.xors.extend(withheld.xors);
    }

    pub fn send_acks(&mut self) {
        if !self.acks.is_empty() {
            for (owner, acks) in self.acks.by_owner() {
                self.send(owner, ToTask::Notice(Notice::Acks(acks)));
            }
        }
    }
}
