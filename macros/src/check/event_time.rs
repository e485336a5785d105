//! A tuple has at most one event time, and a state has one clock.

use crate::{
    errors::{Errors, Range},
    graph::Graph,
    syntax::Kind,
};

/// Tells whether all is well, so that each state's clock is certain.
pub fn check(graph: &Graph, errors: &mut Errors) -> bool {
    let errors_before = errors.count();
    stamped_twice(graph, errors);
    if errors.count() == errors_before {
        mixed_inputs(graph, errors);
    }
    errors.count() == errors_before
}

fn stamped_twice(graph: &Graph, errors: &mut Errors) {
    // Two nodes on a cycle are each downstream of the other. Only the later one is blamed.
    let mut blamed = vec![false; graph.nodes.len()];
    for &id in graph.order.iter().rev() {
        let node = &graph.nodes[id];
        let Some(event_time) = &node.options.event_time else { continue };
        let mut upstream = graph.upstream(id, |edge| edge.carries_event_time).into_iter().skip(1);
        let stamps = |&other: &usize| graph.nodes[other].options.event_time.is_some();
        if let Some(first) = upstream.find(|other| stamps(other) && !blamed[*other]) {
            let message = format!(
                "the input of `{}` already has event time from `{}`, and a second watermark \
                 would contradict the first; keep one `#[event_time]`",
                node.name, graph.nodes[first].name
            );
            errors.at(Range::from(event_time.span), message);
            blamed[id] = true;
        }
    }
}

fn mixed_inputs(graph: &Graph, errors: &mut Errors) {
    // A state passes event time on, so its mistake can show again further down.
    let mut excused = vec![false; graph.nodes.len()];
    for &id in &graph.order {
        let timed = graph.inputs(id).find(|edge| edge.carries_event_time);
        let state = &graph.nodes[id];
        // Windows and expiry need each tuple's own time.
        let takes_first = state.options.window.is_none() && state.options.expire.is_none();
        let mut untimed = graph.inputs(id).filter(|edge| !edge.carries_event_time);
        let untimed = untimed.find(|edge| !(takes_first && graph.comes_first(edge)));
        if let (Some(timed), Some(untimed), Kind::State) = (timed, untimed, state.kind)
            && !excused[id]
        {
            let table =
                if takes_first { ", or put `#[first]` on the spout of a table" } else { "" };
            let message = format!(
                "`{}` brings event time to the state `{}`, but `{}` brings none, so its tuples \
                 have no place on the state's clock; give every input an `#[event_time]`, or none{table}",
                timed.label, state.name, untimed.label
            );
            errors.at(untimed.range, message);
            graph.downstream(id, |_| true).into_iter().for_each(|node| excused[node] = true);
        }
    }
}
