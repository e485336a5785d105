//! The task of a state. Its inputs are acked once their effect is in the store, and its timers fire
//! at barriers.

mod durable;
mod timers;
mod typed;

use std::{any::Any, collections::VecDeque, marker::PhantomData, mem};

use self::{
    durable::Durable,
    timers::{Parts, Timers},
    typed::{AnyMachine, Times, Typed},
};
use super::pacing::Hurry;
use crate::acker::Acks;
use crate::api::{Changes, KeyCodec, Result, Semantics, Shape, SortKey, Time};
use crate::engine::protocol::{
    Ending, Make, Mode, Notice, Parcel, Phase, Report, Round, ToCoordinator, firings_table,
};
use crate::engine::task::{Building, Context, Fed, Flow, Operator, Outlet};
use crate::state::{
    logic::Machine,
    table::{Backing, Table, Values},
};

pub fn build<M: Mode, S: Shape, X: Machine<S>>(
    make: Make<X>,
    outlet: impl Outlet<X::Out>,
    building: &mut Building<'_>,
) -> Result<Box<dyn Operator>> {
    let machine = make(building.cx.task())?;
    let logic = Box::new(Typed::<M, S, X, _> { machine, make, outlet, types: PhantomData });
    let values = || -> Box<dyn Values> { Box::new(Vec::<Option<X::Value>>::new()) };
    StateTask::build(logic, (KeyCodec::of::<S>(), values), building)
}

struct StateTask {
    parts: Parts,
    timers: Timers,
    /// The keys that the store was asked for.
    loading: Option<Vec<SortKey>>,
    just_loaded: bool,
    withheld: VecDeque<(u64, Acks)>,
    hurry: Hurry,
}

impl StateTask {
    fn build(
        logic: Box<dyn AnyMachine>,
        (keys, values): (KeyCodec, fn() -> Box<dyn Values>),
        building: &mut Building<'_>,
    ) -> Result<Box<dyn Operator>> {
        let (committed, job) = (building.committed(), building.cx.job.clone());
        let (node, task, txid) =
            (&job.plan.nodes[building.cx.node], building.cx.task(), building.cx.txid);
        let (kind, seed) = (node.state().expect("it is a state").kind, building.cx.rng.u64(..));
        let table = |backing| Table::new((keys, values(), kind), backing, txid, seed);
        let durable = Durable::new(table(Backing::None { undoes: false }), building)?;
        let mut table = table(match job.has_store {
            true => Backing::Store { cache: job.sizes.cache, has_records: committed.has_records },
            false => Backing::None { undoes: job.plan.semantics == Semantics::ExactlyOnce },
        });
        if let Some(salvaged) = building.salvaged().filter(|_| !job.has_store) {
            table = salvaged;
            table.undo_from(txid)?;
        }
        for (key, due) in &committed.timers {
            let (key, owner) = keys.parse(key, task.count)?;
            table.timers.extend((owner == task.index).then_some((*due, key)));
        }
        building.cx.withheld = job.has_store.then(Acks::default);
        let times = Times {
            has_event_time: job.plan.has_event_time(building.cx.node),
            windowed: node.spec.window.is_some(),
            closed: committed.closed.unwrap_or(Time::MIN),
            newest: Time::MIN,
        };
        let (timers, loading, just_loaded, withheld, hurry) = Default::default();
        let parts = Parts { logic, table, times, durable };
        Ok(Box::new(Self { parts, timers, loading, just_loaded, withheld, hurry }))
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
        cx.tell(ToCoordinator::Load(texts.collect::<Result<_>>()?));
        self.loading = Some(missing);
        Ok(false)
    }

    /// Timers that are due by this time fire in `round`. A drain fires only those that the end of
    /// the input is to close, so that it comes to rest.
    fn watermark(&self, round: &Round, cx: &Context) -> Option<Time> {
        let Times { has_event_time, windowed, .. } = self.parts.times;
        let fires = match round.phase {
            Phase::Closing => has_event_time || windowed,
            phase => phase == Phase::Reading,
        };
        fires.then(|| round.watermark(cx.node, has_event_time))
    }

    /// Fires some of the timers that are due by `watermark`.
    fn fire_due(&mut self, watermark: Time, cx: &mut Context) -> Result<Flow> {
        let due = self.parts.table.timers.iter().take_while(|(due, _)| *due <= watermark);
        let due = Vec::from_iter(due.take(cx.job.sizes.batch).cloned());
        if due.is_empty() {
            return Ok(Flow::Done);
        }
        if !self.has_keys(|_, each| due.iter().for_each(|(_, key)| each(key)), cx)? {
            return Ok(Flow::Waiting);
        }
        for timer in due {
            if !cx.ports.blocked {
                self.timers.fire(timer, watermark, &mut self.parts, cx)?;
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
        let (Parts { logic, table, times, .. }, emitted) = (&mut self.parts, cx.counters.emitted);
        if logic.apply(parcel, (table, times), cx)? == Fed::Panicked {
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
        self.parts.durable.poll(&mut *self.parts.logic, cx)
    }

    fn barrier(&mut self, round: &Round, report: &mut Report, cx: &mut Context) -> Result<Flow> {
        if cx.node().has_timers() {
            let watermark = self.watermark(round, cx);
            let flow =
                watermark.map_or(Ok(Flow::Done), |watermark| self.fire_due(watermark, cx))?;
            if flow != Flow::Done {
                return Ok(flow);
            }
            self.timers.report(watermark, &mut self.parts, report);
        }
        if round.ending != Ending::Defer {
            let (Parts { table, durable, .. }, name) = (&mut self.parts, cx.node().table());
            let records = table.take_changes(round.txid, round.phase == Phase::Last)?;
            let changes = [(firings_table(&name), durable.take_changes()), (name, records)];
            let changes = changes.into_iter().filter(|(_, records)| !records.is_empty());
            report.changes = changes.map(|(table, records)| Changes { table, records }).collect();
        }
        self.withheld.push_back((round.txid, cx.take_withheld()));
        self.hurry.end_round();
        Ok(Flow::Done)
    }

    fn notice(&mut self, notice: Notice, cx: &mut Context) -> Result<()> {
        let Parts { table, durable, .. } = &mut self.parts;
        match notice {
            Notice::Acks(acks) => durable.roots.acker.apply(acks),
            Notice::Loaded(records) => {
                let mut loaded = self.loading.take().into_iter().flatten().zip(records);
                loaded.try_for_each(|(key, record)| table.load(&key, record, cx.txid))?;
                self.just_loaded = true;
            }
            Notice::Committed(committed) => {
                table.committed(committed.txid)?;
                durable.roots.time_out(&committed, cx);
                while let Some((_, acks)) = self.withheld.pop_front_if(|w| w.0 <= committed.txid) {
                    cx.release(acks);
                }
            }
            Notice::Publish(_) | Notice::Stop => {}
        }
        Ok(())
    }

    fn pending(&self) -> usize {
        self.parts.durable.roots.pending()
    }

    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        self.parts.logic.flush(barrier, cx);
    }

    fn salvage(self: Box<Self>) -> Option<Box<dyn Any>> {
        Some(Box::new(self.parts.table))
    }
}
