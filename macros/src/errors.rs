//! Collects errors, so that independent mistakes are reported together.

use std::fmt::Display;

use proc_macro2::{Punct, Spacing, Span, TokenStream};
use quote::{ToTokens, TokenStreamExt};

/// The errors found so far, in the order of finding.
#[derive(Default)]
pub struct Errors(Vec<syn::Error>);

impl Errors {
    /// Reports `message` under the user's `tokens`.
    pub fn at(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.push(error(tokens, message));
    }

    pub fn push(&mut self, error: syn::Error) {
        self.0.push(error);
    }

    /// Gives the value, or keeps the error.
    pub fn ok<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.push(error)).ok()
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn into_vec(self) -> Vec<syn::Error> {
        self.0
    }
}

/// An error under the user's `tokens`.
pub fn error(tokens: impl ToTokens, message: impl Display) -> syn::Error {
    syn::Error::new_spanned(tokens, message)
}

/// The first and last token of a range to underline. Stable Rust cannot join two spans.
#[derive(Clone, Copy)]
pub struct Range(pub Span, pub Span);

impl Range {
    pub fn of(tokens: impl ToTokens) -> Self {
        let mut spans = tokens.into_token_stream().into_iter().map(|tree| tree.span());
        let first = spans.next().unwrap_or_else(Span::call_site);
        Self(first, spans.last().unwrap_or(first))
    }
}

impl From<Span> for Range {
    fn from(span: Span) -> Self {
        Self(span, span)
    }
}

impl ToTokens for Range {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        for span in [self.0, self.1] {
            let mut marker = Punct::new('.', Spacing::Alone);
            marker.set_span(span);
            tokens.append(marker);
        }
    }
}
