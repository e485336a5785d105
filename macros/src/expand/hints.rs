//! Better fixes for the runtime's own types.
//!
//! A gate hides which bound of an impl has failed, and "implement `Spout` for `Csv<Row>`" would
//! mislead. A name proves nothing about a type, so it only chooses words for an error.

use syn::{GenericArgument, PathArguments, PathSegment, Type};

use super::gate::find;
use crate::{graph::Node, syntax::Kind};

const ROWS: &str = "its rows need `#[derive(Deserialize)]`, and must own their text";

/// Types, their kind of node, and what they ask of their parameters.
const NODES: [(&[&str], Kind, Option<&str>); 7] = [
    (&["Lines", "Stdin", "Folder"], Kind::Spout, None),
    (&["Csv", "JsonLines"], Kind::Spout, Some(ROWS)),
    (&["Channel"], Kind::Spout, Some("its tuples need `#[derive(Clone)]`, for a replay")),
    (&["Map", "Filter", "FlatMap"], Kind::Bolt, None),
    (&["Transactional", "Opaque", "NonTransactional"], Kind::State, None),
    (&["LineSink"], Kind::Sink, Some("its tuples must implement `Display`")),
    (&["CsvSink", "JsonLinesSink"], Kind::Sink, Some("its tuples need `#[derive(Serialize)]`")),
];

const AGGREGATES: [(&[&str], &str); 7] = [
    (
        &["Sum", "Min", "Max", "Mean", "Quantiles"],
        "must implement `Measure`, or have their number named, as in `Sum<Order, cents: u64>`",
    ),
    (
        &["First", "Last", "Collect"],
        "or their named field need `#[derive(Clone, PartialEq, PartialOrd, Serialize, Deserialize)]`",
    ),
    (
        &["Distinct"],
        "or their named field must implement `Clone`, `Ord`, `Serialize` and `Deserialize`",
    ),
    (
        &["ApproxDistinct"],
        "or their named field must implement `Key`, as text, integers and tuples of those do",
    ),
    (
        &["Per"],
        "need a named field that implements `Clone`, `Ord`, `Serialize` and `Deserialize`, and an aggregate that takes them",
    ),
    (
        &["TopK", "Highest"],
        "must implement `Measure`, `Clone`, `PartialOrd`, `Serialize` and `Deserialize`",
    ),
    (&["Join"], "need `#[derive(Clone, Serialize, Deserialize)]`"),
];

/// The fix for a type that is not of its node's kind.
pub fn for_node(node: &Node) -> Option<String> {
    let name = last_segment(&node.ty)?.ident.to_string();
    let (_, kind, needs) = NODES.iter().find(|(names, ..)| names.contains(&name.as_str()))?;
    if *kind == node.kind {
        needs.map(|needs| format!("`{name}` is a {kind}, but {needs}"))
    } else {
        Some(format!("`{name}` is a {kind}; write `{kind} {}`, or use another type", node.name))
    }
}

/// The fix for a state whose logic is none.
pub fn for_logic(state: &Node) -> Option<String> {
    let [_, logic] = state_parameters(&state.ty)?;
    let mut needs: Vec<_> = AGGREGATES
        .iter()
        .filter_map(|(names, needs)| {
            let name = names.iter().find_map(|name| find(logic, name))?;
            Some(format!("the tuples of `{name}` {needs}"))
        })
        .collect();
    if matches!(logic, GenericArgument::Type(Type::Tuple(_))) {
        needs.push("a tuple holds 2 to 6 aggregates that take the same input".into());
    }
    (!needs.is_empty()).then(|| needs.join("; "))
}

/// The key and the logic, if the type is written as `Kind<Key, Logic>`.
pub fn state_parameters(ty: &Type) -> Option<[&GenericArgument; 2]> {
    let PathArguments::AngleBracketed(list) = &last_segment(ty)?.arguments else { return None };
    list.args.iter().collect::<Vec<_>>().try_into().ok()
}

pub fn has_parameters(ty: &Type) -> bool {
    last_segment(ty).is_some_and(|segment| !segment.arguments.is_none())
}

/// The name by which the user knows a state's kind.
pub fn state_kind(ty: &Type) -> String {
    last_segment(ty).map_or("Opaque".into(), |segment| segment.ident.to_string())
}

fn last_segment(ty: &Type) -> Option<&PathSegment> {
    match ty {
        Type::Group(group) => last_segment(&group.elem),
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
}
