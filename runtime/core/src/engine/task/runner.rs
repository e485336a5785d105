//! Runs an operator: its batches, barriers, credits and ticks. A task is in one round at a time.

use std::{mem, sync::Arc, time::Duration};

use super::{
    context::{Context, Follower},
    inlets::{Arrival, Inlets},
    operator::{Flow, Operator},
};
use crate::api::{Counters, Result, Semantics, Time, micros};
use crate::engine::protocol::{Notice, Report, Round, ToCoordinator, ToTask};
use crate::engine::status::Activity;

/// Batches that a task takes in one step, before the worker's other tasks get their turn.
const BATCHES_PER_STEP: usize = 4;
/// The longest that a busy task keeps an unfinished batch.
const LINGER: Duration = Duration::from_millis(5);

pub struct Runner {
    pub operator: Box<dyn Operator>,
    pub cx: Context,
    inlets: Inlets,
    /// The batch that it is at.
    unfinished: Option<Arrival>,
    /// The barrier that is being passed.
    passing: Option<(Arc<Round>, Report)>,
    taken_back: u64,
    /// Whether it has input that the operator cannot take yet.
    waits: bool,
    next_tick: Option<Time>,
    /// Since when the task has worked without flushing.
    unflushed: Option<Time>,
    /// Whether a reader has called it since its last step.
    was_called: bool,
}

impl Runner {
    pub fn new(operator: Box<dyn Operator>, cx: Context) -> Self {
        let by_clock = cx.semantics != Semantics::ExactlyOnce;
        Self {
            next_tick: cx.node().spec.tick.filter(|_| by_clock).map(|tick| cx.now + tick),
            inlets: Inlets::new(&cx),
            operator,
            cx,
            unfinished: None,
            passing: None,
            taken_back: 0,
            waits: false,
            unflushed: None,
            was_called: false,
        }
    }

    pub fn receive(&mut self, body: ToTask) -> Result<()> {
        match body {
            ToTask::Item { inlet, txid, item } => self.inlets.add(inlet, txid, item)?,
            ToTask::Passed(round, sent) => self.inlets.add_passed(round, sent, &mut self.cx),
            ToTask::Barrier(round, batches) => self.inlets.add_barrier(round, batches),
            ToTask::Credit { port, target, tuples, spare } => {
                self.cx.ports.credit(port, target, tuples, spare);
            }
            ToTask::Pause(paused) => (self.cx.paused, self.cx.held_up) = (paused, true),
            ToTask::Notice(notice) => {
                if let Notice::Committed(committed) = &notice {
                    self.cx.stamper.forget(&committed.gone);
                }
                self.operator.notice(notice, &mut self.cx)?;
            }
        }
        Ok(())
    }

    /// Returns whether it did anything.
    pub fn step(&mut self) -> Result<bool> {
        let mut worked = mem::take(&mut self.was_called);
        for _ in 0..BATCHES_PER_STEP {
            if self.cx.ports.blocked {
                break;
            }
            let flow = self.take_next()?;
            self.waits = flow == Some(Flow::Waiting);
            worked |= flow.is_some() && !self.waits;
            if flow != Some(Flow::Done) {
                break;
            }
        }
        if !self.cx.ports.blocked {
            worked |= self.operator.poll(&mut self.cx)?;
        }
        if !self.cx.ports.blocked {
            worked |= self.tick()?;
        }
        if worked {
            self.unflushed.get_or_insert(self.cx.now);
        }
        if let Some(since) = self.unflushed
            && !self.cx.ports.blocked
            && (!worked || self.cx.now.since(since) >= LINGER)
        {
            self.unflushed = None;
            self.operator.flush(None, &mut self.cx);
        }
        self.cx.settle_handles();
        self.cx.send_acks();
        Ok(worked)
    }

    /// Whether it has had all that `reader` has sent, barriers too.
    pub fn is_abreast(&self, reader: &Self, port: usize) -> bool {
        let Self { cx, inlets, .. } = self;
        cx.txid == reader.cx.txid
            && self.unfinished.is_none()
            && inlets.taken(cx.txid) == reader.cx.ports.shipped(port, cx.task().index)
    }

    /// Lends its bolt to `reader` for one step. Also gives whether that did anything, and [`Follower::has_panicked`].
    pub fn follow(mut self, reader: &mut Self, port: usize) -> Result<(Self, bool, Result<bool>)> {
        let (intake, before) = (
            self.operator.intake().expect("a follower is a fusible bolt"),
            self.cx.counters.executed,
        );
        self.cx.now = reader.cx.now;
        reader.cx.follower = Some(Box::new(Follower {
            cx: self.cx,
            port: Some(port),
            intake,
            maker: 0,
            has_panicked: Ok(false),
        }));
        let worked = reader.step()?;
        let Follower { cx, has_panicked, .. } =
            *reader.cx.follower.take().expect("it was just lent");
        reader.cx.ports.count_passed(port, cx.counters.executed - before);
        (self.was_called, self.cx) = (cx.counters.executed > before, cx);
        Ok((self, worked, has_panicked))
    }

    /// What it does until its next step.
    pub fn activity(&self) -> Activity {
        match (self.cx.ports.blocked, self.waits) {
            (true, _) => Activity::Blocked,
            (false, true) => Activity::Busy,
            (false, false) => Activity::Idle,
        }
    }

    /// Whether it has counted or surveyed anything since its meter was written.
    pub fn has_news(&self) -> bool {
        self.cx.counters != Counters::default()
            || self.cx.ports.has_sent()
            || self.cx.tally.progress.is_some()
    }

    /// `None` if it has no input.
    fn take_next(&mut self) -> Result<Option<Flow>> {
        if self.passing.is_none() && self.unfinished.is_none() {
            self.start_barrier()?;
        }
        if let Some((round, report)) = self.passing.take() {
            return self.pass_barrier(round, report).map(Some);
        }
        let Some(mut batch) =
            self.unfinished.take().or_else(|| self.inlets.next_batch(self.cx.txid))
        else {
            return Ok(None);
        };
        let flow = self.operator.consume(batch.parcel.as_mut(), &mut self.cx)?;
        if batch.parcel.count() > 0 {
            self.unfinished = Some(batch);
            return Ok(Some(flow));
        }
        let (Arrival { inlet, parcel, tuples }, target) = (batch, self.cx.task().index);
        self.taken_back += if inlet.feedback { tuples as u64 } else { 0 };
        self.cx.send(
            inlet.sender,
            ToTask::Credit { port: inlet.port, target, tuples, spare: Some(parcel) },
        );
        Ok(Some(flow))
    }

    fn start_barrier(&mut self) -> Result<()> {
        let Some(round) = self.inlets.barrier(self.cx.txid) else { return Ok(()) };
        let tick = self.cx.node().spec.tick.filter(|_| round.ticks);
        if self.cx.semantics != Semantics::ExactlyOnce {
            self.next_tick = tick.map(|tick| self.next_tick.unwrap_or(self.cx.now + tick));
        } else if let Some(tick) = tick.map(micros)
            && round.clock.as_micros().div_euclid(tick) > round.since.as_micros().div_euclid(tick)
        {
            self.operator.tick(&mut self.cx)?;
        }
        self.passing = Some((round, Report::default()));
        Ok(())
    }

    fn pass_barrier(&mut self, round: Arc<Round>, mut report: Report) -> Result<Flow> {
        let flow = self.operator.barrier(&round, &mut report, &mut self.cx)?;
        self.cx.settle_handles();
        if flow == Flow::Done && !self.cx.ports.is_halted() {
            // A combiner may fail the batch here.
            self.operator.flush(Some(&round), &mut self.cx);
        }
        if flow != Flow::Done || self.cx.ports.is_halted() {
            self.passing = Some((round, report));
            return Ok(flow);
        }
        let cx = &mut self.cx;
        cx.send_acks();
        cx.ports.forward(&round);
        report.holds = cx.holdings.live.get() > 0;
        report.fed_back = (cx.ports.fed_back, self.taken_back);
        report.times.held_up = mem::take(&mut cx.held_up) || cx.paused;
        report.trace = cx.trace.as_mut().map(mem::take).unwrap_or_default();
        report.times.newest = cx.stamper.end_round();
        cx.tell(ToCoordinator::Done(round.txid, Box::new(report)));
        cx.txid = round.txid + 1;
        Ok(Flow::Done)
    }

    fn tick(&mut self) -> Result<bool> {
        let (Some(due), Some(interval)) = (self.next_tick, self.cx.node().spec.tick) else {
            return Ok(false);
        };
        if self.cx.now < due {
            self.cx.wake_at(due);
            return Ok(false);
        }
        // Missed ticks are not made up for.
        let next = Some(due + interval).filter(|next| *next > self.cx.now);
        self.next_tick = next.or(Some(self.cx.now + interval));
        self.operator.tick(&mut self.cx)?;
        Ok(true)
    }
}
