//! What all tasks share. A [`runner::Runner`] takes batches from its inlets and gives them to an
//! [`operator::Operator`], which emits through an [`outlet::Outlet`] into the `Ports`.

mod context;
mod filling;
mod fusion;
mod inlets;
mod operator;
mod outlet;
mod ports;
mod runner;
mod source;
mod taking;

pub use self::{
    context::{Context, Follower},
    fusion::{Intake, TakesOne},
    operator::*,
    outlet::*,
    runner::Runner,
    source::*,
    taking::{Borrowed, Fed},
};
