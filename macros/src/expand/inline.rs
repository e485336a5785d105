//! A bolt that is written in place: a struct of the arguments, which implements `Bolt`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Ident, PatType, Type};

use super::{
    api::args_pattern,
    names::{Item, Local, at, beside, declared, over, rt},
};
use crate::{
    errors::Range,
    graph::{Graph, NodeId},
    syntax::Inline,
};

pub fn declare(graph: &Graph, id: NodeId, Inline { input, output, body }: &Inline) -> TokenStream {
    let (name, args_type, args) = (declared(graph, id), beside(graph, "Args"), args_pattern(graph));
    let place =
        output.as_ref().map_or(graph.nodes[id].name.to_token_stream(), Type::to_token_stream);
    let (PatType { pat, ty, .. }, output) =
        (input, output.as_ref().map_or(quote!(()), |ty| quote!(#ty)));
    let [given, out, tuple] = [Local::Value, Local::Outlets, Local::Tuple].map(Local::named);
    // rustc points at this as the reason for the type that it expects.
    let emitted = over(at(Range::of(&place)), quote!(Self::Out));
    let emit = Ident::new("emit", body.span());
    quote_spanned! {Span::mixed_site()=>
        struct #name(::std::sync::Arc<#args_type>);

        impl ::stormglass::Bolt for #name {
            type In = #ty;
            type Out = #output;

            #[inline]
            fn execute(
                &mut self,
                #given: Self::In,
                #[allow(unused_variables)] #out: &mut impl ::stormglass::Emit<Self::Out>,
            ) -> ::stormglass::Result<()> {
                #[allow(unused_macros)]
                macro_rules! #emit {
                    ($tuple:expr $(,)?) => {{
                        let #tuple: #emitted = $tuple;
                        ::stormglass::Emit::emit(&mut *#out, #tuple)
                    }};
                }
                #[allow(unused_variables)]
                let #args = &*self.0;
                let #pat = #given;
                let () = #body;
                #[allow(unreachable_code)]
                ::core::result::Result::Ok(())
            }
        }
    }
}

/// What builds one task.
pub fn expression(graph: &Graph, id: NodeId) -> TokenStream {
    let (rt, name, args, args_type) =
        (rt(), declared(graph, id), Local::Args.named(), Item::Args.named());
    let ty = Item::Node.of(id);
    quote!(#rt::declared::<#args_type, #ty>(|#args, _| ::core::result::Result::Ok(#name(#args))))
}
