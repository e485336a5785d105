//! Groupings: which of the receiver's tasks get a tuple.

pub mod fields;
pub mod routes;
