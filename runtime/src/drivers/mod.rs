//! Drivers give the units their threads, channels, clock and randomness.

#[cfg(feature = "cluster")]
pub(crate) mod cluster;
pub(crate) mod sim;
pub(crate) mod threads;
