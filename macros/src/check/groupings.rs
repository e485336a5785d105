//! All tuples of one key meet in one task of a state.

use crate::{
    errors::{Errors, Range},
    graph::{Graph, NodeId},
    syntax::{Grouping, Kind},
};

pub fn check(graph: &Graph, errors: &mut Errors) {
    for (id, node) in graph.nodes.iter().enumerate() {
        if node.kind == Kind::State {
            state_inputs(graph, id, errors);
            continue;
        }
        for edge in graph.inputs(id) {
            if edge.dead_letters.is_some() && matches!(edge.grouping, Grouping::Direct) {
                let message = "no emit names a task for a dead letter, so `direct` cannot route it";
                errors.at(edge.grouping_place(), format!("{message}; use another grouping"));
            }
        }
    }
}

fn state_inputs(graph: &Graph, id: NodeId, errors: &mut Errors) {
    let state = &graph.nodes[id].name;
    let mut keyed = Vec::new();
    let may_share = graph.nodes[id].options.window.is_none()
        && !graph.inputs(id).all(|edge| graph.shares(edge));
    for edge in graph.inputs(id) {
        if let Some(key) = edge.grouping.key() {
            keyed.push((edge, key.len()));
            continue;
        }
        let effect = match (&edge.grouping, &edge.grouping_name) {
            (Grouping::Key(_), _) => continue,
            (Grouping::All, _) if may_share => {
                if let Some(span) = edge.feedback {
                    let message = format!(
                        "all tasks of `{state}` must see each change in the same round, which feedback cannot ensure; remove the edge, or send it `by fields(..)`"
                    );
                    errors.at(Range::from(span), message);
                }
                continue;
            }
            (Grouping::All, _) => "`all` would repeat every tuple in each task".into(),
            (_, Some(name)) => format!("`{name}` would split one key's tuples over several tasks"),
            (_, None) => format!("`{}` has no grouping", edge.label),
        };
        let message = format!(
            "the state `{state}` takes its key from the grouping, but {effect}; \
             write `by fields(..)`, or `by global` for a single value"
        );
        errors.at(edge.grouping_place(), message);
    }

    // The odd one out is the likelier mistake, and among equals the later one.
    let votes = |fields: usize| keyed.iter().filter(|(_, other)| *other == fields).count();
    let Some(&(model, wanted)) = keyed.iter().rev().max_by_key(|(_, fields)| votes(*fields)) else {
        return;
    };
    for &(edge, fields) in keyed.iter().filter(|(_, fields)| *fields != wanted) {
        let message = format!(
            "`{}` keys `{state}` by {}, but `{}` keys it by {}, so their tuples would never meet; \
             key every input alike",
            edge.label,
            key_size(fields),
            model.label,
            key_size(wanted)
        );
        errors.at(edge.grouping_place(), message);
    }
}

fn key_size(fields: usize) -> String {
    match fields {
        0 => "`global`".into(),
        1 => "one field".into(),
        _ => format!("{fields} fields"),
    }
}
