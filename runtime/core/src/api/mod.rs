//! What users implement and name.

mod aggregate;
mod bolt;
mod console;
mod error;
mod held;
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
mod store;
mod time;
mod unwind;

pub use self::{
    aggregate::*, bolt::*, console::*, error::*, held::*, key::*, keyed::*, kind::*, measure::*,
    metrics::*, names::*, partitioned::*, semantics::*, sink::*, spout::*, store::*, time::*,
    unwind::*,
};
pub(crate) use self::{
    bolt::sealed::Sealed,
    key::packed::{Packed, PackedTable},
};
