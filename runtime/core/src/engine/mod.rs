//! The executor: units that step, and own no thread, channel, clock or random source.
//!
//! A [`worker::Worker`] hosts tasks, and the one [`coordinator::Coordinator`] owns the store, to
//! which its [`coordinator::Scribe`] writes. Under
//! every semantics the coordinator sends numbered barriers through the graph. The tuples between
//! two barriers are a *round*: each task reports what the round changed, and the coordinator
//! commits the rounds in order, singly or several in one write. Under exactly once a round is a
//! batch, and its number the txid.

// Each imports only from those before it.
pub mod protocol;

pub mod status;

pub mod task;

pub mod operators;

pub mod worker;

pub mod ledger;

pub mod coordinator;

pub mod monitor;
