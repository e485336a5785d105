//! A feedback edge closes a cycle, and stands where a cycle is sound.

use std::collections::{BTreeSet, HashMap};

use crate::{
    errors::{Errors, Range},
    graph::{Doubts, Graph},
    syntax::{Guarantee, Kind},
};

pub fn check(graph: &Graph, doubts: &Doubts, errors: &mut Errors) {
    let (mut downstream, mut circling) = (HashMap::new(), BTreeSet::new());
    for edge in &graph.edges {
        let Some(span) = edge.feedback else { continue };
        let (label, from, to) = (&edge.label, &graph.nodes[edge.from], &graph.nodes[edge.to]);
        let reached =
            downstream.entry(edge.to).or_insert_with(|| graph.downstream(edge.to, |_| true));
        // A node that nothing feeds has its own error, and may be where the cycle is cut.
        let cut = || {
            doubts.any
                || graph.upstream(edge.from, |_| true).iter().any(|&node| {
                    graph.nodes[node].inputs.is_empty() && graph.nodes[node].kind != Kind::Spout
                })
        };
        let message = if !reached.contains(&edge.from) && !cut() {
            format!(
                "`{label}` closes no cycle, since nothing leads from `{}` back to `{}`; \
                 remove `#[feedback]`, which would exempt the edge from flow control",
                to.name, from.name
            )
        } else if graph.semantics.has(Guarantee::ExactlyOnce) {
            format!(
                "`exactly_once` allows no feedback edge, since a batch that circles through \
                 `{label}` has no end to commit at; remove the edge, or use `at_least_once`"
            )
        } else if to.options.window.is_some() {
            format!(
                "a feedback edge cannot end at the windowed state `{}`, whose windows would wait \
                 for their own output; remove the edge or the window",
                to.name
            )
        } else {
            let cycle =
                graph.upstream(edge.from, |_| true).into_iter().filter(|it| reached.contains(it));
            circling.extend(cycle);
            continue;
        };
        errors.at(Range::from(span), message);
    }
    for state in circling.into_iter().map(|id| &graph.nodes[id]) {
        if state.kind == Kind::State && state.has_event_time && state.options.unordered.is_none() {
            let message = format!(
                "`{}` is in a feedback cycle, where a tuple may come back after its turn in event \
                 time; put `#[unordered]` on it, to take its tuples as they arrive",
                state.name
            );
            errors.at(&state.name, message);
        }
    }
}
