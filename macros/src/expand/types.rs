//! The types at a node's ends, as values. They come from the node's checked type.

use proc_macro2::TokenStream;
use quote::quote;

use super::{
    gate::{after, passed, witness},
    names::{Item, Local, rt},
    variant::{self, Side},
};
use crate::{
    graph::{CHANGED, Edge, Graph, NodeId},
    syntax::Kind,
};

/// The trait that a node's type implements, if it is no state. `how` stands for what rustc infers.
pub fn node_trait(graph: &Graph, id: NodeId, how: TokenStream) -> Option<TokenStream> {
    let (rt, node) = (rt(), &graph.nodes[id]);
    match node.kind {
        Kind::Spout => Some(quote!(#rt::AnySpout<#how>)),
        Kind::Bolt if node.is_async() => Some(quote!(::stormglass::AsyncBolt)),
        Kind::Bolt => Some(quote!(::stormglass::Bolt)),
        Kind::Sink => Some(quote!(::stormglass::Sink)),
        Kind::State => None,
    }
}

/// The path to the node's `In` and `Out`.
pub fn ends(graph: &Graph, id: NodeId) -> TokenStream {
    let (rt, ty) = (rt(), Item::Node.of(id));
    match node_trait(graph, id, quote!(_)) {
        Some(node_trait) => quote!(<#ty as #node_trait>),
        None => {
            let with = upkeep(graph, id);
            quote!(<<#ty as #rt::StateKind>::Logic as #rt::AnyLogic<_, #with>>)
        }
    }
}

/// What an aggregate needs beyond its values, if its keys expire or it has the stream `Changed`.
pub fn upkeep(graph: &Graph, state: NodeId) -> TokenStream {
    let (rt, ty) = (rt(), Item::Node.of(state));
    let tells = graph.routes(state).any(|route| route.is_stream(CHANGED));
    match tells || graph.nodes[state].options.expire.is_some() {
        true => quote!(#rt::Upkeep<<#ty as #rt::StateKind>::Key>),
        false => quote!(()),
    }
}

/// What the edges `by all` bring to a state.
pub fn change(state: NodeId) -> TokenStream {
    let (rt, ty) = (rt(), Item::Node.of(state));
    quote!(<<#ty as #rt::StateKind>::Logic as ::stormglass::Broadcast>::Change)
}

pub fn node(id: NodeId) -> TokenStream {
    witness(Item::Node.of(id))
}

pub fn logic(state: NodeId) -> TokenStream {
    let (rt, ty) = (rt(), Item::Node.of(state));
    witness(quote!(<#ty as #rt::StateKind>::Logic))
}

pub fn input(graph: &Graph, id: NodeId) -> TokenStream {
    if graph.nodes[id].options.window.is_some()
        && let Some(edge) = window_feeder(graph, id)
    {
        return after(passed(&Item::Sound.of(id)), payload(graph, edge));
    }
    let ends = ends(graph, id);
    witness(quote!(#ends::In))
}

/// A window takes one type of tuple, since it may pass them on as late. That is the type of this
/// edge, or else the input of its aggregate.
pub fn window_feeder(graph: &Graph, state: NodeId) -> Option<&Edge> {
    graph.inputs(state).next().filter(|edge| edge.input.is_none())
}

pub fn output(graph: &Graph, id: NodeId) -> TokenStream {
    if graph.nodes[id].options.window.is_some() {
        let (rt, state, input) = (rt(), node(id), input(graph, id));
        return quote!(#rt::windowed_output(#state, #input));
    }
    let ends = ends(graph, id);
    witness(quote!(#ends::Out))
}

/// What runs a state's logic.
pub fn machine(graph: &Graph, id: NodeId) -> TokenStream {
    let (rt, state) = (rt(), node(id));
    if graph.nodes[id].options.window.is_none() {
        let with = witness(upkeep(graph, id));
        return quote!(#rt::machine(#state, #with));
    }
    let input = input(graph, id);
    quote!(#rt::windowed_machine(#state, #input))
}

/// What the sender puts on an edge.
pub fn payload(graph: &Graph, edge: &Edge) -> TokenStream {
    let (rt, output, tuple) = (rt(), output(graph, edge.from), Local::Tuple.named());
    if edge.dead_letters.is_some() {
        return quote!(#rt::dead_letter(#output));
    }
    let Some(name) = &edge.stream else { return output };
    let pattern = variant::with_tuple(graph, edge.from, Side::Out, name);
    quote! {
        #rt::stream(#output, |#tuple| match #tuple {
            #pattern => #rt::type_of(&#tuple),
            #[allow(unreachable_patterns)]
            _ => #rt::of(),
        })
    }
}
