//! State: its three kinds, the logic that users put in it, and the rules for its records.

pub(crate) mod aggregate;
pub(crate) mod builtin;
pub(crate) mod codec;
pub(crate) mod join;
pub(crate) mod keyed;
pub(crate) mod kind;
pub(crate) mod logic;
pub(crate) mod rules;
pub(crate) mod totals;
