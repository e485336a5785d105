//! Drivers give the units their threads, channels, clock and randomness.

#[cfg(feature = "cluster")]
pub mod cluster;
pub mod sim;
pub mod threads;
