//! An edge's grouping and its key. These expressions stand where [`Local::Payload`] is bound.

use super::gate::{Gate, after, clones, wrapped_after};
use super::names::{Local, at, rt};
use super::types;
use crate::errors::Range;
use crate::graph::{Edge, Graph};
use crate::syntax::{FieldPath, Grouping, bare};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Expr;

/// The grouping of an edge into a bolt or a sink.
pub fn grouping(graph: &Graph, edge: &Edge) -> TokenStream {
    let (rt, payload, key) = (rt(), Local::Payload.named(), key(edge));
    match &edge.grouping {
        Grouping::None => quote!(#rt::Nearest),
        Grouping::Shuffle => quote!(#rt::Shuffle),
        Grouping::LocalOrShuffle => quote!(#rt::LocalOrShuffle),
        Grouping::Global => quote!(#rt::Global),
        Grouping::Direct => quote!(#rt::Addressed),
        Grouping::Fields(_) => quote!(#rt::Fields::new(#key)),
        Grouping::PartialKey(_) => quote!(#rt::PartialKey::new(#key)),
        Grouping::Custom(pick) => custom(edge, pick),
        Grouping::All => {
            let copies = all_gate(graph, edge).between(&payload, &payload);
            wrapped_after(copies, &payload, quote!(#rt::all(#payload)))
        }
    }
}

fn custom(edge: &Edge, pick: &Expr) -> TokenStream {
    let (rt, payload, function) = (rt(), Local::Payload.named(), Local::Value.named());
    // A closure learns its signature from the call, and rustc checks it there.
    if matches!(bare(pick), Expr::Closure(_)) {
        return quote!(#rt::custom(#payload, #pick));
    }
    let picks = Gate {
        name: format!("picks for {}", edge.label),
        bound: quote!(#rt::Picks<Other>),
        place: Range::of(pick),
        message: format!("this cannot pick a task for the tuples of `{}`", edge.label),
        label: "not a function `(&{Other}, usize) -> usize`".into(),
        fix: "`custom` passes the tuple by reference and the number of tasks, and takes a task's index".into(),
    };
    let picks = picks.between(quote!(#rt::type_of(&#function)), &payload);
    let checked = after(picks, &function);
    quote!({ let #function = #pick; #rt::custom(#payload, #checked) })
}

/// What reads the key of an edge into a state, once it has the state's shape.
pub fn state_key(graph: &Graph, edge: &Edge) -> TokenStream {
    let (rt, payload, reader) = (rt(), Local::Payload.named(), Local::Key.named());
    let (read, state) = (key(edge), types::node(edge.to));
    let alike = alike_gate(graph, edge)
        .between(quote!(#rt::shape(#payload, &#reader)), quote!(#rt::key_shape(#state)));
    let merges = matches!(edge.grouping, Grouping::PartialKey(_))
        .then(|| merge_gate(graph, edge).on(types::logic(edge.to)))
        .into_iter();
    let checked = after(alike, &reader);
    quote!({ let #reader = #read; #(let _ = #merges;)* #checked })
}

/// What reads the edge's key: a field, a tuple of fields, or `()`.
fn key(edge: &Edge) -> TokenStream {
    let fields = edge.grouping.key().unwrap_or_default().iter().map(|path| {
        let is_key = Gate {
            name: format!("key {path} of {}", edge.label),
            bound: quote!(::stormglass::Key),
            place: path.range,
            message: format!("`{path}` has the type `{{Self}}`, which cannot be a key"),
            label: format!("the key of `{}`", edge.label),
            fix: "group by text, integers or a type that implements `Key`; round a float \
                  to an integer, since equal floats can differ in their bits"
                .into(),
        };
        field(path, &is_key)
    });
    match &fields.collect::<Vec<_>>()[..] {
        [field] => field.clone(),
        fields => quote!((#(#fields),*)),
    }
}

/// What reads a field of a tuple, once its type has passed `gate`.
pub fn field(path: &FieldPath, gate: &Gate) -> TokenStream {
    let [payload, tuple, reader] = [Local::Payload, Local::Tuple, Local::Value].map(Local::named);
    let (rt, members) = (rt(), &path.members);
    let mut from = tuple.clone();
    from.set_span(at(path.range.0));
    let read = if members.is_empty() {
        quote!(#tuple)
    } else {
        quote_spanned!(at(path.range.0)=> &#from #(.#members)*)
    };
    let checked = after(gate.on(quote!(#reader.1)), quote!(#reader.0));
    quote!({ let #reader = #rt::field(#payload, |#tuple| #read); #checked })
}

fn all_gate(graph: &Graph, edge: &Edge) -> Gate {
    let to = &graph.nodes[edge.to].name;
    Gate {
        name: format!("copied for all {}", edge.label),
        bound: clones(),
        place: edge.grouping_place(),
        message: format!(
            "`all` copies each tuple to every task of `{to}`, but `{{Self}}` cannot be cloned"
        ),
        label: "needs a copy for each task".into(),
        fix: "add `#[derive(Clone)]` to `{Self}`, or emit it in an `Arc`".into(),
    }
}

fn alike_gate(graph: &Graph, edge: &Edge) -> Gate {
    let (rt, state) = (rt(), &graph.nodes[edge.to].name);
    let (place, grouped, fix) = match edge.grouping.key().unwrap_or_default() {
        [] => (edge.grouping_place(), "has no key", "group by `fields(..)`"),
        key @ [first, ..] => {
            let place = Range(first.range.0, key.last().unwrap_or(first).range.1);
            (place, "groups by `{Self}`", "group by other fields")
        }
    };
    Gate {
        name: format!("keys {}", edge.label),
        bound: quote!(#rt::Same<Other>),
        place,
        message: format!("`{}` {grouped}, but the key of `{state}` is `{{Other}}`", edge.label),
        label: "a state takes its key from the grouping".into(),
        fix: format!("{fix}, or declare `{state}` with the key `{{Self}}`"),
    }
}

fn merge_gate(graph: &Graph, edge: &Edge) -> Gate {
    let state = &graph.nodes[edge.to].name;
    Gate {
        name: format!("merges {}", edge.label),
        bound: quote!(::stormglass::Aggregate),
        place: edge.grouping_place(),
        message: format!(
            "`partial_key` splits a key's tuples, but the logic `{{Self}}` of `{state}` cannot merge partial results"
        ),
        label: "keyed logic must see all tuples of its key".into(),
        fix: "group by `fields`, or use an aggregate".into(),
    }
}
