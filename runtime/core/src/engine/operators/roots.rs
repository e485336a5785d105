//! What the owners of roots have in common: spouts, cutters, and states that emit.

use std::collections::BTreeMap;

use crate::acker::{Acker, History};
use crate::api::{Anchor, Cause, Error, Root, Time};
use crate::engine::protocol::Committed;
use crate::engine::task::Context;

/// The pending roots of a task, and the replays that wait out their backoff.
pub struct Roots<P, R> {
    pub acker: Acker<P>,
    replays: BTreeMap<(Time, u64), (R, History)>,
    scheduled: u64,
}

impl<P, R> Roots<P, R> {
    pub fn new(acker: Acker<P>) -> Self {
        Self { acker, replays: BTreeMap::new(), scheduled: 0 }
    }

    /// Starts a tree. It stays open until the caller has toggled the guard that comes with its root.
    pub fn open(&mut self, (payload, mut history): (P, History), cx: &mut Context) -> (Root, u64) {
        history.emitted = cx.now;
        let guard = cx.new_id();
        (Root { owner: cx.id, serial: self.acker.open(payload, history, cx.txid, guard) }, guard)
    }

    /// Starts a tree, and anchors all that `emit` sends to it.
    pub fn track(&mut self, root: (P, History), cx: &mut Context, emit: impl FnOnce(&mut Context)) {
        let (root, guard) = self.open(root, cx);
        cx.anchors.set([Anchor { root, part: Anchor::WHOLE }]);
        emit(cx);
        cx.acks.toggle(root, guard);
        cx.anchors.set([]);
    }

    pub fn replay_at(&mut self, time: Time, replay: R, history: History) {
        self.scheduled += 1;
        self.replays.insert((time, self.scheduled), (replay, history));
    }

    pub fn next_replay(&mut self, cx: &mut Context) -> Option<(R, History)> {
        let first = self.replays.first_entry()?;
        if first.key().0 > cx.now {
            cx.wake_at(first.key().0);
            return None;
        }
        Some(first.remove())
    }

    pub fn replays(&self) -> impl Iterator<Item = &R> {
        self.replays.values().map(|(replay, _)| replay)
    }

    pub fn pending(&self) -> usize {
        self.acker.pending() + self.replays.len()
    }

    /// The round of the oldest first emit.
    pub fn oldest(&self) -> Option<u64> {
        let waiting = self.replays.values().map(|(_, history)| history);
        self.acker.trees().map(|tree| &tree.history).chain(waiting).map(|h| h.born).min()
    }

    pub fn time_out(&mut self, committed: &Committed, cx: &mut Context) {
        let why = || {
            let timeout = humantime::format_duration(cx.job.timeout);
            let mut why = format!("a tuple was not done within {timeout}");
            if !committed.holders.is_empty() {
                let name = |&node: &usize| cx.job.plan.nodes[node].spec.name;
                let holders = Vec::from_iter(committed.holders.iter().map(name)).join("` and `");
                why +=
                    &format!(", while `{holders}` held tuples without `ack`, `fail` or `extend`");
            }
            cx.failure(Cause::Timeout, Error::new(why))
        };
        let ended = self.acker.ended();
        self.acker.age(committed.txid, cx.now, cx.job.timeout, why);
        if self.acker.ended() > ended {
            cx.count_failures(&why(), (self.acker.ended() - ended) as u64);
        }
    }
}
