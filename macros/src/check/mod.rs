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

use crate::{
    errors::{Errors, Range},
    graph::{Doubts, Graph},
};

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

/// One feature is missing however many bolts need it, so only the first is named.
pub fn refuse_async(graph: &Graph, errors: &mut Errors) {
    let mut nodes = graph.nodes.iter();
    if let Some((name, concurrency)) =
        nodes.find_map(|n| Some((&n.name, n.options.concurrency.as_ref()?)))
    {
        let fix = r#"add `features = ["async"]` to `stormglass` in Cargo.toml"#;
        let message = format!(
            "`#[concurrency]` makes `{name}` an async bolt, and those are switched off; {fix}"
        );
        errors.at(Range::from(concurrency.span), message);
    }
}
