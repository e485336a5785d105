//! The task of a state. Its inputs are acked once their effect is in the store, and its timers fire
//! at barriers.

mod firings;
mod table;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    marker::PhantomData,
    mem,
    rc::Rc,
    time::Duration,
};

use self::{firings::Firing, table::Table};
use super::{
    Building, Flow, Operator,
    roots::{Roots, Urge},
};
use crate::{
    Result, Shape, Time,
    acker::{Acker, Acks, History},
    engine::{
        batch::{Batch, Fed, Parcel},
        context::Context,
        job::Keeping,
        message::{Need, Notice, Report, Round},
        outlet::{Emitter, Occasion, Outlet},
        plan::{Make, Mode, firings_table},
    },
    key::{Router, from_text},
    state::{codec::decode, logic::Machine, rules::Kind},
    store::{Changes, Record},
};

pub(crate) struct StateTask<M, S: Shape, X: Machine<S>, O> {
    machine: X,
    make: Make<X>,
    outlet: O,
    table: Table<S, X::Value>,
    /// Whether rounds are written to a store.
    stores: bool,
    has_event_time: bool,
    /// Windows that end by this time have closed.
    floor: Time,
    /// The latest time of any tuple.
    newest: Time,
    withheld: VecDeque<(u64, Acks)>,
    firings: Roots<Rc<Firing>, Rc<Firing>>,
    firing_changes: Vec<(String, Option<Record>)>,
    /// Stored firings that were acked.
    forgotten: BTreeSet<String>,
    fired: bool,
    /// Timers that sit out the rest of this barrier.
    postponed: Vec<(Time, S::Owned)>,
    failing_timers: BTreeMap<S::Owned, History>,
    urge: Urge,
    mode: PhantomData<M>,
}

impl<M: Mode, S: Shape, X: Machine<S>, O: Outlet<X::Out>> StateTask<M, S, X, O> {
    pub fn new(make: Make<X>, kind: Kind, outlet: O, building: &mut Building<'_>) -> Result<Self> {
        let (committed, cx) = (building.committed(), &mut *building.cx);
        let (task, stores) = (cx.task(), cx.job.keeping != Keeping::InTasks);
        let mut table = Table::new(kind, committed.has_records, cx);
        let mut router = Router::default();
        for (key, due) in &committed.timers {
            let key = from_text::<S>(key)?;
            if router.task::<S>(S::lend(&key), task.count) == task.index {
                table.books.timers.insert((*due, key));
            }
        }
        let mut firings = Roots::new(Acker::of_tuples());
        for (id, json) in committed.firings.iter().skip(task.index).step_by(task.count) {
            let firing: Firing = decode(json)?;
            firing.id.set(Some(id.as_str().into()));
            firings.replay_at(cx.now, Rc::new(firing), History::new(cx.txid));
        }
        cx.withheld = stores.then(Acks::default);
        Ok(Self {
            machine: make(task)?,
            make,
            outlet,
            table,
            stores,
            has_event_time: cx.job.plan.has_event_time(cx.node),
            floor: committed.floor.unwrap_or(Time::MIN),
            newest: Time::MIN,
            withheld: VecDeque::new(),
            firings,
            firing_changes: Vec::new(),
            forgotten: BTreeSet::new(),
            fired: false,
            postponed: Vec::new(),
            failing_timers: BTreeMap::new(),
            urge: Urge::new(),
            mode: PhantomData,
        })
    }

    fn rebuild(&mut self, cx: &Context) -> Result<()> {
        self.machine = (self.make)(cx.task())?;
        Ok(())
    }

    /// Timers that are due by this time fire in `round`. A drain fires only those that the end of
    /// the input is to close, so that it comes to rest.
    fn limit(&self, round: &Round, cx: &Context) -> Option<Time> {
        let fires = match round.closing {
            true => self.has_event_time || X::WINDOWED,
            false => !round.draining,
        };
        fires.then(|| round.horizon(cx.node, self.has_event_time))
    }

    fn report_timers(&mut self, limit: Option<Time>, report: &mut Report) {
        let unacked = self.firings.acker.trees().map(|tree| &tree.payload);
        let unacked = unacked.chain(self.firings.replays()).map(|f| Time::from_micros(f.time));
        let failing =
            self.postponed.iter().filter(|(_, key)| self.failing_timers.contains_key(key));
        let failing: Vec<Time> = failing.map(|(due, _)| *due - Duration::from_micros(1)).collect();
        report.pending = self.firings.pending() + failing.len();
        report.settled = limit.map(|limit| unacked.chain(failing).fold(limit, Time::min));
        report.fired = mem::take(&mut self.fired);
        self.table.books.timers.extend(self.postponed.drain(..));
        self.floor =
            limit.filter(|limit| *limit < Time::MAX).map_or(self.floor, |l| l.max(self.floor));
        report.floor = Some(self.floor).filter(|floor| X::WINDOWED && *floor > Time::MIN);
    }

    fn changes(&mut self, round: &Round, cx: &Context) -> Result<Vec<Changes>> {
        let (table, records) =
            (cx.node().table(), self.table.take_changes(round.txid, round.last)?);
        let mut firings = mem::take(&mut self.firing_changes);
        firings.retain(|(id, _)| !self.forgotten.contains(id));
        firings.extend(mem::take(&mut self.forgotten).into_iter().map(|id| (id, None)));
        // Where writes are not atomic, a snapshot must be there before its window is gone.
        let changes = [(firings_table(&table), firings), (table, records)].into_iter();
        let changes = changes.filter(|(_, records)| !records.is_empty());
        Ok(changes.map(|(table, records)| Changes { table, records }).collect())
    }
}

impl<M: Mode, S: Shape, X: Machine<S>, O: Outlet<X::Out>> Operator for StateTask<M, S, X, O> {
    fn consume(&mut self, parcel: &mut dyn Parcel, cx: &mut Context) -> Result<Flow> {
        let batch = Batch::<(S::Owned, X::Item)>::of(parcel);
        if !self.table.ensure(batch.rest().iter().map(|(key, _)| key), cx)? {
            return Ok(Flow::Waiting);
        }
        // By the clock, a tuple goes to the first window that is still open.
        let arrival = if X::WINDOWED { cx.now.max(self.floor) } else { cx.now };
        let emitted = cx.counters.emitted;
        let fed = batch.each::<M>(cx, |(key, item), cx| {
            let (time, horizon) = match M::TIMED && self.has_event_time {
                true => (cx.stamp.time, cx.stamp.mark.max(self.floor)),
                false => (arrival, Time::MIN),
            };
            self.newest = self.newest.max(time);
            self.table.visit(key, (cx.txid, time, horizon), |_, slot| {
                self.machine.apply(item, slot, &mut Emitter::<M, O>::new(&mut self.outlet, cx))
            })
        })?;
        if X::WINDOWED {
            cx.counters.late += cx.counters.emitted - emitted;
        }
        if fed == Fed::Panicked {
            self.rebuild(cx)?;
        }
        if self.table.is_crowded() {
            self.urge.progress();
            self.urge.ask(Need::Commit, cx);
        }
        Ok(Flow::Done)
    }

    fn poll(&mut self, cx: &mut Context) -> Result<bool> {
        while let Some(tree) = self.firings.acker.next_ended() {
            self.judge(tree, cx)?;
        }
        let Some((firing, history)) = self.firings.next_replay(cx) else { return Ok(false) };
        self.fire_again(firing, history, cx)?;
        Ok(true)
    }

    fn barrier(&mut self, round: &Round, report: &mut Report, cx: &mut Context) -> Result<Flow> {
        if X::TIMERS {
            let limit = self.limit(round, cx);
            let flow = limit.map_or(Ok(Flow::Done), |limit| self.fire_due(limit, cx))?;
            if flow != Flow::Done {
                return Ok(flow);
            }
            self.report_timers(limit, report);
        }
        if round.commits {
            report.changes = self.changes(round, cx)?;
        }
        self.withheld.push_back((round.txid, cx.take_withheld()));
        self.urge.end_round();
        Ok(Flow::Done)
    }

    fn notice(&mut self, notice: Notice, cx: &mut Context) -> Result<()> {
        match notice {
            Notice::Acks(acks) => self.firings.acker.apply(acks),
            Notice::Loaded(records) => self.table.loaded(records, cx.txid)?,
            Notice::Committed(committed) => {
                self.table.committed(committed.txid);
                self.firings.time_out(&committed, cx);
                while let Some((_, acks)) = self.withheld.pop_front_if(|w| w.0 <= committed.txid) {
                    cx.release(acks);
                }
            }
            Notice::Publish(_) | Notice::Stop => {}
        }
        Ok(())
    }

    fn pending(&self) -> usize {
        self.firings.pending()
    }

    fn flush(&mut self, occasion: Occasion, cx: &mut Context) {
        self.outlet.flush::<M>(occasion, cx);
    }
}
