//! What connectors share. It uses only the public API of `stormglass-core`.
//!
//! Any store is tested with [`conformance::check`]. One on a server need only implement
//! [`server::Session`]: [`server::open`] adds the timeouts, the reconnecting and the fencing.
#![warn(missing_docs)]
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod batches;
pub mod columns;
pub mod conformance;
pub mod lease;
pub mod packed;
mod redact;
pub mod server;
pub mod sql;
pub mod value;

pub use redact::redact;
