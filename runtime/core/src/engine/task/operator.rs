//! What a task does with its input, and how it is built.
//!
//! An operator's `Err` stops the run. A tuple's failure goes through the context instead.

use std::{any::Any, rc::Rc, sync::Arc, task::Waker};

use super::{context::Context, source::Source};
use crate::api::Result;
use crate::engine::protocol::{NodeStart, Notice, Parcel, Plan, Report, Round, Start};

pub trait Operator {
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
    fn barrier(&mut self, _: &Round, _: &mut Report, _: &mut Context) -> Result<Flow> {
        Ok(Flow::Done)
    }

    fn notice(&mut self, _notice: Notice, _cx: &mut Context) -> Result<()> {
        Ok(())
    }

    /// Sends the unfinished batches of its outputs, in a lull or before this barrier.
    fn flush(&mut self, _barrier: Option<&Round>, _cx: &mut Context) {}

    /// For a reader: whether it has read a range, which its next step may emit.
    fn has_read(&self) -> bool {
        false
    }

    /// For a bolt that a reader may call: its `Intake`.
    fn intake(&self) -> Option<Rc<dyn Any>> {
        None
    }

    /// For that bolt, after a panic in such a call.
    fn rebuild(&mut self, _cx: &Context) -> Result<()> {
        Ok(())
    }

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
pub enum Flow {
    Done,
    /// It did some work, and its messages are to leave before it does more.
    Yielded,
    /// It can do nothing until a message comes or its deadline passes.
    Waiting,
}

/// A plan, and the users' code that goes with it.
#[derive(Clone)]
pub struct Topology {
    pub plan: Arc<Plan>,
    /// By node.
    pub recipes: Arc<[Recipe]>,
}

pub type Build = Box<dyn Fn(&mut Building<'_>) -> Result<Box<dyn Operator>> + Send + Sync>;

/// How the tasks of a node are built.
pub struct Recipe {
    pub build: Build,
    /// For a spout. A test may put another in its place.
    pub source: Option<Source>,
    /// The `Make` of a state's machine, or the `Spell` of a sink.
    pub for_senders: Option<Box<dyn Any + Send + Sync>>,
}

/// What a task is built from.
pub struct Building<'a> {
    pub cx: &'a mut Context,
    pub recipes: &'a [Recipe],
    pub start: &'a Start,
    pub waker: Waker,
    pub salvage: &'a mut Option<Box<dyn Any>>,
}

impl<'a> Building<'a> {
    pub fn committed(&self) -> &'a NodeStart {
        &self.start.nodes[self.cx.node]
    }

    pub fn salvaged<T: 'static>(&mut self) -> Option<T> {
        self.salvage.take()?.downcast().ok().map(|salvaged| *salvaged)
    }
}
