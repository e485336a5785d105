//! Runs an operator: inlets, the alignment of barriers, credits and ticks.
//!
//! An inlet whose next item is a barrier is left alone until every inlet has reached that barrier.
//! So a task is in one round at a time. Feedback inlets carry no barriers, and are served first.

use std::{collections::VecDeque, mem, sync::Arc, time::Duration};

use super::{
    context::Context,
    operator::{Flow, Operator},
};
use crate::api::{Counters, Result, Semantics, Time, micros};
use crate::engine::protocol::{Codec, Item, Notice, Report, Round, TaskId, ToCoordinator, ToTask};
use crate::engine::status::Activity;

/// Batches that a task takes in one step, before the worker's other tasks get their turn.
const BATCHES_PER_STEP: usize = 4;
/// The longest that a busy task keeps an unfinished batch.
const LINGER: Duration = Duration::from_millis(5);

pub struct Runner {
    pub operator: Box<dyn Operator>,
    pub cx: Context,
    inlets: Vec<Inlet>,
    has_feedback: bool,
    /// The inlet served last. It comes first while its batch is unfinished.
    turn: usize,
    /// How many tuples that batch had.
    unfinished: Option<usize>,
    /// The barrier that is being passed.
    passing: Option<(Arc<Round>, Report)>,
    taken_back: u64,
    /// Whether it has input that the operator cannot take yet.
    waits: bool,
    next_tick: Option<Time>,
    /// Since when the task has worked without flushing.
    unflushed: Option<Time>,
}

struct Inlet {
    /// The task and its port. `None` for the coordinator.
    sender: Option<(TaskId, usize)>,
    feedback: bool,
    codec: Option<Codec>,
    queue: VecDeque<Item>,
}

impl Runner {
    pub fn new(operator: Box<dyn Operator>, cx: Context) -> Self {
        let layout = &cx.job.layout;
        let inlet =
            |sender, feedback, codec| Inlet { sender, feedback, codec, queue: VecDeque::new() };
        let inlets = layout.stage_of(cx.id).inputs.iter().flat_map(|&link| {
            let (codec, link) = (cx.job.codec(link), &layout.links[link]);
            let senders = layout.stages[link.from].tasks.clone();
            senders.map(move |sender| inlet(Some((sender, link.port)), link.feedback, codec))
        });
        let mut inlets: Vec<Inlet> = inlets.collect();
        if inlets.is_empty() {
            inlets.push(inlet(None, false, None));
        }
        let by_clock = cx.semantics != Semantics::ExactlyOnce;
        Self {
            next_tick: cx.node().spec.tick.filter(|_| by_clock).map(|tick| cx.now + tick),
            has_feedback: inlets.iter().any(|inlet| inlet.feedback),
            operator,
            cx,
            inlets,
            turn: 0,
            unfinished: None,
            passing: None,
            taken_back: 0,
            waits: false,
            unflushed: None,
        }
    }

    pub fn receive(&mut self, body: ToTask) -> Result<()> {
        match body {
            ToTask::Item { inlet, item: Item::Packed(bytes) } => {
                let Inlet { codec, queue, .. } = &mut self.inlets[inlet];
                queue.push_back(Item::Tuples(Codec::unpack(*codec, &bytes)?));
            }
            ToTask::Item { inlet, item } => self.inlets[inlet].queue.push_back(item),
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
        let mut worked = false;
        for _ in 0..BATCHES_PER_STEP {
            if self.cx.ports.blocked || !self.take_next()? {
                break;
            }
            worked = true;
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

    fn take_next(&mut self) -> Result<bool> {
        self.waits = false;
        if self.passing.is_none() && self.unfinished.is_none() {
            self.start_barrier()?;
        }
        if self.passing.is_some() {
            return self.pass_barrier();
        }
        if self.unfinished.is_none() {
            let Some(turn) = self.next_inlet() else { return Ok(false) };
            self.turn = turn;
        }
        let inlet = &mut self.inlets[self.turn];
        let Some(Item::Tuples(parcel)) = inlet.queue.front_mut() else { return Ok(false) };
        let tuples = *self.unfinished.get_or_insert(parcel.count());
        let flow = self.operator.consume(parcel.as_mut(), &mut self.cx)?;
        if parcel.count() == 0
            && let (Some(Item::Tuples(spare)), Some((sender, port))) =
                (inlet.queue.pop_front(), inlet.sender)
        {
            self.unfinished = None;
            self.taken_back += if inlet.feedback { tuples as u64 } else { 0 };
            let target = self.cx.task().index;
            self.cx.send(sender, ToTask::Credit { port, target, tuples, spare: Some(spare) });
        }
        self.waits = flow == Flow::Waiting;
        Ok(!self.waits)
    }

    fn next_inlet(&self) -> Option<usize> {
        let count = self.inlets.len();
        let ready = (1..=count)
            .map(|offset| (self.turn + offset) % count)
            .filter(|&inlet| matches!(self.inlets[inlet].queue.front(), Some(Item::Tuples(_))));
        let mut first = None;
        for inlet in ready {
            if !self.has_feedback || self.inlets[inlet].feedback {
                return Some(inlet);
            }
            first = first.or(Some(inlet));
        }
        first
    }

    fn start_barrier(&mut self) -> Result<()> {
        let reached = |inlet: &Inlet| matches!(inlet.queue.front(), Some(Item::Barrier(_)));
        if !self.inlets.iter().all(|inlet| inlet.feedback || reached(inlet)) {
            return Ok(());
        }
        let barriers = self.inlets.iter_mut().filter(|inlet| !inlet.feedback);
        let rounds = barriers.filter_map(|inlet| match inlet.queue.pop_front() {
            Some(Item::Barrier(round)) => Some(round),
            _ => None,
        });
        let Some(round) = rounds.reduce(|first, _| first) else { return Ok(()) };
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

    fn pass_barrier(&mut self) -> Result<bool> {
        let Some((round, mut report)) = self.passing.take() else { return Ok(false) };
        let flow = self.operator.barrier(&round, &mut report, &mut self.cx)?;
        self.cx.settle_handles();
        if flow == Flow::Done && !self.cx.ports.is_halted() {
            // A combiner may fail the batch here.
            self.operator.flush(Some(&round), &mut self.cx);
        }
        if flow != Flow::Done || self.cx.ports.is_halted() {
            self.passing = Some((round, report));
            self.waits = flow == Flow::Waiting;
            return Ok(!self.waits);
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
        Ok(true)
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
