//! The task of a sink. Its inputs are acked once their batch is published.
//!
//! An instance takes no tuple while a committed batch is unpublished, nor a new instance while its
//! predecessor's are.

use std::{any::Any, collections::VecDeque, marker::PhantomData};

use super::{Building, Flow, Operator, roots::Patience};
use crate::{
    Cause, Error, Result, Sink,
    acker::Acks,
    engine::{
        batch::{Batch, Fed, Parcel},
        context::Context,
        message::{Notice, OutboxKey, Prepared, Report, Round, ToCoordinator},
        plan::{Make, Mode},
    },
    held::Anchor,
    state::codec::encode,
    unwind::guard,
};

pub(crate) struct SinkTask<M, S> {
    sink: S,
    make: Make<S>,
    to_publish: VecDeque<Prepared>,
    last_published: Option<OutboxKey>,
    /// The newest batch that has something to publish.
    last_prepared: u64,
    /// The newest batch of an instance that was replaced.
    inherited: u64,
    committed: u64,
    withheld: VecDeque<(u64, Acks)>,
    patience: Patience,
    mode: PhantomData<M>,
}

impl<M: Mode, S: Sink> SinkTask<M, S> {
    pub fn new(make: Make<S>, building: &mut Building<'_>) -> Result<Self> {
        let task = building.cx.task();
        let outbox = building.committed().outbox.iter();
        let own = outbox.filter(|prepared| prepared.key.index % task.count == task.index);
        building.cx.withheld = Some(Acks::default());
        Ok(Self {
            sink: make(task)?,
            make,
            to_publish: own.cloned().collect(),
            last_published: building.salvaged(),
            last_prepared: 0,
            inherited: 0,
            committed: 0,
            withheld: VecDeque::new(),
            patience: Patience::default(),
            mode: PhantomData,
        })
    }

    fn is_behind(&self) -> bool {
        !self.to_publish.is_empty() || self.committed < self.inherited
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
        self.sink = (self.make)(cx.task())?;
        Ok(())
    }

    fn publish(&mut self, prepared: &Prepared) -> Result<()> {
        if self.last_published.is_some_and(|last| prepared.key <= last) {
            return Ok(());
        }
        let batch = serde_json::from_str(&prepared.json).map_err(|error| {
            Error::permanent(format_args!(
                "the store holds an unpublished batch from another type of sink ({error}); \
                 run the earlier program once more, to publish it"
            ))
        })?;
        self.sink.publish(batch)?;
        self.last_published = Some(prepared.key);
        Ok(())
    }
}

impl<M: Mode, S: Sink<In: 'static>> Operator for SinkTask<M, S> {
    fn consume(&mut self, parcel: &mut dyn Parcel, cx: &mut Context) -> Result<Flow> {
        if self.is_behind() {
            return Ok(Flow::Waiting);
        }
        let fed = Batch::of(parcel).each::<M>(cx, |tuple, _| self.sink.write(tuple))?;
        if fed == Fed::Panicked {
            self.replace(
                Cause::Panic,
                Error::new("a panic lost the batch that it had gathered"),
                cx,
            )?;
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
        if self.patience.is_waiting(cx) {
            return Ok(false);
        }
        match guard(|| self.publish(&prepared))? {
            Ok(()) => {
                self.to_publish.pop_front();
                self.patience.succeeded();
                cx.tell(ToCoordinator::Published(prepared.key));
            }
            Err((cause, error)) => self.patience.failed(cause, error, cx)?,
        }
        Ok(true)
    }

    fn barrier(&mut self, round: &Round, report: &mut Report, cx: &mut Context) -> Result<Flow> {
        if self.is_behind() {
            return Ok(Flow::Waiting);
        }
        cx.unanchor();
        let prepare = || self.sink.prepare(round.txid)?.as_ref().map(encode).transpose();
        match guard(prepare)? {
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
