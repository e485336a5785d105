//! What a task does with its input: one operator for each kind of node.
//!
//! An operator's `Err` stops the run. A tuple's failure goes through the context instead.

#[cfg(feature = "async")]
pub(crate) mod asynchronous;
pub(crate) mod bolt;
pub(crate) mod cutter;
pub(crate) mod plain;
pub(crate) mod reader;
mod roots;
pub(crate) mod sink;
pub(crate) mod state;
pub(crate) mod totals;

use std::{any::Any, task::Waker};

use super::{
    batch::Parcel,
    context::Context,
    message::{NodeStart, Notice, Report, Round, Start},
    outlet::Occasion,
};
use crate::Result;

pub(crate) trait Operator {
    /// Takes tuples from a batch. It is called again while any are left.
    fn consume(&mut self, _parcel: &mut dyn Parcel, _cx: &mut Context) -> Result<Flow> {
        Ok(Flow::Done)
    }

    /// Does the work that no input asks for, and returns whether there was any.
    fn poll(&mut self, _cx: &mut Context) -> Result<bool> {
        Ok(false)
    }

    fn tick(&mut self, _cx: &mut Context) -> Result<()> {
        Ok(())
    }

    /// Ends a round. It is called again until it is done.
    fn barrier(&mut self, round: &Round, report: &mut Report, cx: &mut Context) -> Result<Flow>;

    fn notice(&mut self, _notice: Notice, _cx: &mut Context) -> Result<()> {
        Ok(())
    }

    /// Sends the unfinished batches of its outputs.
    fn flush(&mut self, _occasion: Occasion, _cx: &mut Context) {}

    /// The roots that it owns and that are not yet acked.
    fn pending(&self) -> usize {
        0
    }

    /// What its successor needs after an abort.
    fn salvage(self: Box<Self>) -> Option<Box<dyn Any>> {
        None
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flow {
    Done,
    /// It did some work, and has more.
    Yielded,
    /// It can do nothing until a message comes or its deadline passes.
    Waiting,
}

/// What a task is built from.
pub struct Building<'a> {
    pub(crate) cx: &'a mut Context,
    pub(crate) start: &'a Start,
    pub(crate) waker: Waker,
    pub(crate) salvage: &'a mut Option<Box<dyn Any>>,
}

impl<'a> Building<'a> {
    pub(crate) fn committed(&self) -> &'a NodeStart {
        &self.start.nodes[self.cx.node]
    }

    pub(crate) fn salvaged<T: 'static>(&mut self) -> Option<T> {
        self.salvage.take()?.downcast().ok().map(|salvaged| *salvaged)
    }
}
