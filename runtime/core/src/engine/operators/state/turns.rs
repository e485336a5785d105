//! At a barrier: gives the timers of a state's task, and its waiting tuples, their turns.

use std::{collections::VecDeque, mem, time::Duration};

use super::typed::{AnyMachine, Times, Upkeep};
use crate::api::{
    Cause, Error, Maker, Result, Semantics, SortKey, Stamp, Time, entries::SNAPSHOT_ENTRIES, guard,
};
use crate::engine::task::Context;
use crate::engine::{operators::pacing::Backoff, protocol::Report};
use crate::state::{
    room::{Room, Waiting},
    table::Table,
    totals::WARMED,
};
use crate::time::{INSTANT, Step, Turn};

/// The most timers that a task is to fire at one barrier.
const STEP: usize = 1 << 16;
/// Timers may set others, so a step is also limited in time. That starts here, and then follows how
/// many have fired.
const FIRST_SPAN: Duration = Duration::from_secs(60);
const FASTEST_GROWTH: u32 = 16;
/// How often in a row a key's timer may set another for a time that has passed.
const STANDSTILL: usize = 1 << 22;

/// A state's logic, with all that it works on.
pub struct Parts {
    pub logic: Box<dyn AnyMachine>,
    pub table: Table,
    pub times: Times,
    pub room: Room,
    pub upkeep: Upkeep,
}

pub struct Turns {
    pub rank: usize,
    emits_in_turn: bool,
    /// The most timers in a step.
    budget: usize,
    span: Duration,
    /// The next tuples, which have left the room.
    pub ready: VecDeque<Waiting>,
    /// The time of the last turn, and how many there have been.
    now: Time,
    taken: u64,
    /// At this barrier: whether there was a turn, and how many were of timers.
    has_moved: bool,
    fired: usize,
    standstill: usize,
    /// Timers on the clock that were set again for no later time. They wait for the next barrier.
    postponed: Vec<(Time, SortKey)>,
    /// At least once: the turn that has failed, and is taken again at a later barrier.
    stalled: Option<Time>,
    backoff: Backoff,
    /// Timers that were set past the sound horizon.
    pub dropped: u64,
}

impl Times {
    /// When a timer has its turn. Only ordered logic waits for the watermark to *pass* its timers.
    fn turn_of(&self, due: Time, step: &Step) -> Time {
        match due {
            // A count that is not full closes with the input.
            Time::MAX if self.windowed && self.has_event_time => step.horizon,
            _ if self.is_ordered && !self.windowed => due,
            _ => due - INSTANT,
        }
    }

    fn is_left(&self, due: Time, step: &Step) -> bool {
        !self.windowed && due > step.horizon
    }

    /// A count that is full is due at once.
    fn is_due(&self, (due, key): (Time, &[u8]), step: &Step) -> bool {
        due == Time::MIN
            || step.until.is_after(self.turn_of(due, step), key) && !self.is_left(due, step)
    }
}

impl Parts {
    /// Emits the news of the key that the table is at. It follows all that the state has emitted of the
    /// key, and closes nothing downstream.
    pub fn tell(&mut self, key: &[u8], rank: usize, cx: &mut Context) -> Result<()> {
        let Self { logic, table, times, .. } = self;
        let last = table.life().filter(|_| times.has_event_time).map_or(cx.now, |life| life.last);
        cx.anchors.set([]);
        // A replay of an older value has the position 0.
        cx.stamp = Stamp { position: 1, ..Stamp::at(last.max(times.closed)) };
        cx.set_maker(Maker::key(rank, key, false));
        if let Err((cause, error)) =
            guard(|| logic.tell(table, cx)).map_err(|error| table.blame(error))?
        {
            cx.fail(cause, table.blame(error));
        }
        Ok(())
    }

    /// Starts to load the first of these keys.
    pub fn warm<'a>(&self, keys: impl Iterator<Item = &'a SortKey>) {
        self.logic.warm(&self.table, keys.take(WARMED).map(|key| self.table.hash(key)).collect());
    }

    pub fn due_timers(&self, step: &Step) -> impl Iterator<Item = &(Time, SortKey)> {
        self.table
            .queue
            .certain()
            .take_while(move |(due, key)| self.times.is_due((*due, key), step))
    }

    /// Whether the next timer of this step may be missing.
    pub fn lacks_timers(&self, step: &Step) -> bool {
        let queue = &self.table.queue;
        queue.frontier().is_some_and(|it| self.times.is_due(it, step))
            && queue.certain().next().is_none()
    }

    /// Whether this step reaches into the time of its first timer.
    pub fn is_firing(&self, step: &Step) -> bool {
        self.table
            .queue
            .known
            .iter()
            .next()
            .is_some_and(|(due, _)| self.times.is_due((*due, &[]), step))
    }
}

fn trace_value(key: &SortKey, (table, times): (&Table, &Times), cx: &mut Context) {
    if times.is_ordered && !times.windowed {
        cx.trace(|| {
            Some(format!(
                "holds {} for the key {}",
                table.snapshot()?.json,
                table.keys.text(key).ok()?
            ))
        });
    }
}

impl Turns {
    pub fn new(cx: &Context) -> Self {
        let (ready, taken, has_moved, fired, standstill) = Default::default();
        let (postponed, stalled, backoff, dropped) = Default::default();
        Self {
            rank: cx.job.rank(cx.node).unwrap_or(0),
            emits_in_turn: cx.job.plan.emits_in_turn(cx.node),
            // A changed key stays in memory until its commit.
            budget: (cx.job.sizes.cache / 2).min(STEP).max(cx.job.sizes.batch),
            span: FIRST_SPAN,
            ready,
            now: Time::MIN,
            taken,
            has_moved,
            fired,
            standstill,
            postponed,
            stalled,
            backoff,
            dropped,
        }
    }

    /// Whether it takes no more turns at this barrier.
    pub fn is_stalled(&mut self, cx: &mut Context) -> bool {
        if self.backoff.is_waiting(cx) {
            self.stalled = Some(self.now);
        }
        self.stalled.is_some()
    }

    /// Takes turns while their keys are in the table, but only so many that other tasks get on too.
    pub fn take_some(&mut self, step: &Step, parts: &mut Parts, cx: &mut Context) -> Result<()> {
        // Past the last tuple that is ready, the next one may still be in the room.
        let has_all = parts.room.first().is_none_or(|it| !step.until.is_after(it.turn, &it.key));
        for nth in 0..2 * cx.job.sizes.batch {
            if nth % WARMED == 0 && parts.table.is_large() {
                parts.warm(parts.due_timers(step).map(|(_, key)| key));
                parts.warm(self.ready.iter().map(|tuple| &tuple.key));
            }
            if cx.ports.blocked || self.stalled.is_some() || parts.lacks_timers(step) {
                break;
            }
            let goes_first = |(due, key): &&(Time, SortKey)| match self.ready.front() {
                Some(tuple) => (*due, key) <= (tuple.turn, &tuple.key),
                None => has_all,
            };
            let timer = parts.due_timers(step).next().filter(goes_first).cloned();
            if let Some(timer) = timer {
                if parts.table.lacks(&timer.1) {
                    break;
                }
                self.fire(timer, step, parts, cx)?;
            } else if let Some(tuple) = self.ready.pop_front() {
                self.apply(tuple, step, parts, cx)?;
            } else {
                break;
            }
        }
        Ok(())
    }

    /// Stamps what the turn emits.
    fn begin(&mut self, key: &[u8], (time, turn): (Time, Time), cx: &mut Context) {
        (self.now, self.taken, self.has_moved) = (turn, self.taken + 1, true);
        cx.anchors.set([]);
        cx.stamp = Stamp {
            watermark: if turn > time { turn } else { Time::MIN },
            position: self.taken,
            ..Stamp::at(time)
        };
        cx.set_maker(Maker::key(self.rank, key, self.emits_in_turn));
    }

    fn apply(
        &mut self,
        mut tuple: Waiting,
        step: &Step,
        parts: &mut Parts,
        cx: &mut Context,
    ) -> Result<()> {
        let Parts { logic, table, times, upkeep, .. } = parts;
        let Waiting { turn, time, seat, .. } = tuple;
        // No spout would send it again.
        let copy =
            (cx.semantics == Semantics::AtLeastOnce).then(|| logic.json_of(seat)).transpose()?;
        table.enter(&tuple.key, cx.txid)?;
        self.begin(&tuple.key, (time, turn), cx);
        cx.trace(|| Some(format!("takes {}", logic.json_of(seat).ok()?)));
        (self.standstill, table.asked) = (0, Time::MIN);
        let outcome = guard(|| logic.apply_seated(seat, table, (time, turn), cx));
        let outcome = outcome.map_err(|error| table.blame(error))?;
        times.note_delay(table, turn, step.sound_horizon);
        upkeep.note(table, turn, times);
        trace_value(&tuple.key, (table, times), cx);
        let outcome = outcome.map_err(|(cause, error)| (cause, table.blame(error)));
        let left = table.leave().map_err(|error| (Cause::Error, error));
        self.end(outcome.and(left), logic, cx)?;
        if let Some(json) = copy.filter(|_| self.stalled.is_some()) {
            tuple.seat = logic.seat_json(&json)?;
            self.ready.push_front(tuple);
        }
        Ok(())
    }

    fn fire(
        &mut self,
        timer: (Time, SortKey),
        step: &Step,
        parts: &mut Parts,
        cx: &mut Context,
    ) -> Result<()> {
        let (Parts { logic, table, times, .. }, (due, key)) = (&mut *parts, &timer);
        let (due, turn) = (*due, times.turn_of(*due, step));
        if !table.enter(key, cx.txid)? {
            self.stalled = Some(turn);
            return Ok(());
        }
        table.queue.known.pop_first();
        if table.due() != Some(due) {
            return table.leave();
        } else if table.timers().first() != Some(due) {
            (self.now, self.has_moved, self.fired) = (turn.max(self.now), true, self.fired + 1);
            self.expire(key, due <= step.sound_horizon, parts, cx)?;
            return parts.table.leave();
        }
        table.requeue();
        // A timer for a time that has passed fires straight after what has set it.
        let turn = if times.is_ordered && (due == Time::MIN || !times.windowed) {
            turn.max(self.now)
        } else {
            turn
        };
        let time = match due {
            Time::MIN if times.is_ordered => turn,
            Time::MAX if times.has_event_time => turn,
            Time::MIN | Time::MAX => times.newest.max(times.closed),
            _ if times.windowed => turn,
            _ => due,
        };
        self.begin(key, (time, if times.is_ordered { turn } else { time }), cx);
        if times.windowed && due < Time::MAX {
            times.closed = times.closed.max(due);
        }
        self.fired += 1;
        let before = (cx.semantics == Semantics::AtLeastOnce).then(|| table.snapshot());
        table.take_timer(due);
        let sets_none = !times.windowed && due > step.sound_horizon;
        let others = sets_none.then(|| Vec::from_iter(table.timers().iter()));
        let outcome = guard(|| logic.fire(table, due, cx)).map_err(|error| table.blame(error))?;
        if let (Err((cause, error)), Some(before)) = (&outcome, before) {
            let why = format!("with over {SNAPSHOT_ENTRIES} entries, its timer cannot be undone");
            table
                .replace(&before.ok_or_else(|| {
                    cx.failure(*cause, error.clone().context(why)).into_fatal(1)
                })?)?;
        } else if let Some(others) = others {
            let new = table
                .timers()
                .iter()
                .filter(|it| *it > turn.max(due) && others.binary_search(it).is_err());
            let new = Vec::from_iter(new);
            self.dropped += u64::from(!new.is_empty());
            new.into_iter().for_each(|due| table.take_timer(due));
        }
        trace_value(key, (table, times), cx);
        self.end(outcome, logic, cx)?;
        let next = table.due().filter(|_| table.has_value());
        let stands_still =
            table.timers().first().is_some_and(|next| next <= due.max(turn)) && !times.windowed;
        self.standstill =
            if stands_still && times.has_event_time { self.standstill + 1 } else { 0 };
        if self.standstill > STANDSTILL {
            return Err(table.blame(Error::permanent(format_args!(
                "its timer has set itself {STANDSTILL} times in a row for a time that has passed; set \
                 it with `set_timer_in`, and a delay above zero"
            ))));
        }
        table.leave()?;
        if let Some(next) =
            next.filter(|_| stands_still && !times.has_event_time && self.stalled.is_none())
        {
            self.postponed.extend(table.queue.known.take(&(next, timer.1)));
        }
        Ok(())
    }

    /// Removes the key that the table is at. If only a stray time has led here, it stays instead.
    fn expire(
        &self,
        key: &SortKey,
        is_sound: bool,
        parts: &mut Parts,
        cx: &mut Context,
    ) -> Result<()> {
        if !is_sound {
            parts.table.spare();
            return Ok(());
        }
        if parts.upkeep.news.as_mut().is_some_and(|news| news.untold.remove(key)) {
            parts.tell(key, self.rank, cx)?;
        }
        parts.table.remove()
    }

    fn end(
        &mut self,
        outcome: Result<(), (Cause, Error)>,
        logic: &mut Box<dyn AnyMachine>,
        cx: &mut Context,
    ) -> Result<()> {
        let Err((cause, error)) = outcome else {
            self.backoff.succeeded();
            return Ok(());
        };
        if cx.semantics == Semantics::AtLeastOnce {
            self.backoff.failed(cause, error, cx)?;
            self.stalled = Some(self.now);
        } else {
            cx.fail(cause, error);
        }
        if cause == Cause::Panic { logic.rebuild(cx.task()) } else { Ok(()) }
    }

    /// How far the task can go at the next barrier.
    fn reach(&mut self, step: &Step, Parts { table, times, room, .. }: &mut Parts) -> Option<Turn> {
        if step.until.time < step.goal || self.fired > self.budget {
            let share = self.budget as f64 / self.fired.max(1) as f64;
            let span = self.span.as_secs_f64() * share.min(FASTEST_GROWTH.into());
            self.span = Duration::try_from_secs_f64(span).unwrap_or(Duration::MAX).max(INSTANT);
        }
        // Until a step has passed the horizon, that may still grow.
        let counts =
            |due: Time| !times.is_left(due, step) || step.until.time <= step.horizon + INSTANT;
        let turn = |due: Time| counts(due).then(|| times.turn_of(due, step));
        let mut timers = table.queue.certain();
        let first = timers.next().and_then(|(due, _)| turn(*due));
        let first = first.into_iter().chain(room.first().map(|it| it.turn)).min();
        let last =
            (table.queue.known.len() > self.budget).then(|| timers.nth(self.budget - 1)).flatten();
        // A step must go just past the frontier, for the timers beyond it to be read.
        let past = |(due, key): (Time, &[u8])| (due, SortKey::from_slice(&[key, &[0]].concat()));
        let stops = last.cloned().into_iter().chain(table.queue.frontier().map(past));
        let stops = stops.filter_map(|(due, key)| Some(Turn { time: turn(due)?, key }));
        stops.chain(first.map(|first| Turn::at(first + self.span))).min()
    }

    /// Ends a barrier.
    pub fn report(
        &mut self,
        step: Option<&Step>,
        parts: &mut Parts,
        report: &mut Report,
    ) -> Result<()> {
        // The timer after the budget is where the next step ends.
        parts.table.queue.draw(self.budget + 1)?;
        self.ready.drain(..).for_each(|tuple| parts.room.add(tuple));
        let stalled = self.stalled.take();
        // After a barrier without a step may come the one that closes all.
        let (goal, horizon) = (Time::MIN, Time::MAX);
        let standing = Step { until: Turn::at(goal), goal, horizon, sound_horizon: horizon };
        report.times.reach = self.reach(step.unwrap_or(&standing), parts);
        report.times.is_stalled = stalled.is_some();
        let Parts { logic, table, times, upkeep, .. } = parts;
        let (emits, news) = (logic.emits(), upkeep.news.as_ref());

        report.pending = emits.pending() + usize::from(stalled.is_some());

        let unacked = emits.earliest().into_iter().chain(stalled);
        report.times.acked = step.map(|step| unacked.fold(step.until.time, Time::min));
        report.times.delays = times.delays;
        (report.fired, self.fired) = (mem::take(&mut self.has_moved), 0);
        table.queue.known.extend(self.postponed.drain(..));
        // The end of the input closes only what there was.
        let passed = step.filter(|it| it.goal < Time::MAX).map_or(Time::MIN, |it| it.until.time);
        times.closed = times.closed.max(passed);
        let must_last =
            times.windowed || times.is_ordered || news.is_some() && times.has_event_time;
        report.closed = Some(times.closed).filter(|it| must_last && *it > Time::MIN);
        Ok(())
    }
}
