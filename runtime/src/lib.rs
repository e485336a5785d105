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

#[cfg(feature = "cli")]
mod cli;
mod library;
mod run;
pub mod store;
mod testing;

#[doc(hidden)]
#[path = "wiring/mod.rs"]
pub mod __private;

#[cfg(feature = "cli")]
pub use cli::{CommandLine, args};
#[doc(no_inline)]
pub use compact_str::CompactString;
pub use library::{
    aggregates::{Average, Count, Highest, Max, Mean, Min, Sum, TopK},
    broadcast::Broadcast,
    channel::{Channel, Feeder, channel},
    closures::{Filter, FlatMap, Map},
    interval::{IntervalJoin, Paired},
    join::{Join, Joined, Side},
    lookup::{LookedUp, Lookup, TableJoin},
    patterns::{FirstSeen, Followed, FollowedBy, Sequence},
    picking::{Collect, Distinct, Field, First, Last, Per},
    sketches::{ApproxDistinct, Distribution, Quantiles},
    window::{Period, Window},
};
pub use run::{Done, Options, Running, StateView, WindowsView};
#[cfg(feature = "async")]
#[doc(inline)]
pub use stormglass_core::AsyncBolt;
#[doc(no_inline)]
pub use stormglass_core::Decimal;
#[doc(inline)]
pub use stormglass_core::{
    Aggregate, AnyTuple, AsText, Bolt, Cause, Cut, DeadLetter, Direct, Emit, Error, Failure, Fold,
    Held, Key, Keyed, Measure, Next, NonTransactional, NonTransactionalSpout, Number, Opaque,
    OpaqueSpout, Opening, OwnedKey, PartitionedSpout, Result, Resuming, Semantics, Shape, Sink,
    Slot, SlotList, SlotMap, Spout, SpoutKind, SpoutOutput, Task, Time, TimeFormat, Transactional,
    TransactionalSpout, UnroutedStream, View, beside_progress, metrics, type_name,
};
#[cfg(feature = "files")]
#[doc(inline)]
pub use stormglass_files::{
    BadRow, Csv, CsvSink, Folder, JsonLines, JsonLinesSink, Line, LineSink, Lines, Paths, Placed,
    Roll, Row, Spelling, Stdin,
};
#[doc = include_str!("topology.md")]
pub use stormglass_macros::topology;
#[cfg(feature = "parquet")]
#[doc(inline)]
pub use stormglass_parquet::{Parquet, ParquetSink};
#[cfg(feature = "postgres")]
#[doc(inline)]
pub use stormglass_postgres::PostgresSink;
#[cfg(feature = "sqlite")]
#[doc(inline)]
pub use stormglass_sqlite::SqliteSink;
pub use testing::{Collected, Test, TestRun};

/// Implements `Debug` as the name alone, for a type whose fields would say nothing.
macro_rules! debug_by_name {
    ($($name:ident<$($param:ident),*>),*) => {$(
        impl<$($param),*> std::fmt::Debug for $name<$($param),*> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

debug_by_name!(Map<In, Out>, Filter<T>, FlatMap<In, Out>, Running<S>, Done<S>);
debug_by_name!(Channel<T>, Feeder<T>, FirstSeen<T>, FollowedBy<A, B>);
debug_by_name!(Per<T, Which, A>, IntervalJoin<L, R>, TableJoin<T, Row, Delete>);

/// All that a topology usually needs: `use stormglass::prelude::*;`.
pub mod prelude {
    #[cfg(feature = "cli")]
    pub use ::clap;

    #[cfg(feature = "async")]
    pub use crate::AsyncBolt;
    #[cfg(feature = "postgres")]
    pub use crate::PostgresSink;
    #[cfg(feature = "sqlite")]
    pub use crate::SqliteSink;
    #[doc(no_inline)]
    pub use crate::{
        Aggregate, AnyTuple, ApproxDistinct, Average, Bolt, Broadcast, Channel, Collect,
        CompactString, Count, Cut, DeadLetter, Decimal, Direct, Distinct, Distribution, Done, Emit,
        Error, Failure, Filter, First, FirstSeen, FlatMap, Followed, FollowedBy, Held, Highest,
        IntervalJoin, Join, Joined, Key, Keyed, Last, LookedUp, Map, Max, Mean, Measure, Min, Next,
        NonTransactional, Opaque, OpaqueSpout, Options, OwnedKey, Paired, PartitionedSpout, Per,
        Period, Quantiles, Result, Semantics, Side, Sink, Slot, SlotList, SlotMap, Spout,
        SpoutOutput, Sum, TableJoin, Time, TopK, Transactional, TransactionalSpout, Window,
        channel, topology,
    };
    #[cfg(feature = "files")]
    pub use crate::{
        BadRow, Csv, CsvSink, Folder, JsonLines, JsonLinesSink, Line, LineSink, Lines, Placed,
        Roll, Row, Spelling, Stdin,
    };
    #[cfg(feature = "parquet")]
    pub use crate::{Parquet, ParquetSink};
}
