//! The names in generated code. They are hygienic, so no name of the user's can clash with them.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote_spanned};
use syn::Ident;

/// Most are per node or per edge, and stand for a type.
#[derive(Clone, Copy, Debug)]
pub enum Local {
    Plan,
    Args,
    Spec,
    Building,
    Context,
    Outlets,
    Tuple,
    /// The result of a check.
    Verdict,
    /// Per node: its expression.
    Node,
    /// Per node: the verdict of its own checks.
    Sound,
    Type,
    In,
    Out,
    /// Per spout or state: its kind.
    Kind,
    Key,
    Shape,
    Logic,
    /// Per state: whether its logic is an aggregate or keyed.
    How,
    Value,
    Machine,
    /// Per edge: what its stream carries.
    Payload,
    /// Per edge: what its receiver wants, and how that becomes the receiver's input.
    Wanted,
    Convert,
    Field,
}

impl Local {
    pub fn named(self) -> Ident {
        self.spelt("")
    }

    pub fn of(self, index: usize) -> Ident {
        self.spelt(&index.to_string())
    }

    fn spelt(self, suffix: &str) -> Ident {
        let name = format!("{self:?}").to_lowercase();
        format_ident!("__{name}{suffix}", span = Span::mixed_site())
    }
}

/// The runtime's hidden module.
pub fn rt() -> TokenStream {
    rt_at(Span::mixed_site())
}

pub fn rt_at(span: Span) -> TokenStream {
    quote_spanned!(span=> ::stormglass::__private)
}

/// A span that points at the user's token, but resolves as generated code does.
pub fn at(user: Span) -> Span {
    Span::mixed_site().located_at(user)
}
