//! What users call: the topology's type, its methods, and the struct of its states.

use super::locals::{Local, rt};
use crate::graph::{Graph, Node};
use crate::syntax::{Header, Kind, plain};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Attribute, Expr, ExprLit, Ident, Lit, parse::Parser};

pub fn api(graph: &Graph, blueprint: &TokenStream) -> TokenStream {
    let Header { docs, vis, name, .. } = &graph.header;
    let (rt, args, args_type, states) =
        (rt(), Local::Args.named(), args_type(graph), states_name(name));
    let docs = if docs.is_empty() { quote!(#[doc = " A topology."]) } else { docs.clone() };
    let (about, states_doc) =
        (about(&graph.header), format!(" The states of [`{}`].", plain(name)));
    let fields = viewed(graph).map(|(_, Node { name, ty, options, .. })| {
        let docs = &options.docs;
        let docs =
            if docs.is_empty() { quote!(#[doc = " Its committed values."]) } else { docs.clone() };
        quote!(#docs pub #name: ::stormglass::StateView<#ty>)
    });
    let (parameter, given) = match &graph.header.args {
        Some(_) => (
            quote_spanned!(Span::mixed_site()=> args: #args_type,),
            quote_spanned!(Span::mixed_site()=> args),
        ),
        None => (quote!(), quote!(())),
    };
    let planned = quote!(Self::__blueprint(::core::option::Option::Some(#given)));
    quote_spanned! {Span::mixed_site()=>
        #docs
        #[derive(Debug)]
        #[allow(dead_code)]
        #vis struct #name;

        #[doc = #states_doc]
        #[derive(Clone, Debug)]
        #[allow(dead_code, private_interfaces)]
        #vis struct #states { #(#fields,)* }

        #[allow(dead_code, private_bounds, private_interfaces)]
        impl #name {
            ::stormglass::__with_cli! {
                /// Reads the command line, runs to the end, and then calls `done`.
                #vis fn main(
                    done: impl ::core::ops::FnOnce(::stormglass::Done<#states>) -> ::stormglass::Result<()>,
                ) -> ::std::process::ExitCode
                where
                    // The lifetime puts the check off to the call.
                    for<'call> #args_type: #rt::CommandLine,
                {
                    let version = ::core::option_env!("CARGO_PKG_VERSION");
                    #rt::main(#rt::Program { about: #about, version }, Self::__blueprint, done)
                }
            }

            /// Runs to the end of the input.
            ///
            /// # Errors
            ///
            /// With whatever stopped the run.
            #vis fn run(#parameter options: ::stormglass::Options) -> ::stormglass::Result<::stormglass::Done<#states>> {
                #planned.run(options)
            }

            /// Starts a run on threads of its own.
            ///
            /// # Errors
            ///
            /// If an option is out of range, or the store cannot be opened or does not suit the topology.
            #vis fn start(#parameter options: ::stormglass::Options) -> ::stormglass::Result<::stormglass::Running<#states>> {
                #planned.start(options)
            }

            /// Prepares a run in the simulator.
            #[must_use]
            #vis fn test(#parameter) -> ::stormglass::Test<#states> {
                #planned.test()
            }

            #[allow(unused_variables)]
            fn __blueprint(#args: ::core::option::Option<#args_type>) -> #rt::Blueprint<#states> {
                #blueprint
            }
        }
    }
}

/// A type that is an error. rustc reports nothing about its uses.
pub fn stub(Header { vis, name, .. }: &Header, error: &TokenStream) -> TokenStream {
    let states = states_name(name);
    quote!(#vis type #name = #error; #vis type #states = #name;)
}

pub fn args_type(graph: &Graph) -> TokenStream {
    graph.header.args.as_ref().map_or(quote!(()), |args| args.ty.to_token_stream())
}

/// The name by which the user's expressions know the arguments.
pub fn args_pattern(graph: &Graph) -> TokenStream {
    graph.header.args.as_ref().map_or(quote!(_), |args| args.name.to_token_stream())
}

/// The function that makes the struct of states.
pub fn states(graph: &Graph) -> TokenStream {
    let (name, views) = (states_name(&graph.header.name), Local::Plan.named());
    let fields = viewed(graph).map(|(index, Node { name, .. })| quote!(#name: #views.of(#index)));
    quote!(|#views| #name { #(#fields,)* })
}

/// The states that can be queried. A window's result is its output.
fn viewed(graph: &Graph) -> impl Iterator<Item = (usize, &Node)> {
    graph
        .nodes
        .iter()
        .enumerate()
        .filter(|(_, n)| n.kind == Kind::State && n.options.window.is_none())
}

fn states_name(topology: &Ident) -> Ident {
    format_ident!("{}States", topology, span = topology.span())
}

/// The topology's doc comment, for `--help`.
fn about(header: &Header) -> String {
    let attributes = Attribute::parse_outer.parse2(header.docs.clone()).unwrap_or_default();
    let lines =
        attributes.iter().filter_map(|doc| match &doc.meta.require_name_value().ok()?.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value().trim().to_owned()),
            _ => None,
        });
    lines.collect::<Vec<_>>().join("\n")
}
