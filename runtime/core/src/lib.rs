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
pub use api::bolt::AsyncBolt;
pub use api::{
    aggregate::{Aggregate, AnyTuple},
    bolt::{Bolt, Direct, Emit, Task, UnroutedStream},
    console::beside_progress,
    error::{Cause, DeadLetter, Error, Failure, Result},
    held::Held,
    key::{Key, OwnedKey, Shape, View},
    keyed::{Keyed, Slot},
    kind::{NonTransactional, Opaque, Transactional},
    measure::{Measure, Number},
    names::type_name,
    partitioned::{
        Cut, NonTransactionalSpout, OpaqueSpout, Opening, PartitionedSpout, SpoutKind,
        TransactionalSpout,
    },
    semantics::Semantics,
    sink::Sink,
    spout::{Next, Spout, SpoutOutput},
    time::Time,
};
pub use state::window::Window;

/// What a running topology is doing. `Running::metrics` gives the same figures as the dashboard.
pub mod metrics {
    pub use crate::{
        api::metrics::{
            Commits, Counters, EdgeMetrics, Histogram, Metrics, NodeMetrics, Progress,
            RecentFailure, TaskMetrics,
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
        api::store::{Changes, Entry, Page, Record, Store, refusal},
        state::{codec::encode, memory::Memory},
    };
}

/// What the crate `stormglass` builds its front from. It changes with each release.
#[doc(hidden)]
pub mod internal {
    #[cfg(feature = "async")]
    pub use crate::api::reactor;
    pub use crate::{
        api::{aggregate::Lend, console, key, kind, unwind},
        drivers::*,
        engine::*,
        grouping::{fields, routes},
        state::{codec, logic, totals, window},
    };
}
