//! What the peers share, so that they differ only in how words reach their counts.

pub mod blocks;
pub mod words;
