//! A check on types, with a message that names nodes.
//!
//! Each check has a trait of its own, since a trait has one message. It takes types as values and
//! gives a verdict. All that depends on it goes through [`after`] within a function, and through
//! [`checked`] beyond it, so that a failure is reported once.
//!
//! rustc names a trait that is not implemented, unless its `Self` is a type parameter. So a check
//! stands in a function with the parameter [`Item::Site`], and asks the trait of that.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::Ident;

use super::names::{Item, Local, hidden, over, rt};
use crate::errors::Range;

pub struct Gate {
    /// What the first type must implement. `Other` is the second type, and rustc infers any `How`.
    pub bound: TokenStream,
    pub place: Range,
    /// In these, `{Type}` is the first type and `{Other}` the second.
    pub message: String,
    pub label: String,
    pub fix: String,
}

impl Gate {
    /// The verdict on one type.
    pub fn on(&self, subject: impl ToTokens) -> TokenStream {
        let (declaration, call) = (self.declare(), self.call(subject));
        quote!({ #declaration #call })
    }

    /// The verdict on two types.
    pub fn between(&self, subject: impl ToTokens, other: impl ToTokens) -> TokenStream {
        let rt = rt();
        self.on(quote!(#rt::pair(#subject, #other)))
    }

    /// rustc mentions another trait of the same name if that one is implemented. With the same
    /// bound, it never is.
    fn name(&self) -> Ident {
        hidden(&self.bound.to_string().replace(|c: char| !c.is_alphanumeric(), ""))
    }

    pub fn declare(&self) -> TokenStream {
        let Self { bound, message, label, fix, .. } = self;
        let (rt, name) = (rt(), self.name());
        let [other, how] = ["Other", "How"].map(|parameter| find(bound, parameter));
        let witness =
            if other.is_some() { quote!(#rt::Pair<Type, Other>) } else { quote!(#rt::Of<Type>) };
        let parameters: Vec<_> = other.into_iter().chain(how).collect();
        let sized = quote!(?::core::marker::Sized);
        let declared = quote!(#(#parameters: #sized,)*);
        // rustc would take the verdict from a sole impl even where its bound fails. Between two, it
        // must try the bounds first.
        quote! {
            #[diagnostic::on_unimplemented(message = #message, label = #label, note = #fix)]
            trait #name<Type: #sized, #declared Verdict: ::core::default::Default> {
                fn check(_: (#rt::Of<Self>, #witness)) -> Verdict {
                    Verdict::default()
                }
            }
            #[diagnostic::do_not_recommend]
            impl<S, T: #sized + #bound, #declared> #name<T, #(#parameters,)* #rt::Passed> for S {}
            #[diagnostic::do_not_recommend]
            impl<S, T: #rt::Never, #declared> #name<T, #(#parameters,)* ()> for S {}
        }
    }

    /// The verdict of a gate that is declared already.
    ///
    /// The function, the argument and the call all span the user's tokens, so that the error has one label.
    pub fn call(&self, witness: impl ToTokens) -> TokenStream {
        let (rt, name, site) = (rt(), self.name(), Item::Site.named());
        let argument = over(self.place, quote!(#rt::argument::<#site, _>(#witness)));
        let function = over(self.place, quote!(#name::check));
        let end = Range::of(&function).1;
        quote_spanned!(end=> #function(#argument))
    }
}

/// `value` if the verdict is good, and otherwise a value of which rustc says nothing.
pub fn after(verdict: impl ToTokens, value: impl ToTokens) -> TokenStream {
    quote!((#verdict).then(#value))
}

/// `wrap`, which uses the variable `value`, if the verdict is good. Hiding the value alone is
/// not enough where rustc could infer it back from the result.
pub fn wrapped_after(verdict: TokenStream, value: &Ident, wrap: TokenStream) -> TokenStream {
    let local = Local::Verdict.named();
    let (unknown, wrapped) = (after(&local, value), after(&local, wrap));
    quote!({ let #local = #verdict; let #value = #unknown; #wrapped })
}

/// `Clone`, between a type and itself, so that no reference meets it. rustc would otherwise
/// suggest a `&` in the topology.
pub fn clones() -> TokenStream {
    let rt = rt();
    quote!(::core::clone::Clone + #rt::Same<Other>)
}

/// A constant function that has no value if `checks` has an error, or uses a type that has one.
pub fn constant(name: &Ident, checks: &TokenStream) -> TokenStream {
    let site = Item::Site.named();
    quote!(const fn #name<#site>() -> ::core::primitive::bool { let _ = || { #checks }; true })
}

/// `ty` if the [`constant`] has a value, and otherwise a type of which rustc says nothing.
pub fn checked(constant: impl ToTokens, ty: impl ToTokens) -> TokenStream {
    let rt = rt();
    quote!(#rt::Checked<{ #constant::<()>() }, #ty>)
}

/// The verdict of a [`constant`].
pub fn passed(constant: &Ident) -> TokenStream {
    let rt = rt();
    let verdict = checked(constant, quote!(#rt::Passed));
    quote!(<#verdict as ::core::default::Default>::default())
}

/// A type as a value.
pub fn witness(ty: impl ToTokens) -> TokenStream {
    let rt = rt();
    quote!(#rt::of::<#ty>())
}

/// The first identifier spelt `name`, however deep.
pub fn find(tokens: impl ToTokens, name: &str) -> Option<Ident> {
    tokens.into_token_stream().into_iter().find_map(|tree| match tree {
        TokenTree::Ident(ident) if ident == name => Some(ident),
        TokenTree::Group(group) => find(group.stream(), name),
        _ => None,
    })
}
