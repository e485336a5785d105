//! Fires the timers of a state's task, at a barrier.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use super::typed::{AnyMachine, Times};
use crate::acker::History;
use crate::api::{
    Cause, Error, Result, Semantics, SortKey, Stamp, Time, entries::SNAPSHOT_ENTRIES, guard,
};
use crate::engine::protocol::Report;
use crate::engine::task::Context;
use crate::state::table::Table;

const INSTANT: Duration = Duration::from_micros(1);

/// A state's logic, with all that it works on.
pub struct Parts {
    pub logic: Box<dyn AnyMachine>,
    pub table: Table,
    pub times: Times,
}

#[derive(Default)]
pub struct Firing {
    /// How many have fired at this barrier.
    pub fired: usize,
    pub is_pausing: bool,
    /// Those that sit out the rest of this barrier.
    postponed: Vec<(Time, SortKey)>,
    failing: BTreeMap<SortKey, History>,
    /// When the input is finished: the last timer that is still to fire, of keys that have fired and
    /// have more.
    horizons: HashMap<SortKey, Option<Time>>,
}

impl Firing {
    /// Fires the earliest timer of a key that is in the table.
    pub fn fire(
        &mut self,
        timer: (Time, SortKey),
        watermark: Time,
        Parts { logic, table, times }: &mut Parts,
        cx: &mut Context,
    ) -> Result<()> {
        table.queue.known.remove(&timer);
        let (due, key) = timer;
        if !table.enter(&key, cx.txid)? {
            self.postponed.push((due, key));
            return Ok(());
        }
        let is_end = watermark == Time::MAX && !times.windowed;
        let horizon = self.horizons.get(&key).copied().unwrap_or(table.timers().last());
        if table.timers().first != Some(due) || horizon < Some(due) {
            return table.leave();
        }
        let time = match due {
            // A count window is not due at any time.
            Time::MIN | Time::MAX => times.newest.max(times.closed),
            _ if times.windowed => due - INSTANT,
            _ => due,
        };
        if times.windowed && due < Time::MAX {
            times.closed = times.closed.max(due);
        }
        self.fired += 1;
        cx.unanchor();
        cx.stamp = Stamp::at(time);
        let before = (cx.semantics == Semantics::AtLeastOnce).then(|| table.snapshot());
        table.take_timer(due);
        let outcome = guard(|| logic.fire(table, due, cx)).map_err(|error| table.blame(error))?;
        let failed = outcome.is_err();
        match (outcome, before) {
            (Ok(()), _) => drop(self.failing.remove(&key)),
            (Err((cause, error)), Some(None)) => {
                let why =
                    format!("with over {SNAPSHOT_ENTRIES} entries, its timer cannot be undone");
                return Err(cx.failure(cause, error.context(why)).into_fatal(1));
            }
            (Err((cause, error)), before) => {
                before.flatten().map_or(Ok(()), |before| table.replace(&before))?;
                self.failed(&key, cause, error, cx)?;
                if cause == Cause::Panic {
                    logic.rebuild(cx.task())?;
                }
            }
        }
        // One that is set again for no later time would stand in the way of the key's others.
        while let Some(again) = table.timers().first.filter(|it| is_end && !failed && *it <= due)
            && table.timers().last() > Some(due)
        {
            table.take_timer(again);
        }
        let next = table.timers().first;
        table.leave()?;

        // A timer that is set again must not fire for ever: it waits for the next round, or, at the
        // end of the input, for the next run.
        let Some(next) = next else {
            self.horizons.remove(&key);
            return Ok(());
        };
        if is_end && !failed {
            self.horizons.insert(key.clone(), horizon.filter(|_| next > due));
        }
        if failed || next <= due && !times.windowed && !is_end {
            table.queue.known.remove(&(next, key.clone()));
            self.postponed.extend((failed || !self.is_pausing).then_some((next, key)));
        } else {
            table.queue.known.insert((next, key));
        }
        Ok(())
    }

    /// No output of a firing that is yet to come is earlier than this, if `next` is the first in the queue.
    pub fn hold_back(&self, next: Time) -> Time {
        let first = self.postponed.iter().map(|(due, _)| *due).fold(next, Time::min);
        if first == Time::MAX { Time::MIN } else { first - INSTANT }
    }

    fn failed(
        &mut self,
        key: &SortKey,
        cause: Cause,
        error: Error,
        cx: &mut Context,
    ) -> Result<()> {
        if cx.semantics != Semantics::AtLeastOnce {
            cx.fail(cause, error);
            return Ok(());
        }
        let failure = cx.failure(cause, error);
        cx.count_failures(&failure, 1);
        self.failing.entry(key.clone()).or_default().judge_call(failure.clone(), cx.job.retries)?;
        cx.warn(&failure, "the timer will fire again");
        Ok(())
    }

    /// Ends a barrier that had this `watermark`.
    pub fn report(&mut self, watermark: Option<Time>, parts: &mut Parts, report: &mut Report) {
        let Parts { logic, table, times } = parts;
        let failing = self.postponed.iter().filter(|(_, key)| self.failing.contains_key(key));
        let failing = Vec::from_iter(failing.map(|(due, _)| *due - INSTANT));
        report.pending = logic.emits().pending() + failing.len();
        let unacked = logic.emits().earliest().into_iter().chain(failing).chain(report.held_back);
        report.times.acked = watermark.map(|watermark| unacked.fold(watermark, Time::min));
        report.fired = std::mem::take(&mut self.fired) > 0;
        table.queue.known.extend(self.postponed.drain(..));
        times.closed =
            watermark.filter(|it| *it < Time::MAX).unwrap_or(Time::MIN).max(times.closed);
        report.closed = Some(times.closed).filter(|closed| times.windowed && *closed > Time::MIN);
    }
}
