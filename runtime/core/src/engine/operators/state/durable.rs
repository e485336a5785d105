//! Makes what a state's timers emit durable. At least once, each firing is the root of a tree, and a
//! snapshot of its slot stays in the store until that tree is acked. A replay fires on the snapshot.

use std::{cell::Cell, collections::BTreeSet, mem, rc::Rc};

use serde::{Deserialize, Serialize};

use super::typed::AnyMachine;
use crate::acker::{Acker, History, Tree};
use crate::api::{Entry, Record, Result, Semantics, Stamp, Time, guard};
use crate::engine::operators::roots::Roots;
use crate::engine::task::{Building, Context};
use crate::state::{
    codec::{decode, encode},
    table::Table,
};

#[derive(Serialize, Deserialize)]
pub struct Firing {
    /// Its key in the store, if it is there.
    #[serde(skip)]
    pub id: Cell<Option<Box<str>>>,
    pub key: String,
    pub value: String,
    pub due: i64,
    /// The event time of its output.
    pub time: i64,
}

pub struct Durable {
    pub roots: Roots<Rc<Firing>, Rc<Firing>>,
    /// Holds a snapshot while it fires.
    scratch: Table,
    changes: Vec<(String, Option<Record>)>,
    /// Stored firings that were acked.
    forgotten: BTreeSet<String>,
}

impl Durable {
    pub fn new(scratch: Table, building: &Building<'_>) -> Result<Self> {
        let (cx, mut roots) = (&*building.cx, Roots::new(Acker::of_tuples()));
        let own = building.committed().firings.iter().skip(cx.task().index);
        for (id, json) in own.step_by(cx.task().count) {
            let firing: Firing = decode(json)?;
            firing.id.set(Some(id.as_str().into()));
            roots.replay_at(cx.now, Rc::new(firing), History::new(cx.txid));
        }
        Ok(Self { roots, scratch, changes: Vec::new(), forgotten: BTreeSet::new() })
    }

    /// Makes `firing` the root of all that `fire` emits.
    pub fn track<T>(
        &mut self,
        firing: Firing,
        cx: &mut Context,
        fire: impl FnOnce(&mut Context) -> T,
    ) -> Result<T> {
        let (firing, emitted) = (Rc::new(firing), cx.counters.emitted);
        let outcome = self.roots.track((firing.clone(), History::new(cx.txid)), cx, fire);
        if cx.counters.emitted > emitted && cx.job.has_store {
            let id = format!("{}.{}.{}", cx.txid, cx.task().index, self.changes.len());
            let value = Some(Entry { json: encode(&*firing)?, due: None });
            firing.id.set(Some(id.as_str().into()));
            self.changes.push((id, Some(Record { txid: 0, value, previous: None })));
        }
        Ok(outcome)
    }

    /// Judges the trees that have ended, and makes a replay that is due. Returns whether it did.
    pub fn poll(&mut self, logic: &mut dyn AnyMachine, cx: &mut Context) -> Result<bool> {
        while let Some(Tree { payload: firing, mut history, failures, .. }) =
            self.roots.acker.next_ended()
        {
            let Some((_, failure)) = failures.into_iter().next() else {
                self.forgotten.extend(firing.id.take().map(String::from));
                continue;
            };
            let wait = history.judge_call(failure.clone(), cx.job.retries)?;
            cx.warn(&failure, "replaying the timer's output");
            cx.counters.replayed += 1;
            self.roots.replay_at(cx.now + wait, firing, history);
        }
        let Some((firing, history)) = self.roots.next_replay(cx) else { return Ok(false) };
        let (table, due) = (&mut self.scratch, Time::from_micros(firing.due));
        table.enter(&table.keys.parse(&firing.key, 1)?.0, cx.txid)?;
        table.replace(Some(&Entry { json: firing.value.clone(), due: None }))?;
        cx.unanchor();
        cx.stamp = Stamp::at(Time::from_micros(firing.time));
        let mut fire = |cx: &mut Context| {
            if let Err((cause, error)) = guard(|| logic.fire(table, due, cx))? {
                cx.fail(cause, error);
            }
            table.replace(None)?;
            table.leave().map(|()| true)
        };
        if cx.semantics == Semantics::AtLeastOnce {
            return self.roots.track((firing, history), cx, fire);
        }
        self.forgotten.extend(firing.id.take().map(String::from));
        fire(cx)
    }

    /// The earliest event time of output that is not acked.
    pub fn earliest(&self) -> Option<Time> {
        let unacked =
            self.roots.acker.trees().map(|tree| &tree.payload).chain(self.roots.replays());
        unacked.map(|firing| Time::from_micros(firing.time)).min()
    }

    pub fn take_changes(&mut self) -> Vec<(String, Option<Record>)> {
        let mut changes = mem::take(&mut self.changes);
        changes.retain(|(id, _)| !self.forgotten.contains(id));
        changes.extend(mem::take(&mut self.forgotten).into_iter().map(|id| (id, None)));
        changes
    }
}
