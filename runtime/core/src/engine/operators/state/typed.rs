//! The typed half of a state's task: its logic and its outlet.

use std::marker::PhantomData;

use super::emits::{Durable, Emits};
use crate::api::{Result, Shape, SortKey, Task, Time};
use crate::engine::protocol::{Batch, Make, Mode, Parcel, Round};
use crate::engine::task::{Context, Emitter, Fed, Flush, Outlet};
use crate::state::{logic::Machine, table::Table};

/// How far time has got in a state's task.
pub struct Times {
    pub has_event_time: bool,
    pub windowed: bool,
    /// Windows that end by this time have closed.
    pub closed: Time,
    /// The latest time of any tuple.
    pub newest: Time,
}

impl Times {
    /// The time of the current tuple, and the watermark that it is judged by.
    #[inline]
    fn of_tuple(&mut self, cx: &Context) -> (Time, Time) {
        let (time, watermark) = match self.has_event_time {
            true => (cx.stamp.time, cx.stamp.watermark.max(self.closed)),
            // By the clock, a tuple goes to the first window that is still open.
            false if self.windowed => (cx.now.max(self.closed), Time::MIN),
            false => (cx.now, Time::MIN),
        };
        self.newest = self.newest.max(time);
        (time, watermark)
    }
}

pub trait AnyMachine {
    /// Gives `each` the key of every tuple that is left.
    fn keys(&self, parcel: &mut dyn Parcel, each: &mut dyn FnMut(&SortKey));
    fn apply(
        &mut self,
        parcel: &mut dyn Parcel,
        at: (&mut Table, &mut Times),
        cx: &mut Context,
    ) -> Result<Fed>;
    /// Fires the timer of the key that the table is at.
    fn fire(&mut self, table: &mut Table, due: Time, cx: &mut Context) -> Result<()>;
    fn emits(&mut self) -> &mut Emits;
    /// Sends a tuple that it has kept.
    fn send_again(&mut self, json: &str, cx: &mut Context) -> Result<()>;
    fn rebuild(&mut self, task: Task) -> Result<()>;
    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context);
}

pub struct Typed<M, S: Shape, X: Machine<S>, O> {
    pub machine: X,
    pub make: Make<X>,
    pub outlet: Durable<O, X::Out>,
    pub types: PhantomData<fn(M, S)>,
}

#[inline]
fn sorted<'a, S: Shape>(key: &S::Owned, bytes: &'a mut SortKey) -> &'a SortKey {
    bytes.clear();
    S::write_sorted(S::lend(key), bytes);
    bytes
}

impl<M: Mode, S: Shape, X: Machine<S>, O: Outlet<X::Out>> AnyMachine for Typed<M, S, X, O> {
    fn keys(&self, parcel: &mut dyn Parcel, each: &mut dyn FnMut(&SortKey)) {
        let bytes = &mut SortKey::new();
        for (key, _) in Batch::<(S::Owned, X::Item)>::of(parcel).rest() {
            each(sorted::<S>(key, bytes));
        }
    }

    fn apply(
        &mut self,
        parcel: &mut dyn Parcel,
        (table, times): (&mut Table, &mut Times),
        cx: &mut Context,
    ) -> Result<Fed> {
        let bytes = &mut SortKey::new();
        Batch::<(S::Owned, X::Item)>::of(parcel).each::<M>(usize::MAX, cx, |(key, item), cx| {
            let (time, watermark) = times.of_tuple(cx);
            if !table.enter(sorted::<S>(&key, bytes), cx.txid)? {
                return Ok(());
            }
            let out = &mut Emitter::<M, _>::new(&mut self.outlet, cx);
            let applied = self.machine.apply(item, &mut table.slot(time, watermark).1, out);
            applied.and(table.leave())
        })
    }

    fn fire(&mut self, table: &mut Table, due: Time, cx: &mut Context) -> Result<()> {
        if !X::TIMERS {
            return Ok(());
        }
        let (key, mut slot) = table.slot(due, Time::MIN);
        self.machine.fire(key, &mut slot, &mut Emitter::<M, _>::new(&mut self.outlet, cx))
    }

    fn emits(&mut self) -> &mut Emits {
        &mut self.outlet.emits
    }

    fn send_again(&mut self, json: &str, cx: &mut Context) -> Result<()> {
        if M::TRACKED
            && let Durable { outlet, codec: Some(codec), .. } = &mut self.outlet
        {
            let tuple = (codec.decode)(json)?;
            cx.counters.emitted += 1;
            cx.send_guarded(|cx| outlet.send::<M>(tuple, cx));
        }
        Ok(())
    }

    fn rebuild(&mut self, task: Task) -> Result<()> {
        self.machine = (self.make)(task)?;
        Ok(())
    }

    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        self.outlet.flush(barrier, cx);
    }
}
