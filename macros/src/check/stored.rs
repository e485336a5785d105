//! No two states share a name in the store. Without `#[stored]`, a state has its node's name.

use std::collections::HashMap;

use crate::{
    errors::Errors,
    graph::Graph,
    syntax::{Kind, MAX_NAME_BYTES, plain},
};

pub fn check(graph: &Graph, errors: &mut Errors) {
    let states = || graph.nodes.iter().filter(|node| node.kind == Kind::State);
    let mut owners: HashMap<_, _> = states()
        .filter(|state| state.options.stored.is_none())
        .map(|state| (plain(&state.name), &state.name))
        .collect();
    for state in states() {
        let Some(stored) = &state.options.stored else {
            if plain(&state.name).len() > MAX_NAME_BYTES {
                let fault = format!("a store takes names of up to {MAX_NAME_BYTES} bytes");
                errors
                    .at(&state.name, format!("{fault}; give a shorter one in `#[stored(\"..\")]`"));
            }
            continue;
        };
        let name = stored.name.value();
        if let Some(owner) = owners.insert(name.clone(), &state.name) {
            let message = format!(
                "`{}` and `{owner}` are both stored as \"{name}\", and would overwrite each other; \
                 choose another name",
                state.name
            );
            errors.at(&stored.name, message);
        }
    }
}
