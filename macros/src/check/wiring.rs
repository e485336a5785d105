//! Every node is fed from a spout.

use crate::{
    errors::Errors,
    graph::{Doubts, Graph},
    syntax::Kind,
};

pub fn check(graph: &Graph, doubts: &Doubts, errors: &mut Errors) {
    let mut spouts = graph.nodes.iter().filter(|node| node.kind == Kind::Spout);
    if !doubts.any
        && spouts.clone().all(|spout| spout.options.first.is_some())
        && let Some(span) = spouts.next_back().and_then(|spout| spout.options.first)
    {
        let message = "`#[first]` has the other spouts wait, but there is no other; remove it";
        errors.at(crate::errors::Range::from(span), message);
    }
    if !graph.nodes.iter().any(|node| node.kind == Kind::Spout) {
        if !doubts.any {
            let name = &graph.header.name;
            let fix = "declare one, as in `spout lines: Lines = ..;`";
            errors.at(name, format!("`{name}` has no spout, so no tuple would enter it; {fix}"));
        }
        return;
    }
    for (id, node) in graph.nodes.iter().enumerate() {
        if node.kind == Kind::Spout || doubts.nodes[id] {
            continue;
        }
        let name = &node.name;
        if node.inputs.is_empty() {
            let fix = format!("add an edge `.. -> {name};`, or remove the {}", node.kind);
            errors.at(name, format!("nothing feeds `{name}`, so it would get no tuple; {fix}"));
        } else if graph.inputs(id).all(|edge| edge.feedback.is_some()) {
            // A feedback edge from outside the cycle has an error of its own.
            let downstream = graph.downstream(id, |_| true);
            if graph.inputs(id).all(|edge| downstream.contains(&edge.from)) {
                let message = format!(
                    "only feedback edges feed `{name}`, but tuples must enter it by an ordinary \
                     edge; add one, and keep `#[feedback]` only on edges that lead back"
                );
                errors.at(name, message);
            }
        }
    }
}
