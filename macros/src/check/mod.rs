//! Checks the graph, as far as that needs no types.
//!
//! A check for something missing consults [`Doubts`] first: an earlier error may be why it is missing.

mod event_time;
mod feedback;
mod groupings;
mod guarantees;
mod stored;
mod streams;
mod warnings;
mod windows;
mod wiring;

pub use warnings::{Warning, warnings};

use crate::errors::Errors;
use crate::graph::{Doubts, Graph};

pub fn errors(graph: &Graph, doubts: &Doubts, errors: &mut Errors) {
    let errors_before = errors.count();
    wiring::check(graph, doubts, errors);
    streams::check(graph, doubts, errors);
    windows::stream_names(graph, errors);
    // Where event time flows is known only if the wiring is whole.
    let wired = !doubts.any && errors.count() == errors_before;
    let timed = wired && event_time::check(graph, errors);
    windows::check(graph, doubts, timed, errors);
    feedback::check(graph, doubts, errors);
    groupings::check(graph, errors);
    guarantees::check(graph, doubts, errors);
    stored::check(graph, errors);
}
