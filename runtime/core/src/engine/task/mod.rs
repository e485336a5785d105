//! What all tasks share. A [`runner::Runner`] takes batches from its inlets and gives them to an
//! [`operator::Operator`], which emits through an [`outlet::Outlet`] into the [`ports::Ports`].

pub mod context;
mod filling;
pub mod operator;
pub mod outlet;
pub mod ports;
pub mod runner;
pub mod source;
pub mod taking;
