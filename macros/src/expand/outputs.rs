//! A node's outputs: its streams, their fan-out, and their event time.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;

use super::{
    edge,
    gate::{Gate, after, clones, wrapped_after},
    grouping, mode,
    names::{Local, at, over, rt, start},
    types,
    variant::{self, Side},
};
use crate::{
    graph::{EARLY, EdgeId, Graph, LATE, NodeId},
    syntax::{EventTime, Kind, plain},
};

/// The edges of one named stream, or of a whole output. A discarded stream has none.
struct Stream<'a> {
    name: Option<&'a Ident>,
    edges: Vec<EdgeId>,
}

fn streams(graph: &Graph, id: NodeId) -> Vec<Stream<'_>> {
    let mut streams: Vec<Stream> = Vec::new();
    for route in graph.routes(id) {
        match streams.iter_mut().find(|stream| stream.name.map(plain) == route.stream.map(plain)) {
            Some(stream) => stream.edges.extend(route.edge),
            None => streams.push(Stream { name: route.stream, edges: Vec::from_iter(route.edge) }),
        }
    }
    streams
}

/// The expression of a task's outlet. A spout has a second one, for its dead letters.
pub fn outlets(graph: &Graph, id: NodeId) -> TokenStream {
    let (node, streams) = (&graph.nodes[id], streams(graph, id));
    let outlet = match &streams[..] {
        [] if node.kind == Kind::Spout => quote!(()),
        [] => unrouted(graph, id),
        [Stream { name: None, edges }] => stream(graph, edges),
        named => by_name(graph, id, named),
    };
    if node.kind != Kind::Spout {
        return outlet;
    }
    let letters = node.outputs.iter().filter(|&&edge| graph.edges[edge].dead_letters.is_some());
    let letters = stream(graph, &letters.copied().collect::<Vec<_>>());
    quote!((#outlet, #letters))
}

fn unrouted(graph: &Graph, id: NodeId) -> TokenStream {
    let (rt, name) = (rt(), &graph.nodes[id].name);
    let emits_nothing = Gate {
        bound: quote!(#rt::IsNothing),
        place: name.span().into(),
        message: format!("`{name}` emits `{{Type}}`, but its output goes nowhere"),
        label: "no edge leaves this node".into(),
        fix: format!("add an edge `{name} -> ..;`, or discard the output with `{name} -> _;`"),
    };
    after(emits_nothing.on(types::output(graph, id)), quote!(()))
}

fn by_name(graph: &Graph, id: NodeId, streams: &[Stream]) -> TokenStream {
    let (rt, node, mode, output) = (rt(), &graph.nodes[id], mode(graph), types::output(graph, id));
    let [tuple, outlets, context] =
        [Local::Tuple, Local::Outlets, Local::Context].map(Local::named);
    // Only rustc can find a stream without an edge. Its error quotes this type, and with it the fix.
    let needs_edge = quote!(::stormglass::UnroutedStream);
    let arms = streams.iter().filter_map(|stream| stream.name).enumerate().map(|(index, name)| {
        let (pattern, path) = (variant::with_tuple(graph, id, Side::Out, name), path(index, streams.len()));
        let send = if name == "Bad" && node.kind != Kind::Spout { quote!(send_bad) } else { quote!(send) };
quote!(#needs_edge(#pattern) => #rt::#send(#rt::of::<#mode>(), &mut (*#outlets) #path, #tuple, #context),)
    });
    // The checks let `Late` be left out only where nothing can be late. `Early` is told only if routed.
    let silent = [LATE, EARLY].into_iter().filter(|name| {
        node.options.window.is_some() && !graph.routes(id).any(|route| route.is_stream(name))
    });
    let silent = silent.map(|name| format_ident!("{name}"));
    let wrapped = over(at(node.name.span()), quote!(#needs_edge(#tuple)));
    // rustc suggests no new arm, which would land in the topology, if the last two differ in origin.
    let last = quote_spanned!(start(node.name.span().into())=> #[allow(unreachable_patterns)] _ if false => {});
    let each: Vec<_> = streams.iter().map(|named| stream(graph, &named.edges)).collect();
    let nested = tree(&each, &|first, second| quote!((#first, #second)));
    quote! {
        #rt::streams(#output, #nested, |#tuple, #outlets, #context| {
            match #wrapped { #(#arms)* #(#needs_edge(#rt::Windowed::#silent(_)) => {})* #last }
        })
    }
}

/// Joins one or more outlets in pairs. A balanced tree keeps many within rustc's recursion limit.
fn tree(
    outlets: &[TokenStream],
    join: &impl Fn(TokenStream, TokenStream) -> TokenStream,
) -> TokenStream {
    if let [only] = outlets {
        return only.clone();
    }
    let (first, second) = outlets.split_at(outlets.len() / 2);
    join(tree(first, join), tree(second, join))
}

/// The fields that lead to one of the `count` outlets in a [`tree`] of tuples.
fn path(index: usize, count: usize) -> TokenStream {
    let half = count / 2;
    let (field, rest) = match index.checked_sub(half) {
        _ if count == 1 => return quote!(),
        None => (quote!(0), path(index, half)),
        Some(index) => (quote!(1), path(index, count - half)),
    };
    quote!(.#field #rest)
}

/// The outlet of one stream.
fn stream(graph: &Graph, edges: &[EdgeId]) -> TokenStream {
    let Some(&first) = edges.first() else { return quote!(()) };
    let (rt, payload, edge) = (rt(), Local::Payload.named(), &graph.edges[first]);
    let mut outlet = fan_out(graph, edges);
    let event_time = graph.nodes[edge.from].options.event_time.as_ref();
    if let Some(event_time) = event_time.filter(|_| edge.stamped) {
        let time = grouping::field(&event_time.path, &time_gate(event_time));
        outlet = quote!(#rt::stamped(#payload, #time, #outlet));
    }
    let carried = types::payload(graph, edge);
    quote!({ let #payload = #carried; #outlet })
}

fn fan_out(graph: &Graph, edges: &[EdgeId]) -> TokenStream {
    let (rt, payload) = (rt(), Local::Payload.named());
    let each: Vec<_> = edges.iter().map(|&edge| edge::outlet(graph, edge)).collect();
    let Some(&second) = edges.get(1) else { return quote!(#(#each)*) };
    let edge = &graph.edges[second];
    let copies = Gate {
        bound: clones(),
        place: edge.range,
        message: format!(
            "`{}` sends `{{Type}}` down several edges, but it cannot be cloned",
            graph.nodes[edge.from].name
        ),
        label: "this edge needs its own copy of each tuple".into(),
        fix: "add `#[derive(Clone)]` to `{Type}`, or emit it in an `Arc`".into(),
    };
    let joined = tree(&each, &|first, second| quote!(#rt::both(#payload, #first, #second)));
    wrapped_after(copies.between(&payload, &payload), &payload, joined)
}

fn time_gate(EventTime { path, .. }: &EventTime) -> Gate {
    let rt = rt();
    Gate {
        bound: quote!(#rt::IsTime),
        place: path.range,
        message: format!("`{path}` has the type `{{Type}}`, which is no point in time"),
        label: "the event time of each tuple".into(),
        fix: "make it a `Time`; a number converts with `Time::from_secs` or `Time::from_millis`"
            .into(),
    }
}
