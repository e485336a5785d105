//! The task of a state. Its inputs are acked once their effect is in the store, and its timers and
//! its waiting tuples have their turns at barriers.

mod emits;
mod format_1;
mod news;
mod turns;
mod typed;

use std::{any::Any, collections::VecDeque, marker::PhantomData, mem};

pub use self::emits::EmitCodec;
use self::{
    emits::{Durable, Emits},
    news::News,
    turns::{Parts, Turns},
    typed::{AnyMachine, Seats, Times, Typed, Upkeep},
};
use super::pacing::Hurry;
use crate::acker::Acks;
use crate::api::{
    Anchor, Changes, Error, KeyCodec, Maker, Result, Semantics, Shape, SortKey, Time, loss::lost,
};
use crate::engine::protocol::{
    EMITS, ENTRIES, Ending, FIRINGS, Load, Make, Mode, NEWS, Notice, Parcel, Phase, Read, Report,
    Round, ToCoordinator, WAITING, lasting_table, reached, side_table,
};
use crate::engine::task::{Building, Context, Fed, Flow, Operator, Outlet};
use crate::state::{
    logic::Machine,
    room::Room,
    table::{Backing, Table, Values},
    totals::WARMED,
};
use crate::time::Step;

/// How a state's tuples are stored: those that wait for their turn, and those that it has emitted.
pub type Codecs<In, Out> = (Option<EmitCodec<In>>, Option<EmitCodec<Out>>);

pub fn build<M: Mode, S: Shape, X: Machine<S>>(
    make: Make<X>,
    (outlet, (waiting, codec)): (impl Outlet<X::Out>, Codecs<X::Item, X::Out>),
    building: &mut Building<'_>,
) -> Result<Box<dyn Operator>> {
    let machine = make(building.cx.task())?;
    let emits = Emits::new(M::TRACKED && codec.is_some(), KeyCodec::of::<S>(), building)?;
    let outlet = Durable { outlet, emits, codec };
    let logic = Box::new(Typed::<M, S, X, _> {
        machine,
        make,
        outlet,
        seats: Seats::new(waiting),
        types: PhantomData,
    });
    let values = || -> Box<dyn Values> { Box::new(Vec::<Option<X::Value>>::new()) };
    StateTask::build(logic, (KeyCodec::of::<S>(), values), building)
}

struct StateTask {
    parts: Parts,
    turns: Turns,

    /// The keys of the records of format 1 that it has replaced.
    converted: Vec<String>,
    /// Whether only news is left to do at this barrier.
    has_had_turns: bool,
    /// Whether the store was asked for timers.
    awaits_timers: bool,
    /// The keys that the store was asked for.
    loading: Option<Vec<SortKey>>,
    just_loaded: bool,
    load: Option<Load>,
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
        let table =
            |backing| Table::new((keys, values(), kind), (backing, job.sizes.inline), txid, seed);
        let mut converted = Vec::new();
        for (key, json) in committed.firings.iter().skip(task.index).step_by(task.count) {
            format_1::fire(json, &mut *logic, table(Backing::None { undoes: false }), building.cx)?;
            converted.push(key.clone());
        }
        let mut table = table(match job.has_store {
            true => Backing::Store {
                cache: job.sizes.cache,
                has_records: committed.has_records,
                tears: committed.tears,
            },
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
            is_ordered: node.is_ordered(),
            closed: committed.closed.unwrap_or(Time::MIN),
            newest: Time::MIN,
            delays: committed.delays,
        };
        let room = Room::load(
            &committed.waiting,
            (task, keys, reached(&building.start.nodes)),
            &mut |json| seat_stored(json, &mut *logic, &times),
        )?;
        let (awaits_timers, loading, just_loaded, withheld, hurry, pending) = Default::default();
        let tells = node.state().and_then(|state| state.tells);
        let news =
            tells.map(|every| News::load(every, &committed.news, (task, keys))).transpose()?;
        let upkeep = Upkeep { expire: node.spec.expire, news };
        let parts = Parts { logic, table, times, room, upkeep };
        Ok(Box::new(Self {
            parts,
            turns: Turns::new(building.cx),

            has_had_turns: false,
            converted,
            awaits_timers,
            loading,
            just_loaded,
            load: committed.load.clone(),
            withheld,
            hurry,
            pending,
        }))
    }

    /// Whether the table has all the keys that `list` gives. If not, it waits for the store.
    fn has_keys(
        &mut self,
        list: impl FnOnce(&Self, &mut dyn FnMut(&SortKey)),
        step: Option<&Step>,
        cx: &mut Context,
    ) -> Result<bool> {
        if self.loading.is_some() {
            return Ok(false);
        }
        if !mem::take(&mut self.just_loaded) {
            let is_firing = step.is_some_and(|step| self.parts.is_firing(step));
            self.parts.table.make_room(is_firing)?;
            if self.parts.table.is_overfull() {
                return Ok(false);
            }
        }
        let (table, mut missing) = (&self.parts.table, Vec::new());
        if !table.is_complete() {
            list(self, &mut |key| missing.extend(table.lacks(key).then(|| key.clone())));
        }
        if missing.is_empty() {
            return Ok(true);
        }
        missing.sort_unstable();
        missing.dedup();
        let texts = missing.iter().map(|key| table.keys.text(key)).collect::<Result<Vec<_>>>()?;
        self.loading = Some(missing);
        match self.load.as_ref().map(|load| load(&texts)) {
            Some(Ok(loaded)) => self.notice(loaded, cx)?,
            // The coordinator judges an error, and waits for a store that is down.
            _ => cx.tell(ToCoordinator::Read(Read::Keys(texts))),
        }
        Ok(mem::take(&mut self.just_loaded))
    }

    /// Takes some of the turns of a step.
    fn take_turns(&mut self, step: &Step, cx: &mut Context) -> Result<Flow> {
        if self.loading.is_some() {
            return Ok(Flow::Waiting);
        }
        let (Self { parts, turns, .. }, sizes) = (&mut *self, cx.job.sizes);
        if turns.is_stalled(cx) {
            return Ok(Flow::Done);
        }
        if parts.lacks_timers(step) {
            let Some((from, after)) = parts.table.queue.cursor() else {
                return parts.table.queue.draw(sizes.batch).map(|()| Flow::Yielded);
            };
            if !mem::replace(&mut self.awaits_timers, true) {
                let (from, limit) = (from.as_micros(), sizes.cache);
                cx.tell(ToCoordinator::Read(Read::Timers { from, after, limit }));
            }
            return Ok(Flow::Waiting);
        }
        while turns.ready.len() < sizes.batch
            && let Some(tuple) = parts.room.pop_if(|it| step.until.is_after(it.turn, &it.key))
        {
            turns.ready.push_back(tuple);
        }
        if turns.ready.is_empty() && parts.due_timers(step).next().is_none() {
            return Ok(Flow::Done);
        }
        let list = |this: &Self, each: &mut dyn FnMut(&SortKey)| {
            this.parts.due_timers(step).take(sizes.batch).for_each(|(_, key)| each(key));
            this.turns.ready.iter().for_each(|tuple| each(&tuple.key));
        };
        if !self.has_keys(list, Some(step), cx)? {
            return Ok(Flow::Waiting);
        }
        self.turns.take_some(step, &mut self.parts, cx).map(|()| Flow::Yielded)
    }

    /// Tells some of the keys that have changed, if that is due.
    fn tell_news(&mut self, round: &Round, cx: &mut Context) -> Result<Flow> {
        let Some(news) = &mut self.parts.upkeep.news else { return Ok(Flow::Done) };
        if !news.is_due(round) {
            return Ok(Flow::Done);
        }
        let keys = Vec::from_iter(news.untold.iter().take(cx.job.sizes.batch).cloned());
        if !self.has_keys(|_, each| keys.iter().for_each(each), None, cx)? {
            return Ok(Flow::Waiting);
        }
        for (nth, key) in keys.iter().enumerate() {
            if cx.ports.blocked {
                break;
            }
            if nth % WARMED == 0 {
                self.parts.warm(keys[nth..].iter());
            }
            self.parts.upkeep.news.iter_mut().for_each(|news| _ = news.untold.pop_first());
            if self.parts.table.enter(key, cx.txid)? {
                self.parts.tell(key, self.turns.rank, cx)?;
                self.parts.table.leave()?;
            }
        }
        Ok(Flow::Yielded)
    }
}

/// Seats a tuple that has waited in the store, unless its type would now lose some of it.
fn seat_stored(json: &str, logic: &mut dyn AnyMachine, times: &Times) -> Result<usize> {
    let mut seat = || {
        let seat = logic.seat_json(json)?;
        match lost(json, &logic.json_of(seat)?)? {
            _ if !times.is_ordered => Err(Error::new("it no longer takes its tuples in order")),
            Some((field, _)) => Err(Error::new(format_args!("it would lose the field `{field}`"))),
            None => Ok(seat),
        }
    };
    seat().map_err(|error| {
        Error::permanent(format_args!(
            "the store holds tuples that wait for their turn, but {error}; keep its input and its \
             order as they were until a run with `--finish`, or drop the state with `--reset-state`"
        ))
    })
}

impl Operator for StateTask {
    fn consume(&mut self, parcel: &mut dyn Parcel, cx: &mut Context) -> Result<Flow> {
        let is_ordered = self.parts.times.is_ordered;
        if !is_ordered
            && !self.has_keys(|this, each| this.parts.logic.keys(parcel, each), None, cx)?
        {
            return Ok(Flow::Waiting);
        }
        let (Parts { logic, table, times, room, upkeep }, emitted) =
            (&mut self.parts, cx.counters.emitted);
        while parcel.count() > 0 && !cx.ports.blocked {
            let fed = match is_ordered {
                true => logic.seat(parcel, (room, times), cx),
                false => logic.apply(parcel, (table, times, upkeep), cx),
            };
            if fed.map_err(|error| table.blame(error))? == Fed::Panicked {
                drop(table.leave());
                logic.rebuild(cx.task())?;
            }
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
            if let Some(rank) = cx.job.rank(cx.node).filter(|_| cx.node().tells_changes()) {
                // Under its key's name, so that it sorts before the key's later values.
                let (key, _) = self.parts.table.keys.parse(&emits::key_of(&json)?, 1)?;
                cx.set_maker(Maker::key(rank, &key, false));
            }
            logic.send_again(&json, cx)?;
        }
        cx.acks.toggle(root, guard);
        cx.unanchor();
        Ok(true)
    }

    fn barrier(&mut self, round: &Round, report: &mut Report, cx: &mut Context) -> Result<Flow> {
        if let Some(rank) = cx.job.rank(cx.node) {
            let step = round.steps[rank].as_ref();
            if let Some(step) = step.filter(|_| !self.has_had_turns) {
                let flow = self.take_turns(step, cx)?;
                if flow != Flow::Done {
                    return Ok(flow);
                }
            }
            let flow = self.tell_news(round, cx)?;
            self.has_had_turns = flow != Flow::Done;
            if self.has_had_turns {
                return Ok(flow);
            }
            self.turns.report(step, &mut self.parts, report)?;
        }
        let Parts { logic, table, room, upkeep, .. } = &mut self.parts;
        if round.phase == Phase::Last {
            cx.counters.waiting += room.count() as u64;
            let in_memory = if cx.job.has_store || upkeep.expire.is_some() {
                0
            } else {
                table.queue.known.len() as u64
            };
            cx.counters.timers_left += in_memory + self.turns.dropped;
        }
        if round.ending != Ending::Defer {
            let (name, prefix) =
                (cx.node().table(), format!("{:020}.{}", cx.txid, cx.task().index));
            // Without a store that lasts, only the next attempt could need them.
            let waiting = match cx.job.durable || cx.semantics == Semantics::ExactlyOnce {
                true => room.take_changes((&prefix, table.keys), &|seat| logic.json_of(seat))?,
                false => Vec::new(),
            };
            let news = upkeep
                .news
                .as_mut()
                .map(|news| news.take_changes(&prefix, table.keys))
                .transpose()?;
            let lasting = [(WAITING, waiting), (NEWS, news.unwrap_or_default())];
            let lasting = lasting.map(|(side, records)| (lasting_table(&name, side), records));
            let [keys, entries] = table.take_changes(round.txid, round.phase == Phase::Last)?;
            let converted = self.converted.drain(..).map(|key| (key, None)).collect();
            let sides =
                [(EMITS, logic.emits().take_changes(cx)), (ENTRIES, entries), (FIRINGS, converted)];
            let sides = sides.map(|(side, records)| (side_table(&name, side), records));
            let changes = sides.into_iter().chain(lasting).chain([(name, keys)]);
            let changes = changes.filter(|(_, records)| !records.is_empty());
            report.changes = changes.map(|(table, records)| Changes { table, records }).collect();
        }
        self.withheld.push_back((round.txid, cx.take_withheld()));
        self.hurry.end_round();
        if self.parts.table.is_crowded() {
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
                let (keys, task) = (table.keys, cx.task());
                table.queue.take_page(&timers, timers.len() < cx.job.sizes.cache, |key| {
                    let (key, owner) = keys.parse(key, task.count)?;
                    Ok((owner == task.index).then_some(key))
                })?;
                self.awaits_timers = false;
            }
            Notice::Committed(committed) => {
                table.committed(committed.txid)?;
                logic.emits().committed(&committed, cx);
                while let Some((_, acks)) = self.withheld.pop_front_if(|w| w.0 <= committed.txid) {
                    cx.release(acks);
                }
            }
            Notice::Baton(..) | Notice::Publish(_) | Notice::Stop => {}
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
