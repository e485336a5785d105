//! The types at a node's ends, as values. They come from the node's checked type.

use super::gate::{after, passed, witness};
use super::names::{Item, Local, at, rt};
use crate::graph::{Edge, Graph, NodeId};
use crate::syntax::Kind;
use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;

/// The trait that a node's type implements, if it is no state.
pub fn node_trait(graph: &Graph, id: NodeId) -> Option<TokenStream> {
    let node = &graph.nodes[id];
    match node.kind {
        Kind::Spout => Some(quote!(::stormglass::PartitionedSpout)),
        Kind::Bolt if node.is_async() => Some(quote!(::stormglass::AsyncBolt)),
        Kind::Bolt => Some(quote!(::stormglass::Bolt)),
        Kind::Sink => Some(quote!(::stormglass::Sink)),
        Kind::State => None,
    }
}

/// The path to the node's `In` and `Out`.
pub fn ends(graph: &Graph, id: NodeId) -> TokenStream {
    let (rt, ty) = (rt(), Item::Node.of(id));
    match node_trait(graph, id) {
        Some(node_trait) => quote!(<#ty as #node_trait>),
        None => quote!(<<#ty as #rt::StateKind>::Logic as #rt::Logic<_>>),
    }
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
        return quote!(#rt::machine(#state));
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
    // One token stands for a stream, so that rustc sees the errors about it as the same.
    let mut streams = graph.routes(edge.from).filter_map(|route| route.stream);
    let Some(name) = streams.find(|&name| Some(name) == edge.stream.as_ref()) else {
        return output;
    };
    let pattern = variant(graph, edge.from, "Out", name);
    quote! {
        #rt::stream(#output, |#tuple| match #tuple {
            #pattern => #rt::type_of(&#tuple),
            #[allow(unreachable_patterns)]
            _ => #rt::of(),
        })
    }
}

/// Short names for the node's `In` and `Out`, which rustc shows in errors about their variants.
pub fn aliases(graph: &Graph, id: NodeId) -> TokenStream {
    let named_input = graph.inputs(id).any(|edge| edge.input.is_some()).then_some("In");
    let named_stream = graph.routes(id).any(|route| route.stream.is_some()).then_some("Out");
    let (sides, ends) = (named_input.into_iter().chain(named_stream), ends(graph, id));
    let aliases = sides.filter_map(|side| Some((alias(graph, id, side)?, format_ident!("{side}"))));
    aliases.map(|(alias, side)| quote!(type #alias = #ends::#side;)).collect()
}

/// A state has none, since an alias cannot leave rustc to infer its kind of logic.
fn alias(graph: &Graph, id: NodeId, side: &str) -> Option<Ident> {
    let node = &graph.nodes[id];
    (node.kind != Kind::State)
        .then(|| format_ident!("__{side}_of_{}", node.name, span = at(node.name.span())))
}

/// `Enum::Name(tuple)` for the node's `In` or `Out`. An error about it points at the user's `name`.
pub fn variant(graph: &Graph, id: NodeId, side: &str, name: &Ident) -> TokenStream {
    let (rt, here, mut tuple) = (rt(), at(name.span()), Local::Tuple.named());
    let owner = match alias(graph, id, side) {
        Some(alias) => quote!(#alias),
        None if side == "Out" && graph.nodes[id].options.window.is_some() => quote!(#rt::Windowed),
        None => {
            let (ends, side) = (ends(graph, id), format_ident!("{side}"));
            quote!(#rt::Named::<#ends::#side>)
        }
    };
    let owner = owner.into_iter().map(|mut token| {
        token.set_span(here);
        token
    });
    tuple.set_span(here);
    quote_spanned!(here=> #(#owner)*::#name(#tuple))
}
