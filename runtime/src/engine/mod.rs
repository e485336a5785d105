//! The executor: units that step, and own no thread, channel, clock or random source.
//!
//! A [`worker::Worker`] hosts tasks, and the one [`coordinator::Coordinator`] owns the store. Under
//! every semantics the coordinator sends numbered barriers through the graph. The tuples between
//! two barriers are a *round*: each task reports what the round changed, and the coordinator
//! commits the rounds in order, singly or several in one write. Under exactly once a round is a
//! batch, and its number the txid.

mod anchors;
pub(crate) mod batch;
pub(crate) mod chaos;
pub(crate) mod context;
pub(crate) mod coordinator;
pub(crate) mod hosted;
pub(crate) mod job;
pub(crate) mod layout;
pub(crate) mod ledger;
pub(crate) mod marks;
pub(crate) mod message;
pub(crate) mod meter;
pub(crate) mod operator;
pub(crate) mod outlet;
pub(crate) mod plan;
pub(crate) mod ports;
pub(crate) mod status;
mod task;
pub(crate) mod wire;
pub(crate) mod worker;

use crate::Time;
use message::{Message, Outbox};

/// What a driver runs.
pub(crate) trait Unit {
    /// Takes a message. Those from one sender must come in the order of sending.
    fn receive(&mut self, message: Message);

    /// Does a bounded piece of work, and puts the messages to send in the empty `outbox`.
    fn step(&mut self, now: Time, outbox: &mut Outbox) -> Step;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    Busy,
    /// Nothing to do until a message comes, a waker is woken, or this time.
    Idle(Time),
    Done,
}
