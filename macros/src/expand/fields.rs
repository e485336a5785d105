//! `Sum<Order, cents: u64>`: a marker type for each field that an aggregate names.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{
    Constraint, GenericArgument, Ident, PathArguments, PathSegment, Type, parse_quote,
    visit_mut::{self, VisitMut},
};

use crate::syntax::plain;

/// These read a number, and all others any field.
const MEASURING: [&str; 7] = ["Sum", "Min", "Max", "Mean", "TopK", "Highest", "Quantiles"];

struct Markers<'a> {
    alias: &'a Ident,
    count: usize,
    declarations: TokenStream,
}

/// Declares `alias` as `ty`, with markers in place of the fields.
pub fn declare(alias: &Ident, ty: &Type) -> TokenStream {
    let (mut markers, mut ty) =
        (Markers { alias, count: 0, declarations: TokenStream::new() }, ty.clone());
    markers.visit_type_mut(&mut ty);
    let declarations = markers.declarations;
    quote!(#declarations type #alias = #ty;)
}

impl VisitMut for Markers<'_> {
    fn visit_path_segment_mut(&mut self, segment: &mut PathSegment) {
        visit_mut::visit_path_segment_mut(self, segment);
        let PathArguments::AngleBracketed(list) = &mut segment.arguments else { return };
        let Some(GenericArgument::Type(tuple)) = list.args.first().cloned() else { return };
        for argument in &mut list.args {
            let GenericArgument::Constraint(Constraint { ident: field, bounds: ty, .. }) = argument
            else {
                continue;
            };
            // In a module of its own, the marker can have the field's name, which messages then show.
            let module = format_ident!("{}Field{}", self.alias, self.count);
            let (marker, this) = (quote!(#module::#field), Ident::new("self", field.span()));
            let of = format!(" of {}", plain(field));
            let reads = match MEASURING.iter().any(|name| segment.ident == name) {
                true => quote_spanned! {field.span()=>
                    impl ::stormglass::Measure<#marker> for #tuple {
                        type Number = #ty;
                        const OF: &::core::primitive::str = #of;

                        #[inline]
                        fn measure(&#this) -> Self::Number {
                            // By reference, or rustc would suggest a conversion that cannot be written.
                            let number: &#ty = &#this.#field;
                            *number
                        }
                    }
                },
                false => quote_spanned! {field.span()=>
                    impl ::stormglass::Field<#tuple> for #marker {
                        type Type = #ty;
                        const OF: &::core::primitive::str = #of;

                        #[inline]
                        fn of(tuple: &#tuple) -> &Self::Type { &tuple.#field }
                    }
                },
            };
            self.declarations.extend(quote! {
                #[allow(non_snake_case, non_camel_case_types, unreachable_pub)]
                mod #module { #[derive(Debug)] pub enum #field {} }
                #[allow(non_local_definitions)]
                #reads
            });
            self.count += 1;
            *argument = parse_quote!(#marker);
        }
    }
}
