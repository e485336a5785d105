//! Writes a topology's code: its type, and one function that checks the types and builds the plan.
//!
//! That function holds each type that it cannot name as a value, in the locals of [`locals`]. Loops,
//! acking and the rest are the runtime's.

mod api;
mod declare;
mod distributed;
mod edge;
mod gate;
mod guarantees;
mod locals;
mod outputs;
mod spec;

use crate::Outcome;
use crate::check::Warning;
use crate::graph::Graph;
use crate::syntax::Guarantee;
use locals::{Local, rt};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};

pub fn expand(outcomes: &[Outcome], errors: &[syn::Error]) -> TokenStream {
    let mut errors = errors.iter().flatten().map(|error| error.to_compile_error());
    let mut tokens = TokenStream::new();
    for outcome in outcomes {
        tokens.extend(match outcome {
            Outcome::Sound(graph, warnings) => {
                let (api, warnings) =
                    (api::api(graph, &blueprint(graph)), warnings.iter().map(warning));
                quote!(#api #(#warnings)*)
            }
            Outcome::Refused(header) => {
                errors.next().map(|e| api::stub(header, &e)).unwrap_or_default()
            }
        });
    }
    tokens.extend(errors);
    tokens
}

/// The body of the function that turns the arguments into a plan.
fn blueprint(graph: &Graph) -> TokenStream {
    let (rt, plan, args) = (rt(), Local::Plan.named(), Local::Args.named());
    let (name, mode, args_type) =
        (crate::syntax::plain(&graph.header.name), mode(graph), api::args_type(graph));
    let (edges, settings, states) = (spec::edges(graph), spec::settings(graph), api::states(graph));
    let declarations = graph.order.iter().map(|&node| declare::declare(graph, node));
    let distributed = distributed::codecs(graph);
    let guarantees = guarantees::check(graph);
    let nodes = (0..graph.nodes.len()).map(|node| declare::add(graph, node));
    let settled = Local::Spec.named();
    quote! {
        let mut #plan = #rt::Wiring::<#mode, #args_type>::new(#name, #edges, #args);
        #(#declarations)*
        #guarantees
        #(#nodes)*
        let #settled = #settings;
        #plan.finish(#settled, #states) #distributed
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
    let used = quote_spanned!(*span=> topology_warning);
    quote_spanned! {Span::call_site()=>
        const _: () = {
            #[deprecated(note = #message)]
            const fn #used() {}
            #used();
        };
    }
}
