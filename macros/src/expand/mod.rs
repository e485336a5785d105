//! Writes a topology's code: its type, its checks on types, and the functions that build its plan.
//!
//! Each node gets a constant that checks its type and a function that adds it to the plan, since
//! rustc's time grows faster than the length of a function. Loops, acking and the rest are the runtime's.

mod api;
mod distributed;
mod edge;
mod gate;
mod grouping;
mod guarantees;
mod hints;
mod names;
mod node;
mod option;
mod outputs;
mod soundness;
mod spec;
mod types;

use crate::Outcome;
use crate::check::Warning;
use crate::graph::Graph;
use crate::syntax::{Guarantee, plain};
use names::{Item, Local, rt};
use proc_macro2::{Ident, TokenStream};
use quote::quote;

pub fn expand(outcomes: &[Outcome], errors: &[syn::Error]) -> TokenStream {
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

fn topology(graph: &Graph, warnings: &[Warning]) -> TokenStream {
    let (types, methods) = (api::types(graph), api::methods(graph));
    let (soundness, replays) = (soundness::check(graph), guarantees::spouts(graph));
    let nodes = (0..graph.nodes.len()).map(|id| node::add(graph, id));
    let (blueprint, addressing) = (blueprint(graph), edge::addressing().declare());
    let warnings = warnings.iter().map(warning);
    quote! {
        #types
        #[allow(dead_code, private_bounds, private_interfaces)]
        const _: () = {
            #soundness
            #replays
            #addressing
            #(#nodes)*
            #blueprint
            #methods
        };
        #(#warnings)*
    }
}

/// The function that turns the arguments into a plan.
fn blueprint(graph: &Graph) -> TokenStream {
    let (rt, name, mode) = (rt(), plain(&graph.header.name), mode(graph));
    let [plan, args, settled] = [Local::Plan, Local::Args, Local::Spec].map(Local::named);
    let [blueprint, args_type] = [Item::Blueprint, Item::Args].map(Item::named);
    let (edges, settings, states) = (spec::edges(graph), spec::settings(graph), api::states(graph));
    let (states_type, views) = (api::states_name(&graph.header.name), Local::Views.named());
    let (nodes, codecs) =
        ((0..graph.nodes.len()).map(|id| Item::Add.of(id)), distributed::codecs(graph));
    quote! {
        fn #blueprint(#args: ::core::option::Option<#args_type>) -> #rt::Blueprint<#states_type> {
            let mut #plan = #rt::Wiring::<#mode, #args_type>::new(#name, #edges, #args);
            #(#nodes(&mut #plan);)*
            let #settled = #settings;
            #plan.finish(#settled, |#views| #states) #codecs
        }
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
fn warning((span, message): &Warning) -> TokenStream {
    let used = Ident::new("topology_warning", *span);
    quote! {
        const _: () = {
            #[deprecated(note = #message)]
            const fn #used() {}
            #used();
        };
    }
}
