//! What users call: the topology's type, its methods, and the struct of its states.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Attribute, Expr, ExprLit, Ident, Lit, parse::Parser};

use super::{
    fields,
    gate::checked,
    inline,
    names::{Item, Local, at, declared, over, rt, start},
};
use crate::{
    errors::Range,
    graph::{Graph, Node},
    syntax::{Header, Kind, plain},
};

pub fn types(graph: &Graph) -> TokenStream {
    let Header { docs, vis, name, .. } = &graph.header;
    let docs = if docs.is_empty() { quote!(#[doc = " A topology."]) } else { docs.clone() };
    let (states, states_doc) = (states_name(name), format!(" The states of [`{}`].", plain(name)));
    let fields = viewed(graph).map(|(id, Node { name, options, .. })| {
        let (docs, ty) = (&options.docs, declared(graph, id));
        let docs =
            if docs.is_empty() { quote!(#[doc = " Its committed values."]) } else { docs.clone() };
        let view = if options.window.is_some() { quote!(WindowsView) } else { quote!(StateView) };
        quote!(#docs pub #name: ::stormglass::#view<#ty>)
    });
    // Each type is written once, so that a mistake in it is reported once.
    let aliases = graph.nodes.iter().enumerate().map(|(id, Node { ty, inline, .. })| {
        let alias = declared(graph, id);
        inline
            .as_ref()
            .map_or_else(|| fields::declare(&alias, ty), |bolt| inline::declare(graph, id, bolt))
    });
    quote! {
        #(#aliases)*

        #docs
        #[derive(Debug)]
        #[allow(dead_code)]
        #vis struct #name;

        #[doc = #states_doc]
        #[derive(Clone, Debug)]
        #[allow(dead_code, private_interfaces)]
        #vis struct #states { #(#fields,)* }
    }
}

/// What the methods need of the anonymous scope.
pub fn exports(graph: &Graph) -> TokenStream {
    let (rt, states, args) = (rt(), states_name(&graph.header.name), Local::Args.named());
    let [runnable, blueprint, args_type, site] =
        [Item::Runnable, Item::Blueprint, Item::Args, Item::Site].map(Item::named);
    let (chosen, declared) = (Local::Value.named(), semantics(graph));
    let each = (0..declared.len()).map(|nth| Item::Blueprint.of(nth));
    quote! {
        #[doc(hidden)]
        const fn #runnable<#site>() -> ::core::primitive::bool {
            #runnable::<#site>()
        }

        #[doc(hidden)]
        fn #blueprint(#args: ::core::option::Option<#args_type>, #chosen: ::core::option::Option<::stormglass::Semantics>) -> #rt::Blueprint<#states> {
            #rt::Blueprint::choose(&[#((#declared, Self::#each as fn(_) -> _)),*], #chosen, #args)
        }
    }
}

fn semantics(graph: &Graph) -> Vec<TokenStream> {
    let variants = graph.semantics.declared.iter().map(|it| format_ident!("{}", format!("{it:?}")));
    variants.map(|variant| quote!(::stormglass::Semantics::#variant)).collect()
}

pub fn methods(graph: &Graph, args_type: &Ident) -> TokenStream {
    let (rt, Header { vis, name, .. }, about) = (rt(), &graph.header, about(&graph.header));
    let [runnable, blueprint] = [Item::Runnable, Item::Blueprint].map(Item::named);
    // If a state's type is wrong, the code that reads the state has no error of its own.
    let states = checked(quote!(#name::#runnable), states_name(name));
    let (done, running) =
        (quote!(::stormglass::Done<#states>), quote!(::stormglass::Running<#states>));
    let here = start(at(name.span()));
    let (parameter, given) = match &graph.header.args {
        Some(_) => (over(at(here), quote!(args: #args_type,)), quote_spanned!(here=> args)),
        None => (quote!(), quote!(())),
    };
    let place = graph.header.args.as_ref().map_or(Range::of(name), |args| Range::of(&args.ty));
    let parses = over(at(place), quote!(::stormglass::CommandLine));
    let distributed = graph.header.distributed;
    let (given, semantics) = (quote!(::core::option::Option::Some(#given)), semantics(graph));
    let planned = quote_spanned!(here=> Self::#blueprint(#given, options.chosen_semantics()));
    let test_under = (semantics.len() > 1).then(|| quote_spanned! {here=>
        /// As `test`, under another of the declared guarantees.
        #[must_use]
        #vis fn test_under(semantics: ::stormglass::Semantics, #parameter) -> ::stormglass::Test<#states> {
            Self::#blueprint(#given, ::core::option::Option::Some(semantics)).test()
        }
    });
    // The lifetime in the bound of `main` puts its check off to the call.
    quote_spanned! {here=>
        ::stormglass::__with_cli! {
            /// Reads the command line, runs to the end, and then calls `done`.
            #vis fn main(
                done: impl ::core::ops::FnOnce(#done) -> ::stormglass::Result<()>,
            ) -> ::std::process::ExitCode
            where
                for<'call> #args_type: #parses,
            {
                let version = ::core::option_env!("CARGO_PKG_VERSION");
                let program = #rt::Program { about: #about, version, distributed: #distributed, semantics: &[#(#semantics),*] };
                #rt::main(program, Self::#blueprint, done)
            }
        }

        /// Runs to the end of the input.
        ///
        /// # Errors
        ///
        /// With whatever stopped the run.
        #vis fn run(#parameter options: ::stormglass::Options) -> ::stormglass::Result<#done> {
            #planned.run(options)
        }

        /// Starts a run on threads of its own.
        ///
        /// # Errors
        ///
        /// If an option is out of range, or the store cannot be opened or does not suit the topology.
        #vis fn start(#parameter options: ::stormglass::Options) -> ::stormglass::Result<#running> {
            #planned.start(options)
        }

        /// Prepares a run in the simulator.
        #[must_use]
        #vis fn test(#parameter) -> ::stormglass::Test<#states> {
            Self::#blueprint(#given, ::core::option::Option::None).test()
        }

        #test_under
    }
}

/// A type that is an error. rustc reports nothing about its uses.
pub fn stub(Header { vis, name, .. }: &Header, error: &TokenStream) -> TokenStream {
    let (rt, states) = (rt(), states_name(name));
    quote!(#vis type #name = #rt::Checked<{ #error }, ()>; #vis type #states = #name;)
}

/// The name by which the user's expressions know the arguments.
pub fn args_pattern(graph: &Graph) -> TokenStream {
    graph.header.args.as_ref().map_or(quote!(_), |args| args.name.to_token_stream())
}

/// The struct of states, where [`Local::Views`] is bound.
pub fn states(graph: &Graph) -> TokenStream {
    let (name, views) = (states_name(&graph.header.name), Local::Views.named());
    let fields = viewed(graph).map(|(index, Node { name, options, .. })| match options.window {
        Some(_) => quote!(#name: #views.windows(#index)),
        None => quote!(#name: #views.of(#index)),
    });
    quote!(#name { #(#fields,)* })
}

fn viewed(graph: &Graph) -> impl Iterator<Item = (usize, &Node)> {
    graph.nodes.iter().enumerate().filter(|(_, n)| n.kind == Kind::State)
}

pub fn states_name(topology: &Ident) -> Ident {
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
