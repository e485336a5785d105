//! The spout, bolts, aggregates and windows that come with Stormglass.

pub mod aggregates;
pub mod channel;
pub mod closures;
pub mod join;
mod sums;
pub mod window;
