//! The one task of a partitioned spout that cuts ranges, deals them to the readers, and knows the
//! positions.
//!
//! The position that it reports is safe to resume from: what was cut under exactly once, and the
//! acked prefix under at least once. At most once with a store, a range waits for its commit.

mod partitions;
mod verdict;

use std::{
    any::Any,
    collections::{BTreeMap, BTreeSet, VecDeque},
    mem,
    time::Duration,
};

use self::{
    partitions::{Partition, Partitions},
    verdict::{Range, judge},
};
use super::{
    pacing::{Backoff, Hurry},
    roots::Roots,
};
use crate::acker::{Acker, History};
use crate::api::{Cause, Cut, Opening, Result, Semantics, Time};
use crate::engine::protocol::{
    AtLeastOnce, AtMostOnce, Ending, IDLE_POLL, Notice, Position, Positions, Report, Round, Slice,
    Span,
};
use crate::engine::task::{Buffers, Building, Context, Flow, Operator, Ranges, Source};
use crate::time::PartitionId;

const SURVEY_INTERVAL: Duration = Duration::from_millis(250);
const LISTING_INTERVAL: Duration = Duration::from_secs(1);
/// At most once with a store: the most ranges that a crash can lose before they are read.
const GATED_RANGES: usize = 256;
/// A partition with fewer ranges than this never waits: a round for each small file would cost more.
const SHORT_STREAK: u32 = 3;

pub struct Cutter {
    source: Box<dyn Ranges>,
    /// Present until `open` has succeeded.
    opening: Option<Opening<Position>>,
    pinned: bool,
    /// Whether the readers may take turns at a partition that is pinned.
    relays: bool,
    gates: bool,
    partitions: Partitions,
    /// Those of all spouts that are to let others catch up.
    waiting: BTreeSet<PartitionId>,
    readers: Buffers<Slice>,
    roots: Roots<Range, Range>,
    /// The batches to repeat, by txid.
    replays: BTreeMap<u64, VecDeque<Span>>,
    /// This batch's ranges, if a replay must repeat them.
    spans: Option<Vec<Span>>,
    /// Ranges that wait for the commit of this round.
    gated: VecDeque<(u64, usize, Slice)>,
    /// The positions for this round's commit.
    moved: Positions,
    /// The positions before which nothing is read again, once this round has committed.
    read: Positions,
    unsettled: VecDeque<(u64, Positions)>,
    /// Unless at least once: the round and the time in which each range was sent.
    uncommitted: VecDeque<(u64, Time)>,
    committed: u64,
    cuts: usize,
    stop: Stop,
    /// Whether its input came to an end before any stop.
    is_exhausted: bool,
    /// Whether the spout has said that it is at its limit.
    full: bool,
    /// Whether it has said that input of a known size is left to read.
    has_backlog: bool,
    next_listing: Time,
    next_survey: Time,
    next_wake: Time,
    backoff: Backoff,
    hurry: Hurry,
}

#[derive(Clone, Copy, PartialEq)]
enum Stop {
    No,
    Asked,
    /// The spout wants its partitions read to their end.
    Draining,
    Ended,
}

impl Cutter {
    pub fn build(building: &mut Building<'_>) -> Result<Box<dyn Operator>> {
        let (job, committed) = (building.cx.job.clone(), building.committed());
        let node = &job.plan.nodes[building.cx.node];
        let (Some(spout), Some(Source::Partitioned(make))) =
            (node.spout(), &building.recipes[building.cx.node].source)
        else {
            unreachable!("only a partitioned spout has a cutter");
        };
        let source = match building.salvaged() {
            Some(source) => source,
            None => make(building.cx.task())?,
        };
        let mut positions = committed.positions.clone();
        // The spout may need a position to recognise the input of a batch that is in doubt.
        for span in committed.replays.values().flatten() {
            positions.entry(span.partition.to_string()).or_insert_with(|| span.to.clone());
        }
        let (semantics, durable) = (job.plan.semantics, job.durable);
        let volatile_state = !durable && job.plan.nodes.iter().any(|node| node.state().is_some());
        let waker = building.waker.clone();
        let replays = committed.replays.iter().map(|(&txid, spans)| (txid, spans.clone().into()));
        let cx = &*building.cx;
        Ok(Box::new(Self {
            source,
            opening: Some(Opening { semantics, positions, durable, volatile_state, waker }),
            pinned: spout.pinned || job.plan.is_timed(),
            relays: !spout.pinned && job.plan.may_relay(cx.node),
            gates: semantics == Semantics::AtMostOnce && durable,
            partitions: Partitions::new(node.spec.name, committed.positions.clone()),
            waiting: BTreeSet::new(),
            readers: Buffers::new(job.layout.stage_of(cx.id).outputs[0], cx),
            roots: Roots::new(Acker::of_ranges()),
            replays: replays.collect(),
            spans: (semantics == Semantics::ExactlyOnce && spout.repeats_batches).then(Vec::new),
            gated: VecDeque::new(),
            moved: Positions::new(),
            read: Positions::new(),
            unsettled: VecDeque::new(),
            uncommitted: VecDeque::new(),
            committed: 0,
            cuts: 0,
            stop: if building.start.stopping { Stop::Asked } else { Stop::No },
            is_exhausted: false,
            full: false,
            has_backlog: false,
            next_listing: Time::MIN,
            next_survey: Time::MIN,
            next_wake: Time::MIN,
            backoff: Backoff::default(),
            hurry: Hurry::default(),
        }))
    }

    /// A reader with room for a range of this partition.
    fn reader_for(&self, partition: usize, cx: &Context) -> Option<usize> {
        let count = self.readers.count();
        let own = self.partitions.all[partition].turn.map_or(partition, |(reader, _)| reader);
        let first = if self.pinned { own } else { self.cuts };
        let candidates = (first..first + if self.pinned { 1 } else { count }).map(|at| at % count);
        let room = |&reader: &usize| cx.ports.room(self.readers.port, reader);
        candidates.max_by_key(room).filter(|reader| room(reader) > 0)
    }

    fn send_tracked(&mut self, reader: usize, range: Range, history: History, cx: &mut Context) {
        let (slice, readers) = (range.slice.clone(), &mut self.readers);
        let send = |cx: &mut Context| readers.push::<AtLeastOnce<false>>(reader, slice, cx);
        self.roots.track((range, history), cx, send);
    }

    fn send_untracked(
        &mut self,
        (partition, reader): (usize, usize),
        mut slice: Slice,
        cx: &mut Context,
    ) {
        if self.relays {
            let (busy, count) = (self.partitions.ready.len().max(1), self.readers.count());
            let Partition { turn, streak, .. } = &mut self.partitions.all[partition];
            let next = if busy < count && *streak > 2 { reader + busy } else { partition } % count;
            slice.awaits_baton = turn.replace((next, next != reader)).is_some_and(|it| it.1);
            slice.heir = (next != reader).then_some(next);
        }
        self.read.insert(slice.partition.to_string(), slice.to.clone());
        self.uncommitted.push_back((cx.txid, cx.now));
        self.readers.push::<AtMostOnce<false>>(reader, slice, cx);
    }

    fn take_range(&mut self, partition: usize, to: Position, reader: usize, cx: &mut Context) {
        let slice = self.partitions.all[partition].advance(to.clone());
        self.cuts += 1;
        self.hurry.progress();
        if cx.semantics == Semantics::AtLeastOnce {
            let range =
                Range { partition, number: self.partitions.all[partition].track(to), slice };
            return self.send_tracked(reader, range, History::new(cx.txid), cx);
        }
        self.moved.insert(slice.partition.to_string(), to.clone());
        if let Some(spans) = &mut self.spans {
            spans.push(Span { partition: slice.partition.clone(), to });
        }
        if self.gates {
            self.gated.push_back((cx.txid, partition, slice));
        } else {
            self.send_untracked((partition, reader), slice, cx);
        }
    }

    /// Sends the ranges that were cut before. Returns whether there were any.
    fn send_again(&mut self, cx: &mut Context) -> bool {
        let sent = cx.ports.mail.len();
        while !cx.ports.blocked
            && let Some((range, history)) = self.roots.next_replay(cx)
        {
            let fallback = range.partition % self.readers.count();
            let reader = self.reader_for(range.partition, cx).unwrap_or(fallback);
            self.send_tracked(reader, range, history, cx);
        }
        while let Some(&(txid, partition, _)) = self.gated.front()
            && txid <= self.committed
            && let Some(reader) = self.reader_for(partition, cx)
            && let Some((_, _, slice)) = self.gated.pop_front()
        {
            self.send_untracked((partition, reader), slice, cx);
            self.hurry.progress();
        }
        while let Some(Span { partition, to }) =
            self.replays.get(&cx.txid).and_then(VecDeque::front).cloned()
            && let partition = self.partitions.index_of(&partition)
            && let Some(reader) = self.reader_for(partition, cx)
        {
            self.replays.entry(cx.txid).or_default().pop_front();
            cx.counters.replayed += 1;
            self.take_range(partition, to, reader, cx);
        }
        cx.ports.mail.len() > sent
    }

    fn is_stalled(&self, cx: &Context) -> bool {
        cx.semantics == Semantics::AtLeastOnce && self.roots.pending() >= cx.job.max_pending
    }

    /// What must come before it may cut again.
    fn need(&self, cx: &Context) -> Option<Ending> {
        if self.gated.len() >= GATED_RANGES {
            Some(Ending::Commit)
        } else if self.cuts >= cx.job.sizes.ranges {
            Some(Ending::Defer)
        } else {
            (self.is_stalled(cx) || self.replays.contains_key(&cx.txid)).then_some(Ending::Flush)
        }
    }

    /// Makes the calls to the spout, any of which may fail and be made again.
    fn call_source(&mut self, cx: &mut Context) -> Result<bool> {
        if let Some(opening) = &self.opening {
            self.source.open(opening)?;
            self.opening = None;
        }
        while let Some((_, positions)) = self.unsettled.front().filter(|f| f.0 <= self.committed) {
            positions.iter().try_for_each(|(name, at)| self.source.settled(name, at))?;
            self.unsettled.pop_front();
            self.next_wake = Time::MIN;
            self.hurry.progress();
        }
        if self.stop == Stop::Asked {
            self.stop = if self.source.drains_on_stop() { Stop::Draining } else { Stop::Ended };
            self.next_wake = Time::MIN;
        }
        if self.stop == Stop::Ended {
            return Ok(false);
        }
        if cx.now >= self.next_listing {
            self.partitions.list(&self.source.partitions()?);
            self.next_listing = cx.now + LISTING_INTERVAL;
        }
        cx.wake_at(self.next_listing);
        if cx.now >= self.next_survey || self.partitions.are_exhausted() {
            cx.tally.progress = self.partitions.survey(self.source.as_mut());
            self.has_backlog = cx.tally.progress.is_some_and(|it| it.left > 0 && !it.endless);
            self.next_survey = cx.now + SURVEY_INTERVAL;
        }
        if self.partitions.are_exhausted() && (self.stop != Stop::No || !self.source.is_endless()) {
            self.is_exhausted = mem::replace(&mut self.stop, Stop::Ended) == Stop::No;
            Hurry::default().ask(cx.job.last_ending(cx.node), cx);
            return Ok(true);
        }
        self.cut(cx)
    }

    fn cut(&mut self, cx: &mut Context) -> Result<bool> {
        if mem::take(&mut cx.woken) || cx.now >= self.next_wake {
            self.partitions.wake_resting();
            (self.next_wake, self.full) = (cx.now + IDLE_POLL, false);
        }
        let mut worked = false;
        for _ in 0..self.partitions.ready.len() {
            if let Some(need) = self.need(cx) {
                self.hurry.ask(need, cx);
                break;
            }
            let Some(&index) = self.partitions.ready.front().filter(|_| !cx.paused) else { break };
            let Partition { id, streak, .. } = self.partitions.all[index];
            let waits =
                self.stop == Stop::No && streak >= SHORT_STREAK && self.waiting.contains(&id);
            let Some(reader) = self.reader_for(index, cx).filter(|_| !waits) else {
                if !self.pinned {
                    break;
                }
                self.partitions.ready.rotate_left(1);
                continue;
            };
            let partition = &mut self.partitions.all[index];
            let cut = self.source.cut(&partition.name, &partition.at)?;
            self.partitions.ready.pop_front();
            worked |= matches!(cut, Cut::Until(_) | Cut::Exhausted | Cut::Gone);
            self.full |= cut == Cut::Full;
            partition.streak = if let Cut::Until(_) = cut { streak.saturating_add(1) } else { 0 };
            if streak > 0 && partition.streak == 0 && !self.waiting.is_empty() {
                self.hurry.ask(Ending::Defer, cx);
            }
            match cut {
                Cut::Until(to) => {
                    self.partitions.ready.push_back(index);
                    self.take_range(index, to, reader, cx);
                }
                Cut::Idle | Cut::Full => self.partitions.resting.push(index),
                Cut::Exhausted => partition.exhausted = true,
                Cut::Gone => {
                    partition.exhausted = true;
                    self.partitions.gone.push(index);
                }
            }
        }
        if self.full {
            self.hurry.ask(Ending::Flush, cx);
        }
        if !self.partitions.resting.is_empty() {
            cx.wake_at(self.next_wake);
        }
        Ok(worked)
    }
}

impl Operator for Cutter {
    fn poll(&mut self, cx: &mut Context) -> Result<bool> {
        while let Some(tree) = self.roots.acker.next_ended() {
            let (partition, number) = (tree.payload.partition, tree.payload.number);
            let (heirs, partition) =
                (judge(tree, &mut self.roots, cx)?, &mut self.partitions.all[partition]);
            if let Some(end) = partition.end_tree(number, heirs) {
                self.moved.insert(partition.name.to_string(), end.clone());
                self.read.insert(partition.name.to_string(), end);
            }
            self.hurry.progress();
        }
        let was_opening = self.opening.is_some();
        let sent = !was_opening && self.send_again(cx);
        if cx.ports.blocked || self.backoff.is_waiting(cx) {
            return Ok(sent);
        }
        match self.call_source(cx) {
            Ok(worked) => {
                self.backoff.succeeded();
                Ok(worked || sent || was_opening)
            }
            Err(error) => self.backoff.failed(Cause::Error, error, cx).map(|()| sent),
        }
    }

    fn barrier(&mut self, round: &Round, report: &mut Report, cx: &mut Context) -> Result<Flow> {
        // Nothing commits before the spout has had its chance to refuse the input.
        let unopened = self.opening.is_some();
        let unlisted = cx.node().spec.first && self.next_listing == Time::MIN;
        let repeating = self.replays.get(&cx.txid).is_some_and(|spans| !spans.is_empty());
        if repeating || (unopened || unlisted) && self.stop == Stop::No {
            return Ok(Flow::Waiting);
        }
        self.replays.remove(&cx.txid);
        self.waiting.clone_from(&round.waiting);
        report.pending = self.roots.pending() + self.gated.len();
        report.times.oldest_root = self.roots.oldest().or(self.gated.front().map(|it| it.0));
        report.unfinished = !unopened && self.stop != Stop::Ended || !self.replays.is_empty();
        report.wants_flush = self.is_stalled(cx) || self.full;
        report.advanced = mem::take(&mut self.cuts) > 0;
        report.spans = self.spans.as_mut().map(mem::take);
        if round.ending != Ending::Defer {
            for (name, id) in
                self.partitions.forget(|index| self.gated.iter().any(|it| it.1 == index))
            {
                self.moved.insert(name, Position::default());
                report.times.gone.push(id);
            }
        }
        report.positions = mem::take(&mut self.moved);
        let pauses = !cx.job.finishes && !self.source.is_endless();
        self.partitions.report(pauses, self.is_exhausted, &mut report.times);
        // Such a spout rests a partition only to read others first.
        cx.held_up |= self.has_backlog;
        report.times.busy.retain(|_| self.stop == Stop::No);
        report.times.open.extend(self.gated.iter().map(|(_, _, slice)| slice.partition_id));
        if !self.read.is_empty() {
            self.unsettled.push_back((cx.txid, mem::take(&mut self.read)));
        }
        self.hurry.end_round();
        Ok(Flow::Done)
    }

    fn notice(&mut self, notice: Notice, cx: &mut Context) -> Result<()> {
        match notice {
            Notice::Acks(acks) => self.roots.acker.apply(acks)?,
            Notice::Stop if self.stop == Stop::No => self.stop = Stop::Asked,
            Notice::Committed(committed) => {
                self.committed = committed.txid;
                while let Some((_, sent)) = self.uncommitted.pop_front_if(|u| u.0 <= committed.txid)
                {
                    cx.count_ack(sent);
                }
                self.roots.time_out(&committed, cx);
            }
            _ => {}
        }
        Ok(())
    }

    fn pending(&self) -> usize {
        self.roots.pending() + self.uncommitted.len() + self.gated.len()
    }

    fn salvage(self: Box<Self>) -> Option<Box<dyn Any>> {
        Some(Box::new(self.source))
    }
}
