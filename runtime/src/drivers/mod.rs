//! Drivers give the units their threads, channels, clock and randomness.

pub(crate) mod sim;
pub(crate) mod threads;
