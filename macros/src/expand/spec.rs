//! The static description of the graph, and the values of its options.

use super::api::args_pattern;
use super::locals::{Local, at, rt, rt_at};
use crate::graph::{Edge, Graph, NodeId};
use crate::syntax::{FieldPath, Grouping, Value, Window, plain};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use std::time::Duration;

/// The value of an option, as an expression of an `Option`.
trait Setting {
    fn tokens(&self, graph: &Graph) -> TokenStream;
}

impl Setting for Value<u32> {
    fn tokens(&self, graph: &Graph) -> TokenStream {
        let (rt, plan, args) = (rt_at(at(self.span())), Local::Plan.named(), args_pattern(graph));
        match self {
            Self::Literal(number, _) => option(Some(number)),
            Self::Expr(expr) => quote!(#plan.option(|#args| #rt::number(#expr))),
        }
    }
}

impl Setting for Value<Duration> {
    fn tokens(&self, graph: &Graph) -> TokenStream {
        let (plan, args) = (Local::Plan.named(), args_pattern(graph));
        match self {
            Self::Literal(duration, _) => {
                let (seconds, nanos) = (duration.as_secs(), duration.subsec_nanos());
                option(Some(quote!(::core::time::Duration::new(#seconds, #nanos))))
            }
            Self::Expr(expr) => {
                quote_spanned!(at(self.span())=> #plan.option::<::core::time::Duration>(|#args| #expr))
            }
        }
    }
}

impl<S: Setting> Setting for Option<&S> {
    fn tokens(&self, graph: &Graph) -> TokenStream {
        self.map_or(option(None::<u32>), |setting| setting.tokens(graph))
    }
}

fn option(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}

pub fn settings(graph: &Graph) -> TokenStream {
    let (rt, semantics) = (rt(), &graph.semantics);
    let [timeout, batch] =
        [&semantics.timeout, &semantics.batch].map(|s| s.as_ref().map(|s| &s.value).tokens(graph));
    let [max_pending, retries] = [&semantics.max_pending, &semantics.retries]
        .map(|s| s.as_ref().map(|s| &s.value).tokens(graph));
    quote!(#rt::Settings { timeout: #timeout, max_pending: #max_pending, retries: #retries, batch: #batch })
}

pub fn edges(graph: &Graph) -> TokenStream {
    let rt = rt();
    let edges = graph.edges.iter().map(|edge| {
        let Edge { from, to, label, carries_event_time, .. } = edge;
        let [stream, input] = [&edge.stream, &edge.input].map(|name| option(name.as_ref().map(plain)));
        let [unanchored, dead_letters, feedback] = [edge.unanchored, edge.dead_letters, edge.feedback].map(|mark| mark.is_some());
        let grouping = grouping(edge);
        quote! {
            #rt::EdgeSpec {
                from: #from, to: #to, label: #label, stream: #stream, input: #input, grouping: #grouping,
                unanchored: #unanchored, dead_letters: #dead_letters, feedback: #feedback,
                carries_event_time: #carries_event_time,
            }
        }
    });
    quote!(&[#(#edges),*])
}

fn grouping(edge: &Edge) -> String {
    let name = edge.grouping_name.as_ref().map_or("none".into(), plain);
    match &edge.grouping {
        Grouping::Fields(key) | Grouping::PartialKey(key) => {
            format!(
                "{name}({})",
                key.iter().map(FieldPath::to_string).collect::<Vec<_>>().join(", ")
            )
        }
        _ => name,
    }
}

/// `migrate` is the expression of a state's migration, if it has one.
pub fn node(graph: &Graph, id: NodeId, migrate: Option<TokenStream>) -> TokenStream {
    let (rt, node, value) = (rt(), &graph.nodes[id], Local::Value.named());
    let (name, options, none) = (plain(&node.name), &node.options, option(None::<u32>));
    let (parallelism, tick) =
        (options.parallelism.as_ref().tokens(graph), options.tick.as_ref().tokens(graph));
    let concurrency = options.concurrency.as_ref().map_or(none.clone(), |concurrency| {
        let (limit, timeout) =
            (concurrency.limit.tokens(graph), concurrency.timeout.as_ref().tokens(graph));
        quote!(#limit.map(|#value| #rt::Concurrency { limit: #value, timeout: #timeout }))
    });
    let event_time = option(options.event_time.as_ref().map(|event_time| {
        let [lag, idle] =
            [&event_time.lag, &event_time.idle].map(|value| value.as_ref().tokens(graph));
        let field = event_time.path.to_string();
        quote!(#rt::EventTime { field: #field, lag: #lag, idle: #idle })
    }));
    let window = options.window.as_ref().map_or(none.clone(), |window| self::window(graph, window));
    let stored = options.stored.as_ref().map_or(none, |stored| {
        let version = stored.version.as_ref().map_or(option(Some(1u32)), |version| version.tokens(graph));
        let (name, migrate) = (&stored.name, option(migrate));
        quote!(#version.map(|#value| #rt::Stored { name: #name, version: #value, migrate: #migrate }))
    });
    let letters = node.outputs.iter().map(|&edge| graph.edges[edge].dead_letters);
    let takes_dead_letters =
        letters.chain(node.discards.iter().map(|d| d.dead_letters)).any(|mark| mark.is_some());
    let blocking = options.blocking.is_some();
    let attributes = [
        ("parallelism", &parallelism),
        ("tick", &tick),
        ("concurrency", &concurrency),
        ("event time", &event_time),
        ("window", &window),
        ("stored", &stored),
    ];
    let plan = Local::Plan.named();
    let computed = attributes
        .iter()
        .filter(|(_, value)| find(value, &plan.to_string()).is_some())
        .map(|(name, _)| name);
    quote! {
        #rt::NodeSpec {
            name: #name, parallelism: #parallelism, tick: #tick, blocking: #blocking,
            concurrency: #concurrency, event_time: #event_time, window: #window, stored: #stored,
            takes_dead_letters: #takes_dead_letters, computed: &[#(#computed),*],
        }
    }
}

fn window(graph: &Graph, kind: &Window) -> TokenStream {
    let (rt, value) = (rt(), Local::Value.named());
    let (size, every, variant) = match kind {
        Window::Session { gap } => {
            let gap = gap.tokens(graph);
            return quote!(#gap.map(|#value| #rt::WindowSpec::Session { gap: #value }));
        }
        Window::Time { length, every } => {
            let every = every.as_ref().unwrap_or(length).tokens(graph);
            (length.tokens(graph), every, quote!(Time { length: #value.0, every: #value.1 }))
        }
        Window::Count { tuples, every } => {
            let every = every.as_ref().unwrap_or(tuples).tokens(graph);
            (tuples.tokens(graph), every, quote!(Count { tuples: #value.0, every: #value.1 }))
        }
    };
    quote!(#size.zip(#every).map(|#value| #rt::WindowSpec::#variant))
}

/// The first identifier spelt `name`, however deep.
pub fn find(tokens: &TokenStream, name: &str) -> Option<syn::Ident> {
    tokens.clone().into_iter().find_map(|tree| match tree {
        proc_macro2::TokenTree::Ident(ident) if ident == name => Some(ident),
        proc_macro2::TokenTree::Group(group) => find(&group.stream(), name),
        _ => None,
    })
}
