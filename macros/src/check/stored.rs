//! No two nodes of a kind share a name in the store. Without `#[stored]`, a node has its own.

use std::collections::HashMap;

use crate::{
    errors::Errors,
    graph::Graph,
    syntax::{Kind, MAX_NAME_BYTES, plain},
};

pub fn check(graph: &Graph, errors: &mut Errors) {
    for kind in [Kind::State, Kind::Spout, Kind::Sink] {
        check_kind(graph, kind, errors);
    }
}

fn check_kind(graph: &Graph, kind: Kind, errors: &mut Errors) {
    let nodes = || graph.nodes.iter().filter(|node| node.kind == kind);
    let mut owners: HashMap<_, _> = nodes()
        .filter(|node| node.options.stored.is_none())
        .map(|node| (plain(&node.name), &node.name))
        .collect();
    for node in nodes() {
        let Some(stored) = &node.options.stored else {
            if kind == Kind::State && plain(&node.name).len() > MAX_NAME_BYTES {
                let fault = format!("a store takes names of up to {MAX_NAME_BYTES} bytes");
                errors
                    .at(&node.name, format!("{fault}; give a shorter one in `#[stored(\"..\")]`"));
            }
            continue;
        };
        let name = stored.name.value();
        if let Some(owner) = owners.insert(name.clone(), &node.name) {
            let message = format!(
                "`{}` and `{owner}` are both stored as \"{name}\", and would overwrite each other; \
                 choose another name",
                node.name
            );
            errors.at(&stored.name, message);
        }
    }
}
