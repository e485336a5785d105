//! Reads tokens one at a time.
//!
//! `macro_rules!` wraps its fragments in invisible groups. The cursor sees through them, but hands
//! them whole to syn, so that a `$ty` or `$expr` keeps its precedence.

use std::collections::VecDeque;

use proc_macro2::{Delimiter, Group, Punct, Spacing, Span, TokenStream, TokenTree};
use syn::{
    Ident, Result,
    parse::{Parse, ParseStream, Parser},
};

use crate::errors::{Range, error};

#[derive(Clone)]
pub struct Cursor {
    tokens: VecDeque<TokenTree>,
    /// The last token taken: where to point when something is missing.
    pub last: Span,
}

impl Cursor {
    pub fn new(tokens: impl IntoIterator<Item = TokenTree>, start: Span) -> Self {
        Self { tokens: tokens.into_iter().collect(), last: start }
    }

    pub fn inside(group: &Group) -> Self {
        Self::new(group.stream(), group.span())
    }

    /// The visible token `ahead` places on.
    pub fn peek(&self, mut ahead: usize) -> Option<TokenTree> {
        self.tokens.iter().find_map(|token| visible(token, &mut ahead))
    }

    pub fn is_empty(&self) -> bool {
        self.peek(0).is_none()
    }

    pub fn ident_at(&self, ahead: usize) -> Option<Ident> {
        match self.peek(ahead)? {
            TokenTree::Ident(ident) => Some(ident),
            _ => None,
        }
    }

    /// Whether the characters of `symbol` stand `ahead` places on.
    pub fn symbol_at(&self, ahead: usize, symbol: &str) -> bool {
        symbol.chars().enumerate().all(|(offset, wanted)| {
            matches!(self.peek(ahead + offset), Some(TokenTree::Punct(p)) if p.as_char() == wanted)
        })
    }

    pub fn eat(&mut self, symbol: &str) -> bool {
        let found = self.symbol_at(0, symbol);
        if found {
            self.nth(symbol.len() - 1);
        }
        found
    }

    pub fn ident(&mut self) -> Option<Ident> {
        self.ident_at(0).inspect(|_| drop(self.next()))
    }

    pub fn group(&mut self, delimiter: Delimiter) -> Option<Group> {
        match self.peek(0)? {
            TokenTree::Group(group) if group.delimiter() == delimiter => {
                self.next();
                Some(group)
            }
            _ => None,
        }
    }

    /// Takes a name that generated code can declare.
    pub fn name(&mut self, what: &str) -> Result<Ident> {
        let name = self.ident().ok_or_else(|| self.expected(what))?;
        if name == "gen" {
            // Reserved only since edition 2024, and the raw spelling suits every edition.
            return Ok(Ident::new_raw("gen", name.span()));
        }
        syn::parse2(TokenTree::from(name.clone()).into()).map_err(|_| {
            let fix = match name.to_string().as_str() {
                "_" | "self" | "Self" | "super" | "crate" => "choose another".into(),
                _ => format!("write `r#{name}`"),
            };
            error(&name, format!("`{name}` is reserved in Rust and cannot be {what}; {fix}"))
        })
    }

    /// Takes as many tokens as make a `T`. On failure it takes none.
    pub fn rust<T: Parse>(&mut self, what: &str) -> Result<T> {
        let Some(end) = self.tokens.back().map(TokenTree::span) else {
            return Err(self.expected(what));
        };
        // Without a terminator syn blames the whole macro call for an early end.
        let mut terminator = Punct::new(';', Spacing::Alone);
        terminator.set_span(end);
        let tokens = self.tokens.iter().cloned().chain([terminator.into()]).collect();
        let prefix = |input: ParseStream| Ok((input.parse::<T>()?, input.parse::<TokenStream>()?));
        let (value, rest) = prefix.parse2(tokens).map_err(|cause| {
            let detail = match cause.to_string() {
                // syn's list of every token that could come next helps nobody.
                detail if detail.contains("one of") => String::new(),
                detail if detail == "expected `,`" => "; is a `,` or `>` missing?".into(),
                detail => format!(": {detail}"),
            };
            syn::Error::new(cause.span(), format!("cannot read this as {what}{detail}"))
        })?;
        let mut rest: VecDeque<_> = rest.into_iter().collect();
        rest.pop_back();
        let taken = self.tokens.len().saturating_sub(rest.len());
        self.last = self.tokens.iter().take(taken).next_back().map_or(self.last, TokenTree::span);
        self.tokens = rest;
        Ok(value)
    }

    /// Splits off the tokens up to and including the first that `ends` accepts.
    pub fn split_after(&mut self, ends: impl Fn(&TokenTree) -> bool) -> Self {
        let count = self.tokens.iter().position(ends).map_or(self.tokens.len(), |end| end + 1);
        let start = self.tokens.front().map_or(self.last, TokenTree::span);
        Self::new(self.tokens.drain(..count), start)
    }

    /// An error at the next token, or at the last one if the statement ends here.
    pub fn expected(&self, what: &str) -> syn::Error {
        match self.peek(0).filter(|_| !self.symbol_at(0, ";")) {
            Some(TokenTree::Group(group)) => error(group, format!("expected {what} here")),
            Some(token) => error(&token, format!("expected {what}, found `{token}`")),
            None => error(Range::from(self.last), format!("expected {what} after this")),
        }
    }

    /// Fails if tokens are left.
    pub fn end(&self, what: &str) -> Result<()> {
        self.peek(0)
            .map_or(Ok(()), |token| Err(error(&token, format!("expected {what}, found `{token}`"))))
    }
}

impl Iterator for Cursor {
    type Item = TokenTree;

    fn next(&mut self) -> Option<TokenTree> {
        loop {
            match self.tokens.pop_front()? {
                TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
                    let inner: Vec<_> = group.stream().into_iter().collect();
                    inner.into_iter().rev().for_each(|token| self.tokens.push_front(token));
                }
                token => {
                    self.last = token.span();
                    return Some(token);
                }
            }
        }
    }
}

/// Counts `skip` down over the visible tokens of `token`, and gives the one at zero.
fn visible(token: &TokenTree, skip: &mut usize) -> Option<TokenTree> {
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
            group.stream().into_iter().find_map(|inner| visible(&inner, skip))
        }
        _ if *skip == 0 => Some(token.clone()),
        _ => {
            *skip -= 1;
            None
        }
    }
}
