//! What the programs of a workload share, so that they differ only in how tuples move.

pub mod auctions;
pub mod blocks;
pub mod chain;
pub mod events;
pub mod nexmark;
pub mod words;
pub mod yahoo;
