//! Options and edges agree with the declared semantics.

use crate::{
    errors::{Errors, Range},
    graph::{Doubts, Graph, Node},
    syntax::Guarantee,
};

pub fn check(graph: &Graph, doubts: &Doubts, errors: &mut Errors) {
    options(graph, doubts, errors);
    dead_letters(graph, errors);
    if graph.semantics.has(Guarantee::ExactlyOnce) {
        unanchored(graph, errors);
    }
}

fn options(graph: &Graph, doubts: &Doubts, errors: &mut Errors) {
    let semantics = &graph.semantics;
    if semantics.declared == [Guarantee::AtMostOnce] {
        let tracking = [
            semantics.timeout.as_ref().map(|setting| &setting.name),
            semantics.max_pending.as_ref().map(|setting| &setting.name),
            semantics.retries.as_ref().map(|setting| &setting.name),
        ];
        for name in tracking.into_iter().flatten() {
            let message = format!(
                "`{name}` means nothing under `at_most_once`, which tracks no tuple; \
                 remove it, or use `at_least_once`"
            );
            errors.at(name, message);
        }
    }
    if let Some(batch) = &semantics.batch
        && !semantics.has(Guarantee::ExactlyOnce)
        && !doubts.any
        && !graph.nodes.iter().any(Node::commits)
    {
        let message = format!(
            "`batch` is the time between commits, but under `{}` only a state or sink commits, \
             and `{}` has none; remove it",
            semantics.guarantee.keyword(),
            graph.header.name
        );
        errors.at(&batch.name, message);
    }
}

fn dead_letters(graph: &Graph, errors: &mut Errors) {
    let reason = match graph.semantics.declared.iter().find(|it| **it != Guarantee::AtLeastOnce) {
        None => return,
        Some(Guarantee::AtMostOnce) => "`at_most_once` retries nothing; remove the edge",
        Some(_) => "`exactly_once` retries whole batches; send bad data down a named stream",
    };
    let discards = graph.nodes.iter().flat_map(|node| &node.discards).map(|d| d.dead_letters);
    for span in graph.edges.iter().map(|edge| edge.dead_letters).chain(discards).flatten() {
        let message = format!(
            "dead letters are tuples that ran out of retries, but {reason}, or use `at_least_once`"
        );
        errors.at(Range::from(span), message);
    }
}

fn unanchored(graph: &Graph, errors: &mut Errors) {
    let reaches_commit = graph.reaching(Node::commits);
    for edge in graph.edges.iter().filter(|edge| reaches_commit[edge.to]) {
        let Some(span) = edge.unanchored else { continue };
        let downstream = graph.downstream(edge.to, |_| true);
        if let Some(node) = downstream.iter().map(|&id| &graph.nodes[id]).find(|n| n.commits()) {
            let message = format!(
                "a tuple lost on the unanchored edge `{}` is not replayed, so the {} `{}` would \
                 not see it exactly once; remove `#[unanchored]`",
                edge.label, node.kind, node.name
            );
            errors.at(Range::from(span), message);
        }
    }
}
