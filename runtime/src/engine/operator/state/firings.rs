//! Timers that fire. At least once, each firing is the root of a tree, and a snapshot of its slot
//! stays in the store until that tree is acked. A replay fires on the snapshot.

use std::{cell::Cell, rc::Rc, time::Duration};

use serde::{Deserialize, Serialize};

use super::StateTask;
use crate::{
    Cause, Error, Result, Shape, Slot, Time,
    acker::{History, Tree},
    engine::{
        context::Context,
        operator::Flow,
        outlet::{Emitter, Outlet},
        plan::Mode,
    },
    held::Stamp,
    key::{from_text, to_text},
    state::{
        codec::{decode, encode},
        logic::Machine,
    },
    store::{Entry, Record},
    unwind::guard,
};

#[derive(Serialize, Deserialize)]
pub(super) struct Firing {
    /// Its key in the store, if it is there.
    #[serde(skip)]
    pub id: Cell<Option<Box<str>>>,
    key: String,
    value: String,
    due: i64,
    /// The event time of its output.
    pub time: i64,
}

impl<M: Mode, S: Shape, X: Machine<S>, O: Outlet<X::Out>> StateTask<M, S, X, O> {
    /// Fires some of the timers that are due by `limit`.
    pub(super) fn fire_due(&mut self, limit: Time, cx: &mut Context) -> Result<Flow> {
        let due = self.table.books.timers.iter().take_while(|(due, _)| *due <= limit);
        let due: Vec<_> = due.take(cx.job.sizes.batch).cloned().collect();
        if due.is_empty() {
            return Ok(Flow::Done);
        }
        if !self.table.ensure(due.iter().map(|(_, key)| key), cx)? {
            return Ok(Flow::Waiting);
        }
        for (due, key) in due {
            if cx.ports.blocked {
                break;
            }
            self.fire(due, key, limit, cx)?;
        }
        Ok(Flow::Yielded)
    }

    fn fire(&mut self, due: Time, key: S::Owned, limit: Time, cx: &mut Context) -> Result<()> {
        let time = match due {
            // A count window is not due at any time.
            Time::MIN | Time::MAX => self.newest.max(self.floor),
            _ if X::WINDOWED => due - Duration::from_micros(1),
            _ => due,
        };
        if X::WINDOWED && due < Time::MAX {
            self.floor = self.floor.max(due);
        }
        self.fired = true;
        cx.unanchor();
        cx.stamp = Stamp::at(time);
        let (emitted, mut next_due) = (cx.counters.emitted, Some(due));
        let (mut outcome, mut firing, mut is_stale) = (Ok(Ok(())), None, true);
        self.table.visit(key.clone(), (cx.txid, due, Time::MIN), |key, slot| {
            next_due = slot.timer();
            let Some(value) = slot.get().filter(|_| next_due == Some(due)) else { return Ok(()) };
            is_stale = false;
            let snapshot = M::TRACKED.then(|| encode(value)).transpose()?;
            slot.clear_timer();
            let mut fire = |cx: &mut Context| {
                guard(|| {
                    self.machine.fire(key, slot, &mut Emitter::<M, O>::new(&mut self.outlet, cx))
                })
            };
            if let Some(value) = snapshot {
                let (key, micros) = (to_text::<S>(key)?, (due.as_micros(), time.as_micros()));
                let root = Rc::new(Firing {
                    id: Cell::new(None),
                    key,
                    value,
                    due: micros.0,
                    time: micros.1,
                });
                outcome = self.firings.track((root.clone(), History::new(cx.txid)), cx, fire);
                if outcome != Ok(Ok(())) {
                    slot.set(decode(&root.value)?);
                    slot.set_timer(due);
                }
                firing = Some(root);
            } else {
                outcome = fire(cx);
            }
            next_due = slot.timer();
            Ok(())
        })?;

        if is_stale {
            self.table.books.timers.remove(&(due, key.clone()));
        }
        let failed = outcome != Ok(Ok(()));
        match outcome? {
            Ok(()) => self.failing_timers.retain(|failing, _| *failing != key),
            Err((cause, error)) => self.timer_failed(&key, cause, error, cx)?,
        }
        if let Some(firing) = firing.filter(|_| cx.counters.emitted > emitted && self.stores) {
            let id = format!("{}.{}.{}", cx.txid, cx.task().index, self.firing_changes.len());
            let value = Some(Entry { json: encode(&*firing)?, due: None });
            firing.id.set(Some(id.as_str().into()));
            self.firing_changes.push((id, Some(Record { txid: 0, value, previous: None })));
        }
        // A timer that is set again must not fire for ever: it waits for the next round, or, at the
        // end of the input, for the next run.
        let Some(timer) = next_due.map(|next| (next, key)) else { return Ok(()) };
        let may_fire = X::WINDOWED || timer.0 > due && limit < Time::MAX;
        if failed || !may_fire {
            self.table.books.timers.remove(&timer);
            self.postponed.extend((failed || limit < Time::MAX).then_some(timer));
        }
        Ok(())
    }

    fn timer_failed(
        &mut self,
        key: &S::Owned,
        cause: Cause,
        error: Error,
        cx: &mut Context,
    ) -> Result<()> {
        if M::TRACKED {
            let failure = cx.failure(cause, error);
            cx.count_failures(&failure, 1);
            let history = self.failing_timers.entry(key.clone()).or_default();
            history.judge_call(failure.clone(), cx.job.retries)?;
            cx.warn(&failure, "the timer will fire again");
        } else {
            cx.fail(cause, error);
        }
        if cause == Cause::Panic { self.rebuild(cx) } else { Ok(()) }
    }

    fn forget(&mut self, firing: &Firing) {
        self.forgotten.extend(firing.id.take().map(String::from));
    }

    pub(super) fn judge(&mut self, tree: Tree<Rc<Firing>>, cx: &mut Context) -> Result<()> {
        let Tree { payload: firing, mut history, failures, .. } = tree;
        let Some((_, failure)) = failures.into_iter().next() else {
            self.forget(&firing);
            return Ok(());
        };
        let wait = history.judge_call(failure.clone(), cx.job.retries)?;
        cx.warn(&failure, "replaying the timer's output");
        cx.counters.replayed += 1;
        self.firings.replay_at(cx.now + wait, firing, history);
        Ok(())
    }

    pub(super) fn fire_again(
        &mut self,
        firing: Rc<Firing>,
        history: History,
        cx: &mut Context,
    ) -> Result<()> {
        let (key, mut value) = (from_text::<S>(&firing.key)?, Some(decode(&firing.value)?));
        let (time, horizon) = (Time::from_micros(firing.due), Time::MIN);
        let mut slot =
            Slot { value: &mut value, due: &mut None, changed: &mut false, time, horizon };
        cx.unanchor();
        cx.stamp = Stamp::at(Time::from_micros(firing.time));
        let mut fire = |cx: &mut Context| {
            let out = &mut Emitter::<M, O>::new(&mut self.outlet, cx);
            if let Err((cause, error)) = guard(|| self.machine.fire(&key, &mut slot, out))? {
                cx.fail(cause, error);
            }
            Ok(())
        };
        if M::TRACKED {
            return self.firings.track((firing, history), cx, fire);
        }
        fire(cx)?;
        self.forget(&firing);
        Ok(())
    }
}
