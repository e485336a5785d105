//! The engine of Stormglass, and the API that connectors are written against. A program adds the
//! crate `stormglass` instead, which has all of this under the same names.
#![warn(missing_docs)]
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

// The floors, from the lowest. Each imports only from those before it.
mod api;

#[allow(missing_docs, reason = "no part of the API")]
mod acker;
#[allow(missing_docs, reason = "no part of the API")]
mod grouping;
#[allow(missing_docs, reason = "no part of the API")]
mod state;
#[allow(missing_docs, reason = "no part of the API")]
mod time;

#[allow(missing_docs, reason = "no part of the API")]
mod engine;

#[allow(missing_docs, reason = "no part of the API")]
mod drivers;

#[cfg(feature = "async")]
pub use api::AsyncBolt;
pub use api::{
    Aggregate, AnyTuple, AsText, Bolt, Cause, Cut, DeadLetter, Direct, Emit, Error, Failure, Fold,
    Held, Key, Keyed, Measure, Next, NonTransactional, NonTransactionalSpout, Number, Opaque,
    OpaqueSpout, Opening, OwnedKey, PartitionedSpout, Result, Resuming, Semantics, Shape, Sink,
    Slot, SlotList, SlotMap, Spout, SpoutKind, SpoutOutput, Task, Time, TimeFormat, Transactional,
    TransactionalSpout, UnroutedStream, View, beside_progress, type_name,
};

#[doc(no_inline)]
pub use rust_decimal::Decimal;

/// What a running topology is doing. `Running::metrics` gives the same figures as the dashboard.
pub mod metrics {
    pub use crate::{
        api::{
            BadInput, BadInputs, Commits, Counters, EdgeMetrics, Histogram, Loss, LossKind,
            Metrics, NodeMetrics, PartitionTime, Progress, RecentFailure, TaskMetrics,
        },
        engine::monitor::{
            Monitor,
            outline::{EdgeOutline, NodeOutline, Outline, TaskOutline},
        },
    };
}

/// Where state, positions and unpublished output last between runs.
pub mod store {
    pub use crate::{
        api::{
            Changes, Entry, Page, Reader, Record, Risk, Store, append_json, refusal,
            scan_for_timers, to_json,
        },
        state::memory::Memory,
    };
}

/// What the crate `stormglass` builds its front from. It changes with each release.
#[doc(hidden)]
pub mod internal {
    #[cfg(feature = "async")]
    pub use crate::api::reactor;
    pub mod api {
        pub use crate::api::{
            EmitPath, GUARDED, KeyShape, Lend, MAX_EXPANSION, PANICKED_AT, Router, SUSPEND,
            StateKind, decode, encode, from_sort_key, from_text, guard, halt, limit_expansion,
            loss, micros, prefetch, to_text,
        };
    }
    pub use crate::{
        drivers::*,
        engine::*,
        grouping::{fields, routes},
        state::{logic, totals},
        time::{CalendarUnit, WindowSpec},
    };
}
