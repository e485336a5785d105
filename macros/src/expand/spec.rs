//! The static description of the graph, and the values of its options.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::{
    gate::find,
    names::{Local, rt},
    option::{self, Unit, none, option},
};
use crate::{
    graph::{CHANGED, EARLY, Edge, Graph, NodeId},
    syntax::{FieldPath, Grouping, Value, Window, calendar::Calendar, plain},
};

pub fn settings(graph: &Graph) -> TokenStream {
    let (rt, semantics) = (rt(), &graph.semantics);
    let [timeout, batch] = [("timeout", &semantics.timeout), ("batch", &semantics.batch)]
        .map(|(name, setting)| option::value(graph, name, setting.as_ref().map(|s| &s.value)));
    let [max_pending, retries] =
        [("max_pending", &semantics.max_pending), ("retries", &semantics.retries)]
            .map(|(name, setting)| option::value(graph, name, setting.as_ref().map(|s| &s.value)));
    quote!(#rt::Settings { timeout: #timeout, max_pending: #max_pending, retries: #retries, batch: #batch })
}

pub fn edges(graph: &Graph) -> TokenStream {
    let rt = rt();
    let edges = graph.edges.iter().map(|edge| {
        let Edge { from, to, label, carries_event_time, .. } = edge;
        let [stream, input] = [&edge.stream, &edge.input].map(|name| option(name.as_ref().map(plain)));
        let [unanchored, dead_letters, feedback] =
            [edge.unanchored, edge.dead_letters, edge.feedback].map(|mark| mark.is_some());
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
    let name = edge.grouping_word();
    match &edge.grouping {
        Grouping::Fields(key) | Grouping::PartialKey(key) => {
            format!(
                "{name}({})",
                key.iter().map(FieldPath::to_string).collect::<Vec<_>>().join(", ")
            )
        }
        Grouping::Key(function) => {
            let text = quote!(#function).to_string();
            format!("key({})", Vec::from_iter(text.split_whitespace()).join(" "))
        }
        _ => name,
    }
}

/// `migrate` is the expression of a state's migration, if it has one.
pub fn node(graph: &Graph, id: NodeId, migrate: Option<TokenStream>) -> TokenStream {
    let (rt, node, value) = (rt(), &graph.nodes[id], Local::Value.named());
    let (name, options) = (plain(&node.name), &node.options);
    let parallelism = option::value(graph, "parallelism", options.parallelism.as_ref());
    let tick = option::value(graph, "tick", options.tick.as_ref());
    let concurrency = options.concurrency.as_ref().map_or_else(none, |concurrency| {
        let limit = option::value(graph, "concurrency", Some(&concurrency.limit));
        let timeout = option::value(graph, "timeout", concurrency.timeout.as_ref());
        quote!(#limit.map(|#value| #rt::Concurrency { limit: #value, timeout: #timeout }))
    });
    let event_time = option(options.event_time.as_ref().map(|event_time| {
        let lag = option::value(graph, "lag", event_time.lag.as_ref());
        let (idle, field) =
            (option::value(graph, "idle", event_time.idle.as_ref()), event_time.path.to_string());
        quote!(#rt::EventTime { field: #field, lag: #lag, idle: #idle })
    }));
    let window = options.window.as_ref().map_or_else(none, |window| self::window(graph, window));
    let stored = options.stored.as_ref().map_or_else(none, |stored| {
        let first = Value::Literal(1, stored.name.span());
        let version = option::value(graph, "version", Some(stored.version.as_ref().unwrap_or(&first)));
        let (name, migrate) = (&stored.name, option(migrate));
        quote!(#version.map(|#value| #rt::Stored { name: #name, version: #value, migrate: #migrate }))
    });
    let letters = node.outputs.iter().map(|&edge| graph.edges[edge].dead_letters);
    let takes_dead_letters =
        letters.chain(node.discards.iter().map(|d| d.dead_letters)).any(|mark| mark.is_some());
    let early = option::value(graph, "early", options.early.as_ref());
    let expire = option::value(graph, "expire", options.expire.as_ref().map(|(_, after)| after));
    let tells = graph
        .routes(id)
        .any(|it| it.edge.is_some() && (it.is_stream(EARLY) || it.is_stream(CHANGED)));

    let flag = |is_set: bool| if is_set { quote!(true) } else { none() };
    let fields = [
        ("parallelism", parallelism),
        ("tick", tick),
        ("concurrency", concurrency),
        ("event_time", event_time),
        ("window", window),
        ("early", early),
        ("expire", expire),
        ("stored", stored),
        ("blocking", flag(options.blocking.is_some())),
        ("unordered", flag(options.unordered.is_some())),
        ("is_inline", flag(node.inline.is_some())),
        ("first", flag(options.first.is_some())),
        ("takes_dead_letters", flag(takes_dead_letters)),
        ("tells", flag(tells)),
    ];
    // Only an expression is evaluated through the plan.
    let plan = Local::Plan.named().to_string();
    let computed = fields.iter().filter(|(_, value)| find(value, &plan).is_some());
    let computed = computed.map(|(name, _)| name.replace('_', " "));
    // Each field costs rustc time, so those at their default are left out.
    let given = fields.iter().filter(|(_, value)| value.to_string() != none().to_string());
    let (fields, values): (Vec<_>, Vec<_>) =
        given.map(|(name, value)| (format_ident!("{name}"), value)).unzip();
    quote!(#rt::NodeSpec { #(#fields: #values,)* ..#rt::NodeSpec::named(#name, &[#(#computed),*]) })
}

fn window(graph: &Graph, window: &Window) -> TokenStream {
    let (rt, value) = (rt(), Local::Value.named());
    let (sizes, variant) = match window {
        Window::Calendar(windows) => return calendar(graph, windows),
        Window::Session { gap } => {
            (option::value(graph, "gap", Some(gap)), quote!(Session { gap: #value }))
        }
        Window::Time { length, every } => (
            size_and_step(graph, ("window", length), every.as_ref()),
            quote!(Time { length: #value.0, every: #value.1 }),
        ),
        Window::Count { tuples, every } => (
            size_and_step(graph, ("tuples", tuples), every.as_ref()),
            quote!(Count { tuples: #value.0, every: #value.1 }),
        ),
    };
    quote!(#sizes.map(|#value| #rt::WindowSpec::#variant))
}

fn calendar(graph: &Graph, Calendar { period, every, zone }: &Calendar) -> TokenStream {
    let (rt, plan) = (rt(), Local::Plan.named());
    if let (Value::Literal(unit, _), Value::Literal(zone, _)) = (period, zone) {
        let (unit, zone) = (format_ident!("{}", unit.0), zone.literal());
        return option(Some(
            quote!(#rt::WindowSpec::Calendar { unit: #rt::CalendarUnit::#unit, zone: #zone }),
        ));
    }
    let (period, zone) =
        (option::value(graph, "window", Some(period)), option::value(graph, "zone", Some(zone)));
    let every = option::value(graph, "every", every.as_ref());
    quote!(#plan.calendar(#period, #every, #zone))
}

fn size_and_step<T: Unit>(
    graph: &Graph,
    (name, size): (&str, &Value<T>),
    every: Option<&Value<T>>,
) -> TokenStream {
    let (value, size, step) = (
        Local::Value.named(),
        option::value(graph, name, Some(size)),
        option::value(graph, "every", every),
    );
    match every {
        Some(_) => quote!(#size.zip(#step)),
        None => quote!(#size.map(|#value| (#value, #value))),
    }
}
