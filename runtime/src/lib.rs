//! Stormglass compiles a Storm-style topology into statically typed Rust.
#![warn(missing_docs)]
#![allow(dead_code)]

mod bolt;
mod error;
#[cfg(feature = "files")]
mod files;
mod held;
mod key;
mod partitioned;
mod semantics;
mod sink;
mod source;
mod spout;
mod time;

pub mod store;

#[cfg(feature = "async")]
pub use bolt::AsyncBolt;
pub use bolt::{Bolt, Direct, Emit, Task};
pub use error::{Cause, DeadLetter, Error, Failure, Result};
#[cfg(feature = "files")]
pub use files::{
    BadRow, Csv, CsvSink, Folder, JsonLines, JsonLinesSink, Line, LineSink, Lines, Placed, Row,
    Stdin,
};
pub use held::Held;
pub use key::{Key, OwnedKey, Shape, View};
pub use partitioned::{
    Cut, NonTransactionalSpout, OpaqueSpout, Opening, PartitionedSpout, SpoutKind,
    TransactionalSpout,
};
pub use semantics::Semantics;
pub use sink::Sink;
pub use spout::{Feed, Next, Spout};
pub use time::Time;
