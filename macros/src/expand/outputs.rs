//! A node's outputs: its streams, their fan-out, and their event time.

use super::gate::{Gate, after};
use super::locals::{Local, at, rt};
use super::{edge, mode};
use crate::graph::{EdgeId, Graph, LATE, NodeId};
use crate::syntax::{Kind, plain};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Ident;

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
            None => {
                streams.push(Stream { name: route.stream, edges: route.edge.into_iter().collect() })
            }
        }
    }
    streams
}

fn letters(graph: &Graph, id: NodeId) -> Vec<EdgeId> {
    let outputs = graph.nodes[id].outputs.iter().copied();
    outputs.filter(|&edge| graph.edges[edge].dead_letters.is_some()).collect()
}

/// The path of a variant of the node's output.
fn variant(graph: &Graph, id: NodeId, name: &Ident) -> TokenStream {
    let (rt, node) = (rt(), &graph.nodes[id]);
    if node.options.window.is_some() {
        return quote!(#rt::Windowed::#name);
    }
    let owner = edge::as_its_trait(node);
    quote!(#rt::Named::<#owner::Out>::#name)
}

/// Binds what each of the node's edges carries.
pub fn payloads(graph: &Graph, id: NodeId) -> TokenStream {
    let (rt, output, tuple) = (rt(), Local::Out.of(id), Local::Tuple.named());
    let mut bindings = TokenStream::new();
    let mut bind = |edges: &[EdgeId], payload: TokenStream| {
        let (first, locals) =
            (Local::Payload.named(), edges.iter().map(|&edge| Local::Payload.of(edge)));
        bindings.extend(quote!(let #first = #payload; #(let #locals = #first;)*));
    };
    for Stream { name, edges } in
        streams(graph, id).iter().filter(|stream| !stream.edges.is_empty())
    {
        bind(
            edges,
            name.map_or(quote!(#output), |name| {
                let variant = variant(graph, id, name);
                quote! {
                    #rt::stream(#output, |#tuple| match #tuple {
                        #variant(#tuple) => ::core::option::Option::Some(#tuple),
                        #[allow(unreachable_patterns)]
                        _ => ::core::option::Option::None,
                    })
                }
            }),
        );
    }
    if let letters @ [_, ..] = &letters(graph, id)[..] {
        bind(letters, quote!(#rt::dead_letter(#output)));
    }
    bindings
}

/// The expression of a task's outlet. A spout has a second one, for its dead letters.
pub fn outlets(graph: &Graph, id: NodeId) -> TokenStream {
    let (node, streams) = (&graph.nodes[id], streams(graph, id));
    let outlet = match &streams[..] {
        [] if matches!(node.kind, Kind::Spout | Kind::Sink) => quote!(()),
        [] => unrouted(graph, id),
        [Stream { name: None, edges }] => fan_out(graph, edges),
        named => by_name(graph, id, named),
    };
    if node.kind != Kind::Spout {
        return outlet;
    }
    let letters = fan_out(graph, &letters(graph, id));
    quote!((#outlet, #letters))
}

fn unrouted(graph: &Graph, id: NodeId) -> TokenStream {
    let (rt, name) = (rt(), &graph.nodes[id].name);
    let emits_nothing = Gate {
        name: "Routed",
        bound: quote!(#rt::IsNothing),
        place: name.span().into(),
        message: format!("`{name}` emits `{{Self}}`, but its output goes nowhere"),
        label: "no edge leaves this node".into(),
        fix: format!("add an edge `{name} -> ..;`, or discard the output with `{name} -> _;`"),
    };
    after(emits_nothing.on(Local::Out.of(id)), quote!(()))
}

fn by_name(graph: &Graph, id: NodeId, streams: &[Stream]) -> TokenStream {
    let (rt, node, mode) = (rt(), &graph.nodes[id], mode(graph));
    let [tuple, outlets, context] =
        [Local::Tuple, Local::Outlets, Local::Context].map(Local::named);
    let nested = streams.iter().rev().fold(quote!(()), |rest, stream| {
        let outlet = fan_out(graph, &stream.edges);
        quote!((#outlet, #rest))
    });
    let arms = streams.iter().filter_map(|stream| stream.name).enumerate().map(|(depth, name)| {
        let (variant, rest) = (variant(graph, id, name), std::iter::repeat_n(quote!(.1), depth));
        quote!(#variant(#tuple) => #rt::send(#rt::of::<#mode>(), &mut #outlets #(#rest)* .0, #tuple, #context),)
    });
    // The checks let `Late` be left out only where nothing can be late.
    let never_late =
        node.options.window.is_some() && !graph.routes(id).any(|route| route.is_stream(LATE));
    let never_late = never_late.then(|| quote!(#rt::Windowed::Late(_) => {}));
    let (output, mut emitted) = (Local::Out.of(id), tuple.clone());
    emitted.set_span(at(node.name.span()));
    let route = quote_spanned!(at(node.name.span())=> match #emitted { #(#arms)* #never_late });
    quote!(#rt::streams(#output, #nested, |#tuple, #outlets, #context| #route))
}

/// The outlet of one stream.
fn fan_out(graph: &Graph, edges: &[EdgeId]) -> TokenStream {
    let Some((&last, others)) = edges.split_last() else { return quote!(()) };
    let (rt, verdict, payload, edge) =
        (rt(), Local::Verdict.named(), Local::Payload.of(last), &graph.edges[last]);
    let cloned = after(&verdict, &payload);
    let mut outlet = others.iter().rev().fold(edge::outlet(graph, last), |rest, &edge| {
        let outlet = edge::outlet(graph, edge);
        quote!(#rt::both(#cloned, #outlet, #rest))
    });
    if !others.is_empty() {
        let clones = Gate {
            name: "FansOut",
            bound: quote!(::core::clone::Clone),
            place: edge.range,
            message: format!(
                "`{}` sends `{{Self}}` down several edges, but it cannot be cloned",
                graph.nodes[edge.from].name
            ),
            label: "this edge needs its own copy of each tuple".into(),
            fix: "add `#[derive(Clone)]` to `{Self}`, or emit it in an `Arc`".into(),
        };
        let (clones, checked) = (clones.on(&payload), after(&verdict, outlet));
        outlet = quote!({ let #verdict = #clones; #checked });
    }
    let Some(event_time) =
        graph.nodes[edge.from].options.event_time.as_ref().filter(|_| edge.stamped)
    else {
        return outlet;
    };
    let is_time = Gate {
        name: "EventTime",
        bound: quote!(#rt::IsTime),
        place: event_time.path.range,
        message: format!("`{}` is a `{{Self}}`, which is no point in time", event_time.path),
        label: "the event time of each tuple".into(),
        fix: "make it a `Time`; a number converts with `Time::from_secs` or `Time::from_millis`"
            .into(),
    };
    let time = edge::field(&payload, &event_time.path, &is_time);
    quote!(#rt::stamped(#payload, #time, #outlet))
}
