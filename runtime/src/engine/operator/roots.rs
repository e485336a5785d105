//! What the owners of roots have in common: spouts, cutters, and states that fire timers.

use std::collections::BTreeMap;

use crate::{
    Cause, Error, Result, Time,
    acker::{Acker, History},
    engine::{
        context::Context,
        message::{Committed, Need, ToCoordinator},
    },
    held::{Anchor, Root},
};

/// The pending roots of a task, and the replays that wait out their backoff.
pub(super) struct Roots<P, R> {
    pub acker: Acker<P>,
    replays: BTreeMap<(Time, u64), (R, History)>,
    scheduled: u64,
}

impl<P, R> Roots<P, R> {
    pub fn new(acker: Acker<P>) -> Self {
        Self { acker, replays: BTreeMap::new(), scheduled: 0 }
    }

    /// Starts a tree, and anchors all that `emit` sends to it.
    pub fn track<T>(
        &mut self,
        (payload, mut history): (P, History),
        cx: &mut Context,
        emit: impl FnOnce(&mut Context) -> T,
    ) -> T {
        history.emitted = cx.now;
        let guard = cx.new_id();
        let root = Root { owner: cx.id, serial: self.acker.open(payload, history, cx.txid, guard) };
        cx.anchors.set([Anchor { root, part: Anchor::WHOLE }]);
        let result = emit(cx);
        cx.acks.toggle(root, guard);
        cx.anchors.set([]);
        result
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

/// Asks for an early end of the round, but only after progress, so that a stall does not spin.
pub(super) struct Urge {
    progressed: bool,
    asked: bool,
}

impl Urge {
    pub fn new() -> Self {
        Self { progressed: true, asked: false }
    }

    pub fn progress(&mut self) {
        self.progressed = true;
    }

    pub fn ask(&mut self, need: Need, cx: &mut Context) {
        if self.progressed && !self.asked {
            // A barrier alone frees nothing, so a commit may be asked for straight after it.
            (self.progressed, self.asked) = (need == Need::Barrier, true);
            cx.tell(ToCoordinator::Hurry(need));
        }
    }

    pub fn end_round(&mut self) {
        self.asked = false;
    }
}

/// Paces the tries of a call that is made again in place.
#[derive(Default)]
pub(super) struct Patience {
    history: History,
    until: Option<Time>,
}

impl Patience {
    pub fn is_waiting(&self, cx: &mut Context) -> bool {
        cx.held_up |= self.until.is_some();
        let until = self.until.filter(|until| *until > cx.now);
        until.inspect(|&until| cx.wake_at(until)).is_some()
    }

    pub fn succeeded(&mut self) {
        if self.until.is_some() {
            *self = Self::default();
        }
    }

    /// Errs once the retries are spent.
    pub fn failed(&mut self, cause: Cause, error: Error, cx: &mut Context) -> Result<()> {
        if error.is_verdict() {
            return Err(error);
        }
        let failure = cx.failure(cause, error);
        cx.count_failures(&failure, 1);
        let until = cx.now + self.history.judge_call(failure.clone(), cx.job.retries)?;
        cx.warn(&failure, "trying again");
        cx.wake_at(until);
        self.until = Some(until);
        Ok(())
    }
}
