//! Writes a topology's code: its type, its checks on types, and the functions that build its plan.
//!
//! Each node gets a constant that checks its type and a function that adds it to the plan, since
//! rustc's time grows faster than the length of a function. Loops, acking and the rest are the runtime's.

mod api;
mod distributed;
mod edge;
mod fields;
mod gate;
mod grouping;
mod guarantees;
mod hints;
mod inline;
mod names;
mod node;
mod option;
mod outputs;
mod soundness;
mod spec;
mod types;
mod variant;

use names::{Item, Local, beside, hidden, rt};
use proc_macro2::{Ident, TokenStream};
use quote::quote;

use crate::{
    Outcome,
    check::Warning,
    graph::Graph,
    syntax::{Guarantee, plain},
};

pub fn expand(outcomes: &mut [Outcome], errors: &[syn::Error]) -> TokenStream {
    let mut errors = errors.iter().flatten().map(|error| error.to_compile_error());
    let mut tokens = TokenStream::new();
    for outcome in outcomes {
        tokens.extend(match outcome {
            Outcome::Sound(graph, warnings) => topology(graph, warnings),
            Outcome::Refused(header) => {
                errors.next().map(|error| api::stub(header, &error)).unwrap_or_default()
            }
        });
    }
    tokens.extend(errors);
    tokens
}

fn topology(graph: &mut Graph, warnings: &[Warning]) -> TokenStream {
    let guarantees = graph.semantics.declared.clone().into_iter().enumerate();
    let guarantees = TokenStream::from_iter(guarantees.map(|(nth, guarantee)| {
        graph.semantics.guarantee = guarantee;
        under_guarantee(graph, nth)
    }));
    let (name, args, args_type) = (&graph.header.name, beside(graph, "Args"), Item::Args.named());
    let (types, methods) = (api::types(graph), api::methods(graph, &args));
    let (checked_args, soundness) = (soundness::args(graph, &args), soundness::check(graph));
    let (exports, addressing) = (api::exports(graph), edge::addressing().declare());
    let (mentions, warnings) = (mentions(graph), warnings.iter().map(warning));
    // The methods stand outside the anonymous scope, which rustc would show in their paths.
    quote! {
        #types
        #checked_args
        #[allow(dead_code, private_bounds, private_interfaces)]
        impl #name { #methods }
        #[allow(dead_code, private_bounds, private_interfaces)]
        const _: () = {
            type #args_type = #args;
            #soundness
            #addressing
            #guarantees
            impl #name { #exports }
        };
        #mentions
        #(#warnings)*
    }
}

/// All that depends on the guarantee, which is the `nth` that is declared.
fn under_guarantee(graph: &Graph, nth: usize) -> TokenStream {
    let (rt, name, args) = (rt(), &graph.header.name, Local::Args.named());
    let (replays, plan, states) =
        (guarantees::spouts(graph), blueprint(graph), api::states_name(name));
    let nodes = (0..graph.nodes.len()).map(|id| node::add(graph, id));
    let (blueprint, exported, args_type) =
        (Item::Blueprint.named(), Item::Blueprint.of(nth), Item::Args.named());
    quote! {
        const _: () = {
            #replays
            #(#nodes)*
            #plan
            #[allow(non_local_definitions)]
            impl #name {
                fn #exported(#args: ::core::option::Option<#args_type>) -> #rt::Blueprint<#states> {
                    #blueprint::<()>(#args)
                }
            }
        };
    }
}

/// The function that turns the arguments into a plan.
fn blueprint(graph: &Graph) -> TokenStream {
    let (rt, name, mode) = (rt(), plain(&graph.header.name), mode(graph));
    let stored = graph.header.stored.as_ref().map_or(name.clone(), syn::LitStr::value);
    let [plan, args, settled] = [Local::Plan, Local::Args, Local::Spec].map(Local::named);
    let [blueprint, args_type, site] = [Item::Blueprint, Item::Args, Item::Site].map(Item::named);
    let (edges, settings, states) = (spec::edges(graph), spec::settings(graph), api::states(graph));
    let (states_type, views) = (api::states_name(&graph.header.name), Local::Views.named());
    let (nodes, codecs) =
        ((0..graph.nodes.len()).map(|id| Item::Add.of(id)), distributed::codecs(graph));
    quote! {
        fn #blueprint<#site>(#args: ::core::option::Option<#args_type>) -> #rt::Blueprint<#states_type> {
            let mut #plan = #rt::Wiring::<#mode, #args_type>::new([#name, #stored], #edges, #args);
            #(#nodes::<()>(&mut #plan);)*
            let #settled = #settings;
            #plan.finish(#settled, #codecs, |#views| #states)
        }
    }
}

/// Makes each node a field, so that an editor leads from an edge to the node's declaration.
fn mentions(graph: &Graph) -> TokenStream {
    let (ty, nodes) = (hidden("Nodes"), Local::Node.named());
    let names = graph.nodes.iter().map(|node| &node.name);
    let mentions = graph.nodes.iter().flat_map(|node| &node.mentions);
    quote! {
        #[allow(non_snake_case, clippy::all, clippy::pedantic)]
        const _: () = {
            struct #ty { #(#names: (),)* }
            let _ = |#nodes: #ty| { #(let () = #nodes.#mentions;)* };
        };
    }
}

/// The semantics, as the type that the executor takes.
fn mode(graph: &Graph) -> TokenStream {
    let (rt, timed) = (rt(), graph.nodes.iter().any(|node| node.options.event_time.is_some()));
    match graph.semantics.guarantee {
        Guarantee::AtMostOnce => quote!(#rt::AtMostOnce<#timed>),
        Guarantee::AtLeastOnce => quote!(#rt::AtLeastOnce<#timed>),
        Guarantee::ExactlyOnce => quote!(#rt::ExactlyOnce<#timed>),
    }
}

/// A stable proc macro cannot warn, but the use of a deprecated item does.
fn warning(Warning { lint, span, message }: &Warning) -> TokenStream {
    let used = Ident::new(lint.name(), *span);
    quote! {
        const _: () = {
            #[deprecated(note = #message)]
            macro_rules! #used { () => {} }
            #used!();
        };
    }
}
