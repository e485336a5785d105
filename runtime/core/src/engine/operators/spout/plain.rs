//! The task of a plain spout. Each emit with an id gets exactly one `ack` or `fail`.

use std::{any::Any, collections::VecDeque, mem};

use super::feed::Feed;
use crate::acker::{Acker, History, Tree};
use crate::api::{Cause, Error, Failure, Maker, Next, Result, Semantics, Time};
use crate::engine::operators::{
    pacing::{Backoff, Hurry},
    roots::Roots,
};
use crate::engine::protocol::{Ending, IDLE_POLL, Notice, Report, Round};
use crate::engine::task::{Building, Context, Flow, MakePlain, Operator, PlainSource};
use crate::time::{PartitionId, partition_id};

/// Exactly once: the most tuples in one batch, since their ids are kept until it commits.
const BATCH_TUPLES: usize = 100_000;

pub struct PlainTask {
    kept: Kept,
    feed: Box<dyn Feed>,
    roots: Roots<Sent, (Sent, Failure)>,
    /// Of the tuples in `feed`.
    tickets: VecDeque<Option<u64>>,
    partition: PartitionId,
    in_round: usize,
    stopping: bool,
    /// Whether its last call had more, and whether it must let other partitions catch up.
    is_busy: bool,
    waits: bool,
    others_wait: bool,
    rests_until: Time,
    backoff: Backoff,
    hurry: Hurry,
}

/// What outlives an abort.
struct Kept {
    source: Box<dyn PlainSource>,
    /// Exactly once: the batch, the ticket and the time of each emit.
    uncommitted: VecDeque<(u64, u64, Time)>,
    exhausted: bool,
}

struct Sent {
    ticket: u64,
    /// For a dead letter, what it died of.
    letter: Option<Failure>,
}

impl PlainTask {
    pub fn new(make: &MakePlain, feed: Box<dyn Feed>, building: &mut Building<'_>) -> Result<Self> {
        let mut kept = match building.salvaged::<Kept>() {
            Some(kept) => kept,
            None => {
                let seed = building.cx.rng.u64(..);
                let source = make(building.cx.task(), seed, building.waker.clone())?;
                Kept { source, uncommitted: VecDeque::new(), exhausted: false }
            }
        };
        let (cx, mut roots) = (&mut *building.cx, Roots::new(Acker::of_tuples()));
        if let Some(failure) = &building.start.failure {
            for (_, ticket, _) in kept.uncommitted.drain(..) {
                let replay = (Sent { ticket, letter: None }, failure.clone());
                roots.replay_at(cx.now, replay, History::new(cx.txid));
            }
        }
        cx.set_maker(Maker::partition(cx.node, &format!("{:04}", cx.task().index)));
        Ok(Self {
            kept,
            feed,
            roots,
            tickets: VecDeque::new(),
            partition: partition_id(cx.node().spec.name, &cx.task().index.to_string()),
            in_round: 0,
            stopping: building.start.stopping,
            is_busy: true,
            waits: false,
            others_wait: false,
            rests_until: Time::MIN,
            backoff: Backoff::default(),
            hurry: Hurry::default(),
        })
    }

    fn emit_all(&mut self, history: &History, letter: Option<&Failure>, cx: &mut Context) {
        while let Some(ticket) = self.tickets.pop_front() {
            self.in_round += 1;
            cx.counters.emitted += 1;
            cx.stamp = cx.stamp.read(cx.now, self.partition, history.is_replay());
            let feed = &mut self.feed;
            let mut send = |cx: &mut Context| {
                cx.send_guarded(|cx| match letter {
                    Some(_) => feed.divert(letter, cx),
                    None => feed.send(1, cx),
                });
            };
            match ticket {
                Some(ticket) if cx.semantics == Semantics::AtLeastOnce => {
                    let sent = Sent { ticket, letter: letter.cloned() };
                    self.roots.track((sent, history.clone()), cx, send);
                }
                Some(ticket) if cx.semantics == Semantics::ExactlyOnce => {
                    send(cx);
                    self.kept.uncommitted.push_back((cx.txid, ticket, cx.now));
                }
                Some(ticket) => {
                    send(cx);
                    cx.counters.acked += 1;
                    self.kept.source.ack(ticket);
                }
                None => send(cx),
            }
        }
    }

    fn ack(&mut self, ticket: u64, emitted: Time, cx: &mut Context) {
        cx.count_ack(emitted);
        self.kept.source.ack(ticket);
    }

    fn judge(&mut self, tree: Tree<Sent>, cx: &mut Context) -> Result<()> {
        let Tree { payload: mut sent, mut history, failures, .. } = tree;
        if failures.is_empty() {
            self.ack(sent.ticket, history.emitted, cx);
            return Ok(());
        }
        let mut verdict = history.judge(failures, cx.job.retries);
        if let Some((_, failure)) = verdict.replay.pop() {
            cx.warn(&failure, "replaying the tuple");
            self.roots.replay_at(cx.now + verdict.wait, (sent, failure), history);
        } else if let Some((_, failure, tries)) = verdict.dead.pop() {
            if !cx.node().spec.takes_dead_letters || sent.letter.is_some() {
                return Err(failure.into_fatal(tries));
            }
            cx.warn_of_dead_letter(&failure);
            sent.letter = Some(failure.clone());
            self.roots.replay_at(cx.now, (sent, failure), history.for_dead_letters());
        }
        Ok(())
    }

    /// How many more tuples it may emit now.
    fn room(&self, cx: &Context) -> usize {
        match cx.semantics {
            Semantics::AtMostOnce => usize::MAX,
            Semantics::AtLeastOnce => cx.job.max_pending.saturating_sub(self.roots.pending()),
            Semantics::ExactlyOnce => BATCH_TUPLES.saturating_sub(self.in_round),
        }
    }

    fn has_ended(&self) -> bool {
        self.kept.exhausted || self.stopping
    }

    fn read(&mut self, cx: &mut Context) -> Result<bool> {
        if self.has_ended() || cx.paused || self.waits || self.backoff.is_waiting(cx) {
            return Ok(false);
        }
        let limit = self.room(cx).min(cx.job.sizes.batch);
        if limit == 0 {
            self.hurry.ask(Ending::Flush, cx);
            return Ok(false);
        }
        if !mem::take(&mut cx.woken) && cx.now < self.rests_until {
            cx.wake_at(self.rests_until);
            return Ok(false);
        }
        // A call that blocks must not keep the tuples before it waiting.
        let limit = if cx.node().spec.blocking { 1 } else { limit };
        let next = self.kept.source.next(cx.now, limit, (self.feed.queue(), &mut self.tickets));
        if !self.tickets.is_empty() {
            self.hurry.progress();
            self.emit_all(&History::new(cx.txid), None, cx);
        }
        if cx.node().spec.blocking {
            self.flush(None, cx);
        }
        self.is_busy = next == Ok(Next::More) || next.is_err() && cx.node().spec.first;
        if !self.is_busy && mem::take(&mut self.others_wait) {
            Hurry::default().ask(Ending::Defer, cx);
        }
        match next {
            Ok(Next::More) => self.rests_until = Time::MIN,
            Ok(Next::Idle) => self.rests_until = cx.now + IDLE_POLL,
            Ok(Next::IdleFor(rest)) => self.rests_until = cx.now + rest,
            Ok(Next::Exhausted) => {
                self.kept.exhausted = true;
                Hurry::default().ask(cx.job.last_ending(cx.node), cx);
            }
            Err(error) => return self.backoff.failed(Cause::Error, error, cx).map(|()| true),
        }
        self.backoff.succeeded();
        Ok(true)
    }
}

impl Operator for PlainTask {
    fn poll(&mut self, cx: &mut Context) -> Result<bool> {
        let mut worked = false;
        while let Some(tree) = self.roots.acker.next_ended() {
            self.judge(tree, cx)?;
            self.hurry.progress();
        }
        while !cx.ports.blocked
            && let Some(((sent, failure), history)) = self.roots.next_replay(cx)
        {
            let replayed = self.kept.source.fail(
                sent.ticket,
                &failure,
                cx.now,
                (self.feed.queue(), &mut self.tickets),
            );
            replayed.map_err(Error::permanent)?;
            let emits = u64::from(!self.tickets.is_empty());
            match sent.letter.is_some() && !history.has_failed() {
                true => cx.counters.dead_letters += emits,
                false => cx.counters.replayed += emits,
            }
            self.emit_all(&history, sent.letter.as_ref(), cx);
            worked = true;
        }
        worked |= !cx.ports.blocked && self.read(cx)?;
        self.kept.source.custom().move_to(&mut cx.tally.custom);
        Ok(worked)
    }

    fn barrier(&mut self, round: &Round, report: &mut Report, cx: &mut Context) -> Result<Flow> {
        report.pending = self.roots.pending();
        report.times.oldest_root = self.roots.oldest();
        report.unfinished = !self.has_ended();
        report.wants_flush = self.room(cx) == 0;
        report.advanced = mem::take(&mut self.in_round) > 0;
        report.times.open.extend((!self.kept.exhausted).then_some(self.partition));
        report
            .times
            .paused
            .extend((self.kept.exhausted && !cx.job.finishes).then_some(self.partition));
        report.times.busy.extend((self.is_busy && !self.has_ended()).then_some(self.partition));
        self.waits = self.is_busy && round.waiting.contains(&self.partition);
        self.others_wait = self.is_busy && !round.waiting.is_empty();
        self.hurry.end_round();
        Ok(Flow::Done)
    }

    fn notice(&mut self, notice: Notice, cx: &mut Context) -> Result<()> {
        match notice {
            Notice::Acks(acks) => self.roots.acker.apply(acks)?,
            Notice::Stop => self.stopping = true,
            Notice::Committed(committed) => {
                self.roots.time_out(&committed, cx);
                while let Some((_, ticket, emitted)) =
                    self.kept.uncommitted.pop_front_if(|(txid, ..)| *txid <= committed.txid)
                {
                    self.ack(ticket, emitted, cx);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        self.feed.flush(barrier, cx);
    }

    fn pending(&self) -> usize {
        self.roots.pending() + self.kept.uncommitted.len()
    }

    fn salvage(mut self: Box<Self>) -> Option<Box<dyn Any>> {
        self.kept
            .uncommitted
            .extend(self.roots.replays().map(|(sent, _)| (0, sent.ticket, Time::MIN)));
        Some(Box::new(self.kept))
    }
}
