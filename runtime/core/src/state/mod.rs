//! State: the logic that runs in it, the tables that hold it, and the rules for its records.

pub mod life;
pub mod logic;
pub mod memory;
pub mod room;
pub mod rules;
pub mod table;
pub mod totals;
