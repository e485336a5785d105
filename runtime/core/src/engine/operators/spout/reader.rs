//! A task of a partitioned spout: it reads the ranges that the cutter sends, and emits their tuples.
//!
//! Whether a tuple is late depends on all before it in its partition. So readers that share a partition
//! parse their ranges at the same time, but emit them in turn, and pass a *baton* on.

use std::collections::BTreeMap;

use super::feed::Feed;
use crate::acker::Event;
use crate::api::{Anchor, Cause, Maker, Result, Semantics, guard};
use crate::engine::operators::pacing::Backoff;
use crate::engine::protocol::{
    AtLeastOnce, Batch, Make, Notice, Parcel, Replay, Round, Slice, TaskId, ToTask,
};
use crate::engine::task::{Context, Flow, Operator, Ranges};
use crate::time::PartitionId;

pub struct ReaderTask {
    source: Box<dyn Ranges>,
    make: Make<Box<dyn Ranges>>,
    feed: Box<dyn Feed>,
    backoff: Backoff,
    /// Whether the feed holds the tuples of the next range.
    has_read: bool,
    has_follower: bool,
    /// The batons that have come, each with the position of the last tuple.
    batons: BTreeMap<PartitionId, u64>,
}

impl ReaderTask {
    pub fn new(make: Make<Box<dyn Ranges>>, feed: Box<dyn Feed>, cx: &Context) -> Result<Self> {
        Ok(Self {
            source: make(cx.task())?,
            make,
            feed,
            backoff: Backoff::default(),
            has_read: false,
            has_follower: cx.job.follower(cx.id).is_some(),
            batons: BTreeMap::new(),
        })
    }

    /// It emits in a step of its own, which may be its follower's.
    fn read(&mut self, slice: &Slice, cx: &mut Context) -> Result<Flow> {
        let Err((cause, error)) = guard(|| self.source.read(slice, self.feed.queue()))? else {
            self.backoff.succeeded();
            self.has_read = true;
            return Ok(Flow::Yielded);
        };
        if cx.semantics == Semantics::ExactlyOnce {
            cx.fail(cause, error);
            return Ok(Flow::Waiting);
        }
        self.backoff.failed(cause, error, cx)?;
        if cause == Cause::Panic {
            self.source = (self.make)(cx.task())?;
        }
        Ok(Flow::Waiting)
    }

    fn emit(&mut self, slice: &Slice, cx: &mut Context) -> Result<()> {
        let (count, era) = (self.feed.count(), cx.anchors.era());
        if cx.semantics == Semantics::AtLeastOnce {
            cx.acks.events.push((cx.anchors.first(), Event::Counted(count as u32)));
        }
        cx.stamp = cx.stamp.read(cx.now, slice.partition_id, slice.replay.is_some());
        if cx.job.plan.is_timed() {
            cx.lines.clear();
            let file = self.source.lines(&mut cx.lines).filter(|_| cx.lines.len() == count);
            cx.lines.truncate(if file.is_some() { count } else { 0 });
            cx.lines.reverse();
            cx.set_maker(Maker { file, ..Maker::partition(cx.node, &slice.partition) });
        }
        if slice.replay.is_none() {
            cx.counters.emitted += count as u64;
            self.source.bad().into_iter().for_each(|input| cx.count_bad(input));
        }
        while let left @ 1.. = self.feed.count() {
            cx.anchors.place = era + (count - left) as u64;
            let sent = guard(|| {
                match &slice.replay {
                    None => self.feed.send(left, cx),
                    Some(replay) => self.emit_again(replay, count, cx),
                }
                Ok(())
            });
            // A grouping or an aggregate may panic on a tuple. Only that one fails.
            if let Err((cause, error)) = sent? {
                cx.fail(cause, error);
            }
        }
        Ok(())
    }

    /// Takes the next of a range's `count` tuples, and emits it if it is among those that failed.
    fn emit_again(&mut self, replay: &Replay, count: usize, cx: &mut Context) {
        let Replay { parts, as_letters, .. } = replay;
        let all = parts.contains_key(&Anchor::WHOLE) || replay.count != Some(count as u32);
        let failure = parts.get(&cx.anchors.first().part);
        let failure = failure.or(parts.values().next_back().filter(|_| all));
        cx.counters.emitted += u64::from(failure.is_some());
        cx.counters.dead_letters += u64::from(failure.is_some() && *as_letters);
        match failure {
            Some(_) if !as_letters => self.feed.send(1, cx),
            _ => self.feed.divert(failure, cx),
        }
    }
}

impl Operator for ReaderTask {
    fn consume(&mut self, parcel: &mut dyn Parcel, cx: &mut Context) -> Result<Flow> {
        // A cutter's batch holds one slice.
        let batch = Batch::<Slice>::of(parcel);
        let Some(slice) = batch.rest().first().filter(|_| !self.backoff.is_waiting(cx)) else {
            return Ok(Flow::Waiting);
        };
        if !self.has_read {
            return self.read(slice, cx);
        }
        let baton = self.batons.remove(&slice.partition_id);
        if slice.awaits_baton && baton.is_none() {
            return Ok(Flow::Waiting);
        }
        self.has_read = false;
        cx.stamp.position = baton.unwrap_or(0).max(cx.stamp.position);
        let (partition, heir) = (slice.partition_id, slice.heir);
        let (executed, mut emitted) = (cx.counters.executed, Ok(()));
        batch.each::<AtLeastOnce<false>>(1, cx, |slice, cx| {
            emitted = self.emit(&slice, cx);
            Ok(())
        })?;
        cx.counters.executed = executed;
        if self.has_follower {
            // What the follower has not taken must reach it before the next range does.
            self.feed.flush(None, cx);
        }
        if let Some(heir) = heir {
            let baton =
                Notice::Baton(partition, cx.stamper.hand_over(partition), cx.stamp.position);
            cx.send(
                cx.job.layout.stage_of(cx.id).tasks.start + heir as TaskId,
                ToTask::Notice(baton),
            );
        }
        // The cutter waits for the credit.
        emitted.map(|()| Flow::Yielded)
    }

    fn has_read(&self) -> bool {
        self.has_read
    }

    fn notice(&mut self, notice: Notice, cx: &mut Context) -> Result<()> {
        if let Notice::Baton(partition, baton, position) = notice {
            cx.stamper.take_over(partition, baton);
            self.batons.insert(partition, position);
        }
        Ok(())
    }

    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        self.feed.flush(barrier, cx);
    }
}
