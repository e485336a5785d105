//! One operator for each kind of node. Each is compiled once, and holds the users' types behind a
//! trait whose calls cover a batch. Only the loop over a batch's tuples is generic.

#[cfg(feature = "async")]
pub mod asynchronous;
pub mod bolt;
pub mod cutter;
mod pacing;
mod roots;
pub mod sink;
pub mod spout;
pub mod state;
pub mod totals;
