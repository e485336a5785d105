//! Named streams and inputs: the variants of a node's `Out` and `In`.

use std::collections::BTreeMap;

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::Ident;

use super::{
    gate::{Gate, checked, constant, witness},
    names::{Local, hidden, rt},
    types,
};
use crate::{
    graph::{Edge, Graph, NodeId},
    syntax::{Kind, plain},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    In,
    /// The input `by all` of a state.
    Change,
    Out,
}

impl Side {
    pub fn entered_by(graph: &Graph, edge: &Edge) -> Self {
        if graph.shares(edge) { Self::Change } else { Self::In }
    }
}

/// `Enum::Name(tuple)`, as an expression or a pattern.
pub fn with_tuple(graph: &Graph, id: NodeId, side: Side, name: &Ident) -> TokenStream {
    let (rt, tuple) = (rt(), Local::Tuple.named());
    if is_window_output(graph, id, side) {
        return quote!(#rt::Windowed::#name(#tuple));
    }
    let owner = checked(verdict(id, side, name), owner(graph, id, side));
    quote!(#rt::Named::<#owner>::#name(#tuple))
}

/// Declares a constant for each variant that the node's edges name.
pub fn checks(graph: &Graph, id: NodeId) -> TokenStream {
    let inputs = graph
        .inputs(id)
        .filter_map(|edge| Some((Side::entered_by(graph, edge), edge.input.as_ref()?)));
    let streams = graph.routes(id).filter_map(|route| Some((Side::Out, route.stream?)));
    let mut mentions = BTreeMap::<_, Vec<_>>::new();
    for (side, name) in inputs.chain(streams) {
        if !is_window_output(graph, id, side) {
            mentions.entry((side, plain(name))).or_default().push(name);
        }
    }
    mentions.iter().map(|((side, _), names)| check(graph, id, *side, names)).collect()
}

/// `names` are all the user's tokens for one variant. An editor finds the variant from each.
fn check(graph: &Graph, id: NodeId, side: Side, names: &[&Ident]) -> TokenStream {
    let (rt, name, owner) = (rt(), names[0], owner(graph, id, side));
    let (value, fallback) = (Local::Value.named(), hidden("Fallback"));
    let mut constant_name = name.clone();
    constant_name.set_span(Span::mixed_site());
    let wraps = gate(graph, id, side, name).between(witness(&owner), quote!(#rt::type_of(&#value)));
    // A variant wins over a trait's constant, so the constant stands in for one that is missing.
    let checks = quote! {
        trait #fallback { const #constant_name: #rt::Passed = #rt::Passed; }
        impl<T: ?::core::marker::Sized> #fallback for T {}
        #(let #value = #rt::Named::<#owner>::#names;)*
        #wraps
    };
    constant(&verdict(id, side, name), &checks)
}

fn gate(graph: &Graph, id: NodeId, side: Side, name: &Ident) -> Gate {
    let (rt, node) = (rt(), &graph.nodes[id].name);
    let (what, verb) = match side {
        Side::In => ("input", "takes"),
        Side::Change => ("input", "takes, `by all`,"),
        Side::Out => ("stream", "emits"),
    };
    let of_state = match side {
        _ if graph.nodes[id].kind != Kind::State => "",
        Side::In => "; a change of what all keys see comes `by all`",
        Side::Change => "",
        Side::Out => "; the one stream of an aggregate is `Changed`",
    };
    Gate {
        bound: quote!(#rt::HasVariant<Other, How>),
        place: name.span().into(),
        message: format!("`{node}` has no {what} `{name}`"),
        label: format!("it {verb} `{{Type}}`, which has no variant `{name}(_)`"),
        fix: format!(
            "check the spelling: each {what} is a variant of an enum, with exactly one unnamed \
             field; plain `{node}` means the whole `{{Type}}`{of_state}"
        ),
    }
}

/// The macro itself checks a window's streams.
fn is_window_output(graph: &Graph, id: NodeId, side: Side) -> bool {
    side == Side::Out && graph.nodes[id].options.window.is_some()
}

fn owner(graph: &Graph, id: NodeId, side: Side) -> TokenStream {
    if side == Side::Change {
        return types::change(id);
    }
    let (ends, side) = (types::ends(graph, id), format_ident!("{}", format!("{side:?}")));
    quote!(#ends::#side)
}

fn verdict(id: NodeId, side: Side, name: &Ident) -> Ident {
    hidden(&format!("{side:?}{id}_{}", plain(name)))
}
