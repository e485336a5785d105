//! The task of a sink. Its inputs are acked once their batch is published.
//!
//! An instance takes no tuple while a committed batch is unpublished, nor a new instance while its
//! predecessor's are. Tuples that states have emitted in their turns wait for the barrier, and are
//! then written in that order.

mod typed;

use std::{any::Any, collections::VecDeque, sync::Arc};

use self::typed::{AnySink, Typed};
use super::pacing::{Backoff, Hurry};
use crate::acker::Acks;
use crate::api::{Anchor, Cause, Error, Held, Result, Resuming, Sink, guard};
use crate::engine::protocol::{
    Ending, Expected, Make, Mode, Notice, OutboxKey, Parcel, Phase, Prepared, Report, Round, Spelt,
    ToCoordinator,
};
use crate::engine::task::{Build, Building, Context, Fed, Flow, Operator};

/// With this many bytes since the last commit, it asks for the next.
const FULL_BATCH: usize = 4 << 20;
/// What a tuple counts for, if it does not come as text.
const TUPLE_BYTES: usize = 32;

pub fn recipe<M: Mode, S: Sink<In: 'static>>(make: Make<S>) -> Build {
    erased(Arc::new(move |task| Ok(Box::new(Typed::<M, S>::new(&make, task)?))))
}

fn erased(make: Make<Box<dyn AnySink>>) -> Build {
    Box::new(move |building| Ok(Box::new(SinkTask::new(&make, building)?)))
}

struct SinkTask {
    sink: Box<dyn AnySink>,
    /// If it sorts: the tuples that wait for the barrier.
    held: Option<Vec<(Held, usize)>>,
    to_publish: VecDeque<Prepared>,
    last_published: Option<OutboxKey>,
    /// Whether this instance has yet to compare its destination with the store.
    must_compare: bool,
    expected: Option<Expected>,
    /// The newest batch that has something to publish.
    last_prepared: u64,
    /// The newest batch of an instance that was replaced.
    inherited: u64,
    committed: u64,
    withheld: VecDeque<(u64, Acks)>,
    backoff: Backoff,
    /// The bytes since the last round that commits.
    gathered: usize,
    hurry: Hurry,
}

impl SinkTask {
    fn new(make: &Make<Box<dyn AnySink>>, building: &mut Building<'_>) -> Result<Self> {
        let task = building.cx.task();
        let outbox = building.committed().outbox.iter();
        let own = outbox.filter(|prepared| prepared.key.index % task.count == task.index);
        building.cx.withheld = Some(Acks::default());
        Ok(Self {
            sink: make(task)?,
            held: (!building.cx.job.plan.sorted_by(building.cx.node).is_empty()).then(Vec::new),
            to_publish: own.cloned().collect(),
            last_published: building.salvaged(),
            must_compare: building.cx.job.durable && task.count == 1,
            expected: building.committed().expected.clone(),
            last_prepared: 0,
            inherited: 0,
            committed: 0,
            withheld: VecDeque::new(),
            backoff: Backoff::default(),
            gathered: 0,
            hurry: Hurry::default(),
        })
    }

    /// Whether the instance may take tuples.
    fn is_ready(&mut self, cx: &mut Context) -> Result<bool> {
        if !self.to_publish.is_empty() || self.committed < self.inherited {
            return Ok(false);
        }
        if !self.must_compare || self.backoff.is_waiting(cx) {
            return Ok(!self.must_compare);
        }
        let name = format!("{}.{}", cx.job.plan.stored_name, cx.node().stored_name());
        let store = Resuming::new(name, self.expected.as_ref().and_then(|it| it.mark.clone()));
        match guard(|| self.sink.disagreement(&store))? {
            Err((cause, error)) => return self.backoff.failed(cause, error, cx).map(|()| false),
            Ok(how) => {
                if let Some((how, Expected { store, .. })) = how.zip(self.expected.take()) {
                    return Err(Error::permanent(format_args!(
                        "its output and the store {store} disagree: {how}; put back the one that was \
                         lost or rolled back, or run once with \
                         `--accept-risk output` to go on from both as they are"
                    )));
                }
            }
        }
        self.backoff.succeeded();
        self.must_compare = false;
        Ok(true)
    }

    /// Gives up the current batch with the instance, and fails the tuples that were in it.
    fn replace(&mut self, cause: Cause, error: Error, cx: &mut Context) -> Result<()> {
        let written = cx.take_withheld();
        // The run that a panic has cut short is not among those that are withheld.
        let roots =
            written.xors.iter().map(|&(root, _)| root).chain(cx.anchors.tracked().map(|a| a.root));
        let wholes = roots.map(|root| Anchor { root, part: Anchor::WHOLE });
        cx.fail_anchors(wholes.collect(), cause, error);
        cx.release(written);
        self.inherited = self.last_prepared;
        self.must_compare = cx.job.durable && cx.task().count == 1;
        self.sink.rebuild(cx.task())
    }

    fn replace_after_panic(&mut self, cx: &mut Context) -> Result<()> {
        self.replace(Cause::Panic, Error::new("a panic lost the batch that it had gathered"), cx)
    }

    /// Writes the tuples that it holds. Returns whether the instance has survived that.
    fn write_in_turn(&mut self, cx: &mut Context) -> Result<bool> {
        let Some(held) = &mut self.held else { return Ok(true) };
        held.sort_by(|(a, first), (b, second)| {
            let turns =
                b.stamp.turn().cmp(&a.stamp.turn()).then_with(|| b.maker.order.cmp(&a.maker.order));
            turns.then((b.stamp.position, b.stamp.emits, second).cmp(&(
                a.stamp.position,
                a.stamp.emits,
                first,
            )))
        });
        let mut panicked = false;
        while !panicked && let Some((tuple, number)) = held.pop() {
            match guard(|| self.sink.write_held(number, tuple.stamp.time))? {
                Ok(()) => tuple.ack(),
                Err((cause, error)) => {
                    cx.fail_anchors(tuple.claims.iter().map(|it| it.0).collect(), cause, error);
                    panicked = cause == Cause::Panic;
                    tuple.ack();
                }
            }
            cx.settle_handles();
        }
        if panicked { self.replace_after_panic(cx).map(|()| false) } else { Ok(true) }
    }

    fn publish(&mut self, prepared: &Prepared, cx: &Context) -> Result<()> {
        if self.last_published.is_some_and(|last| prepared.key <= last) {
            return Ok(());
        }
        // A simulation reads each batch back, as a restart would.
        self.sink.publish(prepared, cx.job.chaos.is_some()).map_err(|error| {
            Error::permanent(format_args!(
                "the store holds an unpublished batch from another type of sink ({error}); \
                 run the earlier program once more, to publish it"
            ))
        })??;
        self.last_published = Some(prepared.key);
        Ok(())
    }
}

impl Operator for SinkTask {
    fn consume(&mut self, parcel: &mut dyn Parcel, cx: &mut Context) -> Result<Flow> {
        if !self.is_ready(cx)? {
            return Ok(Flow::Waiting);
        }
        self.gathered += match (&*parcel as &dyn Any).downcast_ref::<Spelt>() {
            Some(spelt) => spelt.text.len(),
            None => parcel.count() * TUPLE_BYTES,
        };
        if self.gathered >= FULL_BATCH {
            self.hurry.ask(Ending::Commit, cx);
        }
        if self.sink.write(parcel, self.held.as_mut(), cx)? == Fed::Panicked {
            self.replace_after_panic(cx)?;
        }
        Ok(Flow::Done)
    }

    fn poll(&mut self, cx: &mut Context) -> Result<bool> {
        let Some(prepared) = self.to_publish.front().cloned() else {
            while let Some((_, acks)) = self.withheld.pop_front_if(|w| w.0 <= self.committed) {
                cx.release(acks);
            }
            return Ok(false);
        };
        if self.backoff.is_waiting(cx) {
            return Ok(false);
        }
        match guard(|| self.publish(&prepared, cx))? {
            Ok(()) => {
                self.to_publish.pop_front();
                self.backoff.succeeded();
                cx.tell(ToCoordinator::Published(prepared.key));
            }
            Err((cause, error)) => self.backoff.failed(cause, error, cx)?,
        }
        Ok(true)
    }

    fn barrier(&mut self, round: &Round, report: &mut Report, cx: &mut Context) -> Result<Flow> {
        if !self.is_ready(cx)? {
            return Ok(Flow::Waiting);
        }
        cx.unanchor();
        if !self.write_in_turn(cx)? {
            return Ok(Flow::Yielded);
        }
        let watermark =
            if cx.job.plan.has_event_time(cx.node) { round.watermark } else { round.clock };
        let is_finished = round.phase == Phase::Last && cx.job.finishes;
        match guard(|| self.sink.prepare(round.txid, (!is_finished).then_some(watermark)))? {
            Ok(prepared) => report.prepared = prepared,
            Err((cause, error)) if error.is_permanent() => {
                return Err(cx.failure(cause, error).into_fatal(1));
            }
            Err((cause, error)) => self.replace(cause, error, cx)?,
        }
        if report.prepared.is_some() {
            self.last_prepared = round.txid;
        }
        self.withheld.push_back((round.txid, cx.take_withheld()));
        if round.ending != Ending::Defer {
            (self.gathered, self.hurry) = Default::default();
        }
        Ok(Flow::Done)
    }

    fn notice(&mut self, notice: Notice, _: &mut Context) -> Result<()> {
        match notice {
            Notice::Publish(prepared) => self.to_publish.push_back(prepared),
            Notice::Committed(committed) => self.committed = committed.txid,
            _ => {}
        }
        Ok(())
    }

    fn salvage(self: Box<Self>) -> Option<Box<dyn Any>> {
        Some(Box::new(self.last_published?))
    }
}
