//! Stormglass compiles a Storm-style topology into statically typed Rust. If it compiles, the
//! wiring is sound and the declared guarantee holds.
//!
//! ```
//! use stormglass::prelude::*;
//!
//! topology! {
//!     #[semantics(exactly_once)]
//!     topology Letters(input: Channel<String>) {
//!         spout words: Channel<String> = Channel::clone(&input);
//!         bolt letters: FlatMap<String, char> = FlatMap::new(|word: String| Vec::from_iter(word.chars()));
//!         state counts: Opaque<char, Count>;
//!
//!         words -> letters;
//!         letters -> counts by fields(self);
//!     }
//! }
//!
//! let (feeder, input) = channel(1000);
//! let running = Letters::start(input, Options::new())?;
//! feeder.send("stormglass".into())?;
//! feeder.flush()?;
//! assert_eq!(running.counts.get('s')?, Some(3));
//! running.stop()?;
//! # Ok::<(), Error>(())
//! ```
#![warn(missing_docs)]
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

// Lets the crate's own tests use `topology!`.
#[cfg(test)]
extern crate self as stormglass;

// What users implement.
mod bolt;
mod error;
mod held;
mod key;
pub mod metrics;
mod partitioned;
mod semantics;
mod sink;
mod spout;
mod time;

// Mechanisms.
mod acker;
mod channel;
mod closures;
#[cfg(feature = "files")]
mod files;
#[allow(missing_docs, reason = "only generated code sees its public items")]
mod grouping;
mod names;
#[cfg(feature = "async")]
mod reactor;
mod source;
mod state;
pub mod store;
#[cfg(any(feature = "cli", feature = "files"))]
mod terminal;
mod unwind;
mod window;

mod drivers;
#[allow(missing_docs, reason = "only generated code sees its public items")]
mod engine;

// The front.
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "dashboard")]
mod dashboard;
#[cfg(feature = "cli")]
mod describe;
mod run;
mod testing;

#[doc(hidden)]
#[path = "wiring/mod.rs"]
pub mod __private;

#[cfg(feature = "async")]
pub use bolt::AsyncBolt;
pub use bolt::{Bolt, Direct, Emit, Task, UnroutedStream};
pub use channel::{Channel, Feeder, channel};
#[cfg(feature = "cli")]
pub use cli::{CommandLine, args};
pub use closures::{Filter, FlatMap, Map};
#[doc(no_inline)]
pub use compact_str::CompactString;
pub use error::{Cause, DeadLetter, Error, Failure, Result};
#[cfg(feature = "files")]
pub use files::{
    BadRow, Csv, CsvSink, Folder, JsonLines, JsonLinesSink, Line, LineSink, Lines, Paths, Placed,
    Row, Stdin,
};
pub use held::Held;
pub use key::{Key, OwnedKey, Shape, View};
pub use partitioned::{
    Cut, NonTransactionalSpout, OpaqueSpout, Opening, PartitionedSpout, SpoutKind,
    TransactionalSpout,
};
pub use run::{Done, Options, Running, StateView};
pub use semantics::Semantics;
pub use sink::Sink;
pub use spout::{Next, Spout, SpoutOutput};
pub use state::{
    aggregate::{Aggregate, AnyTuple},
    builtin::{Average, Count, Max, Mean, Measure, Min, Number, Sum, TopK},
    join::{Join, Joined, Side},
    keyed::{Keyed, Slot},
    kind::{NonTransactional, Opaque, Transactional},
};
#[cfg(feature = "sqlite")]
pub use store::sqlite::SqliteSink;
#[doc = include_str!("topology.md")]
pub use stormglass_macros::topology;
pub use testing::{Collected, Test, TestRun};
pub use time::Time;
pub use window::Window;

/// All that a topology usually needs: `use stormglass::prelude::*;`.
pub mod prelude {
    #[cfg(feature = "cli")]
    pub use ::clap;

    #[cfg(feature = "async")]
    pub use crate::AsyncBolt;
    #[cfg(feature = "sqlite")]
    pub use crate::SqliteSink;
    #[doc(no_inline)]
    pub use crate::{
        Aggregate, AnyTuple, Bolt, Channel, CompactString, Count, Cut, DeadLetter, Direct, Done,
        Emit, Error, Failure, Filter, FlatMap, Held, Join, Joined, Key, Keyed, Map, Max, Mean,
        Measure, Min, Next, NonTransactional, Opaque, OpaqueSpout, Options, OwnedKey,
        PartitionedSpout, Result, Semantics, Side, Sink, Slot, Spout, SpoutOutput, Sum, Time, TopK,
        Transactional, TransactionalSpout, Window, channel, topology,
    };
    #[cfg(feature = "files")]
    pub use crate::{
        BadRow, Csv, CsvSink, Folder, JsonLines, JsonLinesSink, Line, LineSink, Lines, Placed, Row,
        Stdin,
    };
}
