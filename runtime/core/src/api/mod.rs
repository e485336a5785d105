//! What users implement and name.

mod aggregate;
mod bolt;
mod collections;
mod console;
mod error;
mod held;
mod json;
mod key;
mod keyed;
mod kind;
mod measure;
mod metrics;
mod names;
mod partitioned;
pub mod reactor;
mod semantics;
mod sink;
mod spout;
mod stamp;
mod store;
mod time;
mod timers;
mod unwind;

pub use self::key::packed::{prefetch, reserve_huge};
pub use self::{
    aggregate::*, bolt::*, collections::*, console::*, error::*, held::*, json::*, key::*,
    keyed::*, kind::*, measure::*, metrics::*, names::*, partitioned::*, semantics::*, sink::*,
    spout::*, stamp::*, store::*, time::*, unwind::*,
};
pub(crate) use self::{
    bolt::sealed::Sealed,
    key::packed::{Packed, PackedTable},
    timers::{Timers, without_timers},
};
