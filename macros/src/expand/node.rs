//! The function that adds a node to the plan: its expression, its options and its outputs.

use super::api::args_pattern;
use super::gate::{Gate, after, find, passed, witness};
use super::names::{Item, Local, at, rt, rt_at, shown};
use super::{guarantees, hints, mode, outputs, spec, types};
use crate::errors::Range;
use crate::graph::{Graph, Node, NodeId};
use crate::syntax::{Kind, Value};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, spanned::Spanned};

pub fn add(graph: &Graph, id: NodeId) -> TokenStream {
    let (rt, node, function, mode) = (rt(), &graph.nodes[id], Item::Add.of(id), mode(graph));
    let [plan, spec, made, built] =
        [Local::Plan, Local::Spec, Local::Node, Local::Outlets].map(Local::named);
    let (guarantees, described) =
        (guarantees::state(graph, id), spec::node(graph, id, migration(graph, id)));
    let expression = match &node.init {
        Some(init) => expression(graph, id, init),
        None => default(graph, id),
    };
    let runnable = after(passed(&Item::Runnable.named()), &made);
    let call = match node.kind {
        Kind::Spout => quote!(spout(#spec, #runnable, #built)),
        Kind::Bolt if node.is_async() => quote!(async_bolt(#spec, #runnable, #built)),
        Kind::Bolt => quote!(bolt(#spec, #runnable, #built)),
        Kind::Sink => quote!(sink(#spec, #runnable)),
        Kind::State if node.options.window.is_some() => {
            let input = types::input(graph, id);
            quote!(windowed_state(#spec, (#runnable, #input), #built))
        }
        Kind::State => quote!(state(#spec, #runnable, #built)),
    };
    let outputs = if node.kind == Kind::Sink {
        TokenStream::new()
    } else {
        let (building, args) = (Local::Building.named(), Local::Args.named());
        let (pattern, outlets) = (args_pattern(graph), outputs::outlets(graph, id));
        quote! {
            let #built = #plan.outputs(|#building, #args| {
                #[allow(unused_variables)]
                let #pattern = ::std::sync::Arc::clone(#args);
                ::core::result::Result::Ok(#outlets)
            });
        }
    };
    let (args_type, single_task) = (Item::Args.named(), single_task(node, id));
    quote! {
        #single_task
        fn #function(#plan: &mut #rt::Wiring<#mode, #args_type>) {
            #guarantees
            let #spec = #described;
            let #made = #expression;
            #outputs
            #plan.#call;
        }
    }
}

fn expression(graph: &Graph, id: NodeId, init: &Expr) -> TokenStream {
    let (rt, args_type, ty, made) =
        (rt(), Item::Args.named(), Item::Node.of(id), Local::Node.named());
    // The user's own token, so that it also resolves inside a `macro_rules!`.
    let shadowed = graph.header.args.as_ref().is_some_and(|args| args.name == "task");
    let task = find(init, "task").filter(|_| !shadowed);
    let (args, task) = (args_pattern(graph), task.map_or(quote!(_), |task| task.to_token_stream()));
    // rustc points at this as the reason for the type that it expects.
    let Range(first, last) = Range::of(&graph.nodes[id].ty);
    let at_type = rt_at(at(first));
    let mut expected = quote_spanned!(at(first)=> #at_type::Named<#ty);
    expected.extend(quote_spanned!(at(last)=> >));
    let body = quote_spanned!(at(init.span())=> { let #made: #expected = #init; ::core::result::Result::Ok(#made) });
    quote! {
        #rt::declared::<#args_type, #ty>(|#[allow(unused_variables)] #args, #[allow(unused_variables)] #task| #body)
    }
}

fn default(graph: &Graph, id: NodeId) -> TokenStream {
    let (rt, args_type, Node { name, ty, kind, .. }) = (rt(), Item::Args.named(), &graph.nodes[id]);
    let (subject, example) = match kind {
        Kind::State => (types::logic(id), format!("{}::new(logic)", hints::state_kind(ty))),
        _ => (types::node(id), "expression".into()),
    };
    let has_default = Gate {
        name: format!("default of {name}"),
        bound: quote!(::core::default::Default),
        place: Range::of(ty),
        message: format!("`{name}` has no expression, and `{{Self}}` has no default"),
        label: "nothing says how to build this".into(),
        fix: format!("put `= {example}` after the type, or implement `Default` for `{{Self}}`"),
    };
    let checked = after(has_default.on(subject), types::node(id));
    quote!(#rt::defaulted::<#args_type, _>(#checked))
}

/// Refuses several tasks for a sink that must have one.
fn single_task(sink: &Node, id: NodeId) -> Option<TokenStream> {
    let parallelism = sink.options.parallelism.as_ref().filter(|_| sink.kind == Kind::Sink)?;
    let Value::Literal(tasks @ 2.., span) = *parallelism else { return None };
    let (ty, name) = (Item::Node.of(id), &sink.name);
    let message = format!(
        "the sink `{name}` must have one task, since {tasks} would write over each other; remove `#[parallelism]`"
    );
    let single = quote!(<#ty as ::stormglass::Sink>::SINGLE);
    let refuse = quote_spanned!(span=> ::core::assert!(!#single, #message));
    let shown = shown(&format!("tasks of {name}"), at(span));
    Some(quote!(const _: () = { const #shown: () = #refuse; };))
}

fn migration(graph: &Graph, id: NodeId) -> Option<TokenStream> {
    let (rt, node, ends) = (rt(), &graph.nodes[id], types::ends(graph, id));
    let old = node.options.stored.as_ref()?.from.as_ref()?;
    let converts = Gate {
        name: format!("migrates {} to", node.name),
        bound: quote!(#rt::MigratesTo<Other>),
        place: Range::of(old),
        message: format!(
            "`{}` cannot migrate its values from `{{Self}}` to `{{Other}}`",
            node.name
        ),
        label: "the type of the stored values".into(),
        fix: "`{Self}` must implement `Deserialize`, and `{Other}` must implement `From<{Self}>`"
            .into(),
    };
    let (stored, old, new) = (Local::Value.named(), witness(old), witness(quote!(#ends::Value)));
    let checked = after(converts.between(&stored, &new), quote!((#stored, #new)));
    let migration =
        if node.options.window.is_some() { quote!(windowed_migration) } else { quote!(migration) };
    Some(quote!({ let #stored = #old; #rt::#migration(#checked) }))
}
