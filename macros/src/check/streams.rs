//! An output is routed whole or by named streams, and is either used or discarded.

use std::collections::HashMap;

use crate::{
    errors::Errors,
    graph::{Doubts, Graph},
    syntax::{Kind, plain},
};

pub fn check(graph: &Graph, doubts: &Doubts, errors: &mut Errors) {
    for (id, node) in graph.nodes.iter().enumerate() {
        // A state may have lost its `#[window]`, which gives the whole output a stream's name.
        if node.kind == Kind::State && doubts.nodes[id] {
            continue;
        }
        let name = &node.name;
        let whole = graph.routes(id).find(|route| route.stream.is_none());
        if let (Some(whole), Some(stream)) = (whole, graph.routes(id).find_map(|r| r.stream)) {
            if node.kind == Kind::Spout && plain(stream).to_lowercase().starts_with("dead") {
                let fix = format!("write `#[dead_letters] {name} -> ..;`");
                errors.at(stream, format!("dead letters are no named stream; {fix}"));
                continue;
            }
            let message = format!(
                "`{name}` is routed whole here, but also by its stream `{name}.{stream}`; \
                 name a stream on every edge from `{name}`, or on none"
            );
            errors.at(whole.range, message);
            continue;
        }
        let edges = node.outputs.iter().map(|&edge| &graph.edges[edge]);
        let used: HashMap<_, _> = edges
            .map(|edge| ((edge.stream.as_ref().map(plain), edge.dead_letters.is_some()), edge))
            .collect();
        for discard in &node.discards {
            let output = (discard.stream.as_ref().map(plain), discard.dead_letters.is_some());
            if let Some(edge) = used.get(&output) {
                let message = format!("this discards the tuples that `{}` delivers", edge.label);
                errors.at(discard.range, format!("{message}; remove one of the two"));
            }
        }
    }
}
