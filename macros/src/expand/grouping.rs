//! An edge's grouping and its key. These expressions stand where [`Local::Payload`] is bound.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Expr, ExprClosure, Pat, token::Move};

use super::{
    api::args_pattern,
    gate::{Gate, after, clones, witness, wrapped_after},
    names::{Local, rt, start},
    types,
};
use crate::{
    errors::Range,
    graph::{Edge, Graph},
    syntax::{FieldPath, Grouping, bare},
};

const NO_KEY: &str = "group by text, integers or a type that implements `Key`; round a float to an \
                      integer, since equal floats can differ in their bits";

/// The grouping of an edge into a bolt or a sink.
pub fn grouping(graph: &Graph, edge: &Edge) -> TokenStream {
    let (rt, payload, key) = (rt(), Local::Payload.named(), key(graph, edge));
    let name = format_ident!("{}", edge.grouping_word());
    match &edge.grouping {
        Grouping::Plain(_) | Grouping::Global | Grouping::Direct => quote!(#rt::by::#name()),
        Grouping::Fields(_) | Grouping::PartialKey(_) => quote!(#rt::by::#name(#key)),
        Grouping::Key(_) => quote!(#rt::by::fields(#key)),
        Grouping::Custom(pick) => custom(graph, edge, pick),
        Grouping::All => {
            let copies = all_gate(graph, edge).between(&payload, &payload);
            wrapped_after(copies, &payload, quote!(#rt::all(#payload)))
        }
    }
}

fn custom(graph: &Graph, edge: &Edge, pick: &Expr) -> TokenStream {
    let (rt, payload, function) = (rt(), Local::Payload.named(), Local::Value.named());
    let (given, fault) = match bare(pick) {
        Expr::Closure(closure) => (self::closure(edge, closure), "this closure"),
        _ => (quote!(#pick), "`{Type}`"),
    };
    let picks = Gate {
        bound: quote!(#rt::Picks<Other>),
        place: Range::of(pick),
        message: format!("{fault} cannot pick a task for the tuples of `{}`", edge.label),
        label: "not a function `(&{Other}, usize) -> usize`".into(),
        fix: "`custom` passes the tuple by reference and the number of tasks, and takes a task's index".into(),
    };
    let picks = picks.between(quote!(#rt::type_of(&#function)), &payload);
    let checked = after(picks, &function);
    let (pattern, args) = (args_pattern(graph), Local::Args.named());
    quote!({
        #[allow(unused_variables)]
        let #pattern = ::std::sync::Arc::clone(#args);
        let #function = #given;
        #rt::custom(#payload, #checked)
    })
}

/// Gives a closure the types of parameters that it leaves out. Those that it names, and its
/// result, are left to the gates.
fn closure(edge: &Edge, closure: &ExprClosure) -> TokenStream {
    let (rt, payload, function) = (rt(), Local::Payload.named(), Local::Value.named());
    let is_typed = |index| matches!(closure.inputs.get(index), Some(Pat::Type(_)));
    let mut closure = moving(closure);
    if is_typed(0) {
        if let Some(tasks) = closure.inputs.last_mut().filter(|_| !is_typed(1)) {
            *tasks = Pat::Verbatim(quote!(#tasks: ::core::primitive::usize));
        }
        return quote!(#closure);
    }
    let is_index = Gate {
        bound: quote!(#rt::Same<Other>),
        place: Range::of(&closure.body),
        message: format!("the closure of `{}` gives `{{Other}}`, but `custom` takes a `usize`", edge.label),
        label: "not a task's index".into(),
        fix: "give a `usize` below the number of tasks, as in `|tuple, tasks| tuple.id as usize % tasks`".into(),
    };
    let tasks = if is_typed(1) { quote!(_) } else { quote!(::core::primitive::usize) };
    // The result comes second, where rustc may still infer it, as for `try_into`.
    let is_index = is_index.between(witness(quote!(::core::primitive::usize)), quote!(#function.1));
    let checked = after(is_index, quote!(#function.0));
    quote!({ let #function = #rt::picker::<_, #tasks, _, _>(#payload, #closure); #checked })
}

/// What reads the key of an edge into a state, once it has the state's shape.
pub fn state_key(graph: &Graph, edge: &Edge) -> TokenStream {
    let (rt, payload, reader) = (rt(), Local::Payload.named(), Local::Key.named());
    let (read, state) = (key(graph, edge), types::node(edge.to));
    let alike = alike_gate(graph, edge)
        .between(quote!(#rt::shape(#payload, &#reader)), quote!(#rt::key_shape(#state)));
    let merges = matches!(edge.grouping, Grouping::PartialKey(_))
        .then(|| merge_gate(graph, edge).on(types::logic(edge.to)))
        .into_iter();
    let checked = after(alike, &reader);
    quote!({ let #reader = #read; #(let _ = #merges;)* #checked })
}

/// What reads the edge's key: a function, a field, a tuple of fields, or `()`.
fn key(graph: &Graph, edge: &Edge) -> TokenStream {
    if let Grouping::Key(function) = &edge.grouping {
        return computed(graph, edge, function);
    }
    let fields = edge.grouping.key().unwrap_or_default().iter().map(|path| {
        let is_key = Gate {
            bound: quote!(::stormglass::Key),
            place: path.range,
            message: format!("`{path}` has the type `{{Type}}`, which cannot be a key"),
            label: format!("the key of `{}`", edge.label),
            fix: NO_KEY.into(),
        };
        field(path, &is_key)
    });
    match &fields.collect::<Vec<_>>()[..] {
        [field] => field.clone(),
        fields => quote!((#(#fields),*)),
    }
}

fn computed(graph: &Graph, edge: &Edge, function: &Expr) -> TokenStream {
    let (rt, payload, reader) = (rt(), Local::Payload.named(), Local::Value.named());
    let (pattern, args) = (args_pattern(graph), Local::Args.named());
    let is_key = Gate {
        bound: quote!(::stormglass::Key),
        place: Range::of(function),
        message: "this gives `{Type}`, which cannot be a key".into(),
        label: format!("the key of `{}`", edge.label),
        fix: NO_KEY.into(),
    };
    let function = match bare(function) {
        Expr::Closure(closure) => moving(closure).into_token_stream(),
        _ => quote!(#function),
    };
    let checked = after(is_key.on(quote!(#reader.1)), quote!(#reader.0));
    quote!({
        #[allow(unused_variables)]
        let #pattern = ::std::sync::Arc::clone(#args);
        let #reader = #rt::computed(#payload, #function);
        #checked
    })
}

/// A closure outlives the function that makes it, so it could borrow nothing.
fn moving(closure: &ExprClosure) -> ExprClosure {
    ExprClosure {
        capture: closure.capture.or(Some(Move(start(Range::of(closure))))),
        ..closure.clone()
    }
}

/// What reads a field of a tuple, once its type has passed `gate`.
pub fn field(path: &FieldPath, gate: &Gate) -> TokenStream {
    let [payload, tuple, reader] = [Local::Payload, Local::Tuple, Local::Value].map(Local::named);
    let (rt, members) = (rt(), &path.members);
    let read = if members.is_empty() {
        quote!(#tuple)
    } else {
        quote_spanned!(start(path.range)=> &(*#tuple) #(.#members)*)
    };
    let checked = after(gate.on(quote!(#reader.1)), quote!(#reader.0));
    quote!({ let #reader = #rt::field(#payload, |#tuple| #read); #checked })
}

fn all_gate(graph: &Graph, edge: &Edge) -> Gate {
    let to = &graph.nodes[edge.to].name;
    Gate {
        bound: clones(),
        place: edge.grouping_place(),
        message: format!(
            "`all` copies each tuple to every task of `{to}`, but `{{Type}}` cannot be cloned"
        ),
        label: "needs a copy for each task".into(),
        fix: "add `#[derive(Clone)]` to `{Type}`, or emit it in an `Arc`".into(),
    }
}

fn alike_gate(graph: &Graph, edge: &Edge) -> Gate {
    let (rt, state) = (rt(), &graph.nodes[edge.to].name);
    let (place, grouped, fix) = match edge.grouping.key().unwrap_or_default() {
        _ if let Grouping::Key(function) = &edge.grouping => {
            (Range::of(function), "groups by `{Type}`", "compute another key")
        }
        [] => (edge.grouping_place(), "has no key", "group by `fields(..)`"),
        key @ [first, ..] => {
            let place = Range(first.range.0, key.last().unwrap_or(first).range.1);
            (place, "groups by `{Type}`", "group by other fields")
        }
    };
    Gate {
        bound: quote!(#rt::Same<Other>),
        place,
        message: format!("`{}` {grouped}, but the key of `{state}` is `{{Other}}`", edge.label),
        label: "a state takes its key from the grouping".into(),
        fix: format!("{fix}, or declare `{state}` with the key `{{Type}}`"),
    }
}

fn merge_gate(graph: &Graph, edge: &Edge) -> Gate {
    let state = &graph.nodes[edge.to].name;
    Gate {
        bound: quote!(::stormglass::Fold),
        place: edge.grouping_place(),
        message: format!(
            "`partial_key` splits a key's tuples, but the logic `{{Type}}` of `{state}` cannot merge partial results"
        ),
        label: "keyed logic must see all tuples of its key".into(),
        fix: "group by `fields`, or use an aggregate".into(),
    }
}
