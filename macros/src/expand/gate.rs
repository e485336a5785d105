//! A check on types, with a message that names nodes.
//!
//! Each check has a trait of its own, since a trait has one message. It gives a verdict, and all
//! that depends on the check goes through [`after`], so that a failure is reported once.

use super::locals::{at, rt, rt_at};
use crate::errors::Range;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;

pub struct Gate {
    /// The trait's name. rustc shows it, so it should read as part of the message.
    pub name: &'static str,
    /// What the first type must implement. With a second type, that is its parameter.
    pub bound: TokenStream,
    pub place: Range,
    /// In these, `{Self}` is the first type and `{Other}` the second.
    pub message: String,
    pub label: String,
    pub fix: String,
}

impl Gate {
    /// The verdict on one type.
    pub fn on(&self, subject: impl ToTokens) -> TokenStream {
        self.check(quote!(#subject), false)
    }

    /// The verdict on two types.
    pub fn between(&self, subject: impl ToTokens, other: impl ToTokens) -> TokenStream {
        self.check(quote!(#subject, #other), true)
    }

    fn check(&self, witnesses: TokenStream, binary: bool) -> TokenStream {
        let Self { name, bound, place, message, label, fix } = self;
        let (first, last, rt) = (at(place.0), at(place.1), rt());
        let name = format_ident!("{name}", span = first);
        let (other, declared) = (
            binary.then(|| quote!(<Other>)),
            binary.then(|| quote!(Other: ?::core::marker::Sized)),
        );
        let (wrap, argument) = match binary {
            true => (quote_spanned!(first=> pair), quote!(#rt::Pair<T, Other>)),
            false => (quote_spanned!(first=> single), quote!(#rt::Of<T>)),
        };
        let (path, witnesses) = (rt_at(first), quote_spanned!(last=> (#witnesses)));
        let call = quote_spanned!(last=> (#path::#wrap #witnesses));
        quote_spanned! {first=> {
            #[diagnostic::on_unimplemented(message = #message, label = #label, note = #fix)]
            trait #name<#declared> {
                type Verdict;
            }
            #[diagnostic::do_not_recommend]
            impl<T: ?::core::marker::Sized + #bound #other, #declared> #name #other for T {
                type Verdict = #rt::Passed;
            }
            fn topology<T: ?::core::marker::Sized + #name #other, #declared>(_: #argument) -> #rt::Of<T::Verdict> {
                #rt::of()
            }
            topology #call
        }}
    }
}

/// `value` if the verdict is good, and otherwise a value of which rustc says nothing.
pub fn after(verdict: impl ToTokens, value: impl ToTokens) -> TokenStream {
    let rt = rt();
    quote!(#rt::after(#verdict, #value))
}

/// The first and last token of the user's `tokens`.
pub fn range(tokens: impl ToTokens) -> Range {
    let spans: Vec<Span> = tokens.to_token_stream().into_iter().map(|tree| tree.span()).collect();
    Range(
        spans.first().copied().unwrap_or_else(|| tokens.span()),
        spans.last().copied().unwrap_or_else(|| tokens.span()),
    )
}
