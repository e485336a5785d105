//! What users implement and name.

pub mod aggregate;
pub mod bolt;
pub mod console;
pub mod error;
pub mod held;
pub mod key;
pub mod keyed;
pub mod kind;
pub mod measure;
pub mod metrics;
pub mod names;
pub mod partitioned;
pub mod reactor;
pub mod semantics;
pub mod sink;
pub mod spout;
pub mod store;
pub mod time;
pub mod unwind;
