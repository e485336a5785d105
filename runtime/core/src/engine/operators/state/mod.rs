//! The task of a state. Its inputs are acked once their effect is in the store, and its timers fire
//! at barriers.

mod emits;
mod format_1;
mod timers;
mod typed;

use std::{any::Any, collections::VecDeque, marker::PhantomData, mem};

pub use self::emits::EmitCodec;
use self::{
    emits::{Durable, Emits},
    timers::{Firing, Parts},
    typed::{AnyMachine, Times, Typed},
};
use super::pacing::Hurry;
use crate::acker::Acks;
use crate::api::{Anchor, Changes, KeyCodec, Result, Semantics, Shape, SortKey, Time};
use crate::engine::protocol::{
    EMITS, ENTRIES, Ending, FIRINGS, Make, Mode, Notice, Parcel, Phase, Read, Report, Round,
    ToCoordinator, side_table,
};
use crate::engine::task::{Building, Context, Fed, Flow, Operator, Outlet};
use crate::state::{
    logic::Machine,
    table::{Backing, Table, Values},
};

/// With a `codec`, what the state emits is durable.
pub fn build<M: Mode, S: Shape, X: Machine<S>>(
    make: Make<X>,
    (outlet, codec): (impl Outlet<X::Out>, Option<EmitCodec<X::Out>>),
    building: &mut Building<'_>,
) -> Result<Box<dyn Operator>> {
    let machine = make(building.cx.task())?;
    let outlet = Durable { outlet, emits: Emits::new(codec.is_some(), building)?, codec };
    let logic = Box::new(Typed::<M, S, X, _> { machine, make, outlet, types: PhantomData });
    let values = || -> Box<dyn Values> { Box::new(Vec::<Option<X::Value>>::new()) };
    StateTask::build(logic, (KeyCodec::of::<S>(), values), building)
}

struct StateTask {
    parts: Parts,
    firing: Firing,
    /// The keys of the records of format 1 that it has replaced.
    converted: Vec<String>,
    /// Whether the store was asked for timers.
    awaits_timers: bool,
    /// The keys that the store was asked for.
    loading: Option<Vec<SortKey>>,
    just_loaded: bool,
    withheld: VecDeque<(u64, Acks)>,
    hurry: Hurry,
    /// The roots of its output that were pending at its last step.
    pending: usize,
}

impl StateTask {
    fn build(
        mut logic: Box<dyn AnyMachine>,
        (keys, values): (KeyCodec, fn() -> Box<dyn Values>),
        building: &mut Building<'_>,
    ) -> Result<Box<dyn Operator>> {
        let (committed, job) = (building.committed(), building.cx.job.clone());
        let (node, task, txid) =
            (&job.plan.nodes[building.cx.node], building.cx.task(), building.cx.txid);
        let (kind, seed) = (node.state().expect("it is a state").kind, building.cx.rng.u64(..));
        let table = |backing| Table::new((keys, values(), kind), backing, txid, seed);
        let mut converted = Vec::new();
        for (key, json) in committed.firings.iter().skip(task.index).step_by(task.count) {
            format_1::fire(json, &mut *logic, table(Backing::None { undoes: false }), building.cx)?;
            converted.push(key.clone());
        }
        let mut table = table(match job.has_store {
            true => Backing::Store { cache: job.sizes.cache, has_records: committed.has_records },
            false => Backing::None { undoes: job.plan.semantics == Semantics::ExactlyOnce },
        });
        if let Some(salvaged) = building.salvaged().filter(|_| !job.has_store) {
            table = salvaged;
            table.undo_from(txid)?;
        }
        building.cx.withheld = job.has_store.then(Acks::default);
        let times = Times {
            has_event_time: job.plan.has_event_time(building.cx.node),
            windowed: node.spec.window.is_some(),
            closed: committed.closed.unwrap_or(Time::MIN),
            newest: Time::MIN,
        };
        let (firing, awaits_timers, loading, just_loaded, withheld, hurry, pending) =
            Default::default();
        let parts = Parts { logic, table, times };
        Ok(Box::new(Self {
            parts,
            firing,
            converted,
            awaits_timers,
            loading,
            just_loaded,
            withheld,
            hurry,
            pending,
        }))
    }

    /// Whether the table has all the keys that `list` gives. If not, the store has been asked for them.
    fn has_keys(
        &mut self,
        list: impl FnOnce(&dyn AnyMachine, &mut dyn FnMut(&SortKey)),
        cx: &mut Context,
    ) -> Result<bool> {
        let (Parts { logic, table, .. }, mut missing) = (&mut self.parts, Vec::new());
        if self.loading.is_some() {
            return Ok(false);
        }
        if !mem::take(&mut self.just_loaded) {
            table.make_room()?;
        }
        if !table.is_complete() {
            list(&**logic, &mut |key| missing.extend(table.lacks(key).then(|| key.clone())));
        }
        if missing.is_empty() {
            return Ok(true);
        }
        missing.sort_unstable();
        missing.dedup();
        let texts = missing.iter().map(|key| table.keys.text(key));
        cx.tell(ToCoordinator::Read(Read::Keys(texts.collect::<Result<_>>()?)));
        self.loading = Some(missing);
        Ok(false)
    }

    /// Timers that are due by this time fire in `round`. A drain fires only those that the end of
    /// the input is to close, so that it comes to rest.
    fn watermark(&self, round: &Round, cx: &Context) -> Option<Time> {
        let Times { has_event_time, windowed, .. } = self.parts.times;
        let fires = match round.phase {
            Phase::Closing => has_event_time || windowed,
            Phase::Pausing => has_event_time,
            phase => phase == Phase::Reading,
        };
        fires.then(|| round.watermark(cx.node, has_event_time))
    }

    /// Fires some of the timers that are due by `watermark`. A changed key stays in memory until its
    /// commit, so with a store one barrier fires half a cache at most.
    fn fire_due(&mut self, watermark: Time, report: &mut Report, cx: &mut Context) -> Result<Flow> {
        let (queue, sizes) = (&self.parts.table.queue, cx.job.sizes);
        let due = Vec::from_iter(queue.due(watermark).take(sizes.batch).cloned());
        let unread = queue.unread.as_ref().filter(|(from, _)| *from <= watermark);
        if due.is_empty() && unread.is_none() {
            return Ok(Flow::Done);
        }
        if cx.job.has_store && self.firing.fired >= (sizes.cache / 2).max(sizes.batch) {
            let next = due.first().map(|(due, _)| *due).or(unread.map(|(from, _)| *from));
            report.held_back = next.map(|next| self.firing.hold_back(next));
            return Ok(Flow::Done);
        }
        if let Some((from, after)) = unread.filter(|_| due.is_empty()).cloned() {
            if !mem::replace(&mut self.awaits_timers, true) {
                cx.tell(ToCoordinator::Read(Read::Timers {
                    from: from.as_micros(),
                    after,
                    limit: sizes.cache,
                }));
            }
            return Ok(Flow::Waiting);
        }
        if !self.has_keys(|_, each| due.iter().for_each(|(_, key)| each(key)), cx)? {
            return Ok(Flow::Waiting);
        }
        for timer in due {
            if !cx.ports.blocked {
                self.firing.fire(timer, watermark, &mut self.parts, cx)?;
            }
        }
        Ok(Flow::Yielded)
    }
}

impl Operator for StateTask {
    fn consume(&mut self, parcel: &mut dyn Parcel, cx: &mut Context) -> Result<Flow> {
        if !self.has_keys(|logic, each| logic.keys(parcel, each), cx)? {
            return Ok(Flow::Waiting);
        }
        let (Parts { logic, table, times }, emitted) = (&mut self.parts, cx.counters.emitted);
        if logic.apply(parcel, (table, times), cx).map_err(|error| table.blame(error))?
            == Fed::Panicked
        {
            drop(table.leave());
            logic.rebuild(cx.task())?;
        }
        if times.windowed {
            cx.counters.late += cx.counters.emitted - emitted;
        }
        if table.is_crowded() {
            self.hurry.progress();
            self.hurry.ask(Ending::Commit, cx);
        }
        Ok(Flow::Done)
    }

    fn poll(&mut self, cx: &mut Context) -> Result<bool> {
        let logic = &mut self.parts.logic;
        logic.emits().judge(cx)?;
        self.pending = logic.emits().roots.pending();
        let Some(((root, guard), tuples)) = logic.emits().next_replay(cx) else { return Ok(false) };
        for (part, stamp, json) in tuples {
            cx.anchors.set([Anchor { root, part }]);
            cx.stamp = stamp;
            logic.send_again(&json, cx)?;
        }
        cx.acks.toggle(root, guard);
        cx.unanchor();
        Ok(true)
    }

    fn barrier(&mut self, round: &Round, report: &mut Report, cx: &mut Context) -> Result<Flow> {
        if cx.node().has_timers() {
            let watermark = self.watermark(round, cx);
            self.firing.is_pausing = round.phase == Phase::Pausing;
            let flow = watermark
                .map_or(Ok(Flow::Done), |watermark| self.fire_due(watermark, report, cx))?;
            if flow != Flow::Done {
                return Ok(flow);
            }
            self.firing.report(watermark, &mut self.parts, report);
        }
        if round.ending != Ending::Defer {
            let (Parts { logic, table, .. }, name) = (&mut self.parts, cx.node().table());
            let [keys, entries] = table.take_changes(round.txid, round.phase == Phase::Last)?;
            let converted = self.converted.drain(..).map(|key| (key, None)).collect();
            let sides =
                [(EMITS, logic.emits().take_changes(cx)), (ENTRIES, entries), (FIRINGS, converted)];
            let sides = sides.map(|(side, records)| (side_table(&name, side), records));
            let changes = sides.into_iter().chain([(name, keys)]);
            let changes = changes.filter(|(_, records)| !records.is_empty());
            report.changes = changes.map(|(table, records)| Changes { table, records }).collect();
        }
        self.withheld.push_back((round.txid, cx.take_withheld()));
        self.hurry.end_round();
        if report.held_back.is_some() || self.parts.table.is_crowded() {
            self.hurry.progress();
            self.hurry.ask(Ending::Commit, cx);
        }
        Ok(Flow::Done)
    }

    fn notice(&mut self, notice: Notice, cx: &mut Context) -> Result<()> {
        let Parts { logic, table, .. } = &mut self.parts;
        match notice {
            Notice::Acks(acks) => logic.emits().roots.acker.apply(acks)?,
            Notice::Loaded(records, entries) => {
                let entries = &mut entries.into_iter();
                let mut loaded = self.loading.take().into_iter().flatten().zip(records);
                loaded.try_for_each(|(key, record)| table.load(&key, record, entries, cx.txid))?;
                self.just_loaded = true;
            }
            Notice::Timers(timers) => {
                let last = timers.last().filter(|_| timers.len() >= cx.job.sizes.cache);
                table.queue.unread =
                    last.map(|(due, key)| (Time::from_micros(*due), Some(key.clone())));
                for (due, key) in timers {
                    let (key, owner) = table.keys.parse(&key, cx.task().count)?;
                    table
                        .queue
                        .known
                        .extend((owner == cx.task().index).then(|| (Time::from_micros(due), key)));
                }
                self.awaits_timers = false;
            }
            Notice::Committed(committed) => {
                table.committed(committed.txid)?;
                logic.emits().committed(&committed, cx);
                while let Some((_, acks)) = self.withheld.pop_front_if(|w| w.0 <= committed.txid) {
                    cx.release(acks);
                }
            }
            Notice::Publish(_) | Notice::Stop => {}
        }
        Ok(())
    }

    fn pending(&self) -> usize {
        self.pending
    }

    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        self.parts.logic.flush(barrier, cx);
    }

    fn salvage(self: Box<Self>) -> Option<Box<dyn Any>> {
        Some(Box::new(self.parts.table))
    }
}
