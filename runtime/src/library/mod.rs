//! The spout, bolts and aggregates that come with Stormglass.

pub mod aggregates;
pub mod channel;
pub mod closures;
pub mod join;
