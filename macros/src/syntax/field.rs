//! The path to a field of a tuple: `a.b`, `0`, `0.1` or `self`.

use std::fmt;

use proc_macro2::TokenTree;
use syn::{Index, Member, Result};

use super::{cursor::Cursor, plain};
use crate::errors::{Range, error};

#[derive(Clone)]
pub struct FieldPath {
    /// With the user's spans. Empty for `self`, the whole tuple.
    pub members: Vec<Member>,
    pub range: Range,
}

impl FieldPath {
    pub fn parse(input: &mut Cursor) -> Result<Self> {
        const WHAT: &str = "a field such as `word`, `user.id` or `0`";
        let first = input.peek(0).ok_or_else(|| input.expected(WHAT))?.span();
        let mut members = Vec::new();
        if let Some(this) = input.ident_at(0).filter(|ident| ident == "self") {
            input.next();
            if input.symbol_at(0, ".") {
                return Err(error(this, "fields are named from the tuple on; remove `self.`"));
            }
            return Ok(Self { members, range: first.into() });
        }
        loop {
            let mut dot_taken = false;
            if let Some(TokenTree::Literal(literal)) = input.peek(0) {
                // `0.1` is one token, and so is the `0.` of `0. a`.
                let text = literal.to_string();
                dot_taken = text.ends_with('.');
                for digits in text.split_terminator('.') {
                    let index = digits.parse().map_err(|_| input.expected(WHAT))?;
                    members.push(Member::Unnamed(Index { index, span: literal.span() }));
                }
                input.next();
            } else {
                input.ident_at(0).ok_or_else(|| input.expected(WHAT))?;
                members.push(Member::Named(input.name("a field's name")?));
            }
            if !dot_taken && !input.eat(".") {
                break;
            }
        }
        if let Some(TokenTree::Group(call)) = input.peek(0) {
            let message = "only a field can stand here, not a call or an index";
            return Err(error(call, format!("{message}; have the node emit the value as a field")));
        }
        Ok(Self { members, range: Range(first, input.last) })
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let text = |member: &Member| match member {
            Member::Named(name) => plain(name),
            Member::Unnamed(index) => index.index.to_string(),
        };
        let parts: Vec<_> = self.members.iter().map(text).collect();
        if parts.is_empty() { f.write_str("self") } else { f.write_str(&parts.join(".")) }
    }
}
