//! The spout, bolts, aggregates and windows that come with Stormglass.

pub mod aggregates;
pub mod broadcast;
pub mod changes;
pub mod channel;
pub mod closures;
pub mod interval;
pub mod join;
pub mod lookup;
pub mod patterns;
pub mod picking;
pub mod sketches;
mod sums;
pub mod window;
