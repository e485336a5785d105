//! Fires the timers of a state's task, at a barrier.

use std::{cell::Cell, collections::BTreeMap, mem, time::Duration};

use super::{
    durable::{Durable, Firing},
    typed::{AnyMachine, Times},
};
use crate::acker::History;
use crate::api::{Cause, Error, Result, Semantics, SortKey, Stamp, Time, guard};
use crate::engine::protocol::Report;
use crate::engine::task::Context;
use crate::state::table::Table;

const INSTANT: Duration = Duration::from_micros(1);

/// A state's logic, with all that it works on.
pub struct Parts {
    pub logic: Box<dyn AnyMachine>,
    pub table: Table,
    pub times: Times,
    pub durable: Durable,
}

#[derive(Default)]
pub struct Timers {
    fired: bool,
    /// Those that sit out the rest of this barrier.
    postponed: Vec<(Time, SortKey)>,
    failing: BTreeMap<SortKey, History>,
}

impl Timers {
    /// Fires the timer of a key that is in the table.
    pub fn fire(
        &mut self,
        (due, key): (Time, SortKey),
        watermark: Time,
        Parts { logic, table, times, durable }: &mut Parts,
        cx: &mut Context,
    ) -> Result<()> {
        let time = match due {
            // A count window is not due at any time.
            Time::MIN | Time::MAX => times.newest.max(times.closed),
            _ if times.windowed => due - INSTANT,
            _ => due,
        };
        if times.windowed && due < Time::MAX {
            times.closed = times.closed.max(due);
        }
        self.fired = true;
        cx.unanchor();
        cx.stamp = Stamp::at(time);
        let mut outcome = Ok(());
        if table.enter(&key, cx.txid)? && table.timer().is_some_and(|timer| *timer == Some(due)) {
            let tracked = cx.semantics == Semantics::AtLeastOnce;
            let before = if tracked { table.visited()? } else { None };
            table.timer().into_iter().for_each(|timer| *timer = None);
            let text = before.as_ref().map(|_| table.keys.text(&key)).transpose()?;
            let mut fire = |cx: &mut Context| guard(|| logic.fire(table, due, cx));
            outcome = match text.zip(before.clone()) {
                Some((key, before)) => {
                    let (due, time) = (due.as_micros(), time.as_micros());
                    let firing = Firing { id: Cell::new(None), key, value: before.json, due, time };
                    durable.track(firing, cx, fire)??
                }
                None => fire(cx)?,
            };
            if tracked && outcome.is_err() {
                table.replace(before.as_ref())?;
            }
        } else {
            table.timers.remove(&(due, key.clone()));
        }
        let next_due = table.timer().map_or(Some(due), |timer| *timer);
        table.leave()?;

        let failed = outcome.is_err();
        match outcome {
            Ok(()) => drop(self.failing.remove(&key)),
            Err((cause, error)) => {
                self.failed(&key, cause, error, cx)?;
                if cause == Cause::Panic {
                    logic.rebuild(cx.task())?;
                }
            }
        }
        // A timer that is set again must not fire for ever: it waits for the next round, or, at the
        // end of the input, for the next run.
        let Some(timer) = next_due.map(|next| (next, key)) else { return Ok(()) };
        if failed || !(times.windowed || timer.0 > due && watermark < Time::MAX) {
            table.timers.remove(&timer);
            self.postponed.extend((failed || watermark < Time::MAX).then_some(timer));
        }
        Ok(())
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

    /// Ends a barrier at which those up to `watermark` have fired.
    pub fn report(&mut self, watermark: Option<Time>, parts: &mut Parts, report: &mut Report) {
        let Parts { table, times, durable, .. } = parts;
        let failing = self.postponed.iter().filter(|(_, key)| self.failing.contains_key(key));
        let failing = Vec::from_iter(failing.map(|(due, _)| *due - INSTANT));
        report.pending = durable.roots.pending() + failing.len();
        let unacked = durable.earliest().into_iter().chain(failing);
        report.times.acked = watermark.map(|watermark| unacked.fold(watermark, Time::min));
        report.fired = mem::take(&mut self.fired);
        table.timers.extend(self.postponed.drain(..));
        times.closed =
            watermark.filter(|it| *it < Time::MAX).unwrap_or(Time::MIN).max(times.closed);
        report.closed = Some(times.closed).filter(|closed| times.windowed && *closed > Time::MIN);
    }
}
