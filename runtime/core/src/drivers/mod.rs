//! Drivers give the units their threads, channels, clock and randomness.

pub mod sim;
pub mod threads;
