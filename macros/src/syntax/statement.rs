//! Splits a topology's body into nodes and edges, and recovers from a mistake at the next `;`.

use std::collections::HashSet;

use proc_macro2::TokenTree;
use syn::{Ident, Result};

use super::{Edge, Kind, Node, attribute::Attributes, cursor::Cursor, plain};
use crate::errors::{Errors, Range, error};

#[derive(Default)]
pub struct Body {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    pub gaps: Gaps,
}

/// What the statements that could not be read may have said.
#[derive(Default)]
pub struct Gaps {
    /// The words in them, in lower case, so that `bolt Split;` also excuses `split`.
    words: HashSet<String>,
    /// Whether one of them lacks a name, and so may concern any node.
    pub unnamed: bool,
    /// Whether `#[semantics]` stands in the body, and so is misplaced rather than missing.
    pub misplaced_semantics: bool,
}

impl Gaps {
    pub fn note(&mut self, name: &Ident) {
        self.words.insert(plain(name).to_lowercase());
    }

    pub fn may_concern(&self, name: &Ident) -> bool {
        self.unnamed || self.words.contains(&plain(name).to_lowercase())
    }

    pub fn is_empty(&self) -> bool {
        !self.unnamed && self.words.is_empty()
    }
}

impl Body {
    pub fn parse(mut input: Cursor, errors: &mut Errors) -> Self {
        let mut body = Self::default();
        while !input.is_empty() {
            let mut line =
                input.split_after(|t| matches!(t, TokenTree::Punct(p) if p.as_char() == ';'));
            // Where a `;` is missing, a line holds several statements.
            while !line.is_empty() && !line.eat(";") {
                let whole = line.clone();
                if let Err(error) = body.statement(&mut line, errors) {
                    errors.push(error);
                    for token in whole {
                        if let TokenTree::Ident(word) = token {
                            body.gaps.note(&word);
                        }
                    }
                    break;
                }
            }
        }
        body
    }

    fn statement(&mut self, input: &mut Cursor, errors: &mut Errors) -> Result<()> {
        let attributes = Attributes::parse(input, errors);
        self.gaps.misplaced_semantics |= attributes.list.iter().any(|a| a.name == "semantics");
        let Some(first) = input.ident_at(0) else {
            self.gaps.unnamed = true;
            return Err(input.expected("a node (`bolt name: Type;`) or an edge (`a -> b;`)"));
        };
        if first == "pub" {
            return Err(error(first, "a node is as visible as its topology; remove `pub`"));
        }
        let declares = Kind::parse(&first).is_ok() && !starts_edge(input);
        if declares || starts_node(input) {
            input.next();
            self.nodes.push(Node::parse(&first, input, attributes, &mut self.gaps, errors)?);
        } else if input.symbol_at(1, ":") && !input.symbol_at(1, "::") {
            let fix = "put `spout`, `bolt`, `state` or `sink` before it";
            return Err(error(&first, format!("the node `{first}` has no kind; {fix}")));
        } else {
            self.edges.extend(Edge::parse(input, attributes, &mut self.gaps, errors)?);
        }
        Ok(())
    }
}

fn starts_node(input: &Cursor) -> bool {
    input.ident_at(0).is_some_and(|word| word != "dyn" && word != "impl")
        && input.ident_at(1).is_some()
        && (input.symbol_at(2, ":") && !input.symbol_at(2, "::")
            || input.ident_at(0).is_some_and(|word| word == "bolt")
                && matches!(input.peek(2), Some(TokenTree::Group(_))))
}

fn starts_edge(input: &Cursor) -> bool {
    input.ident_at(0).is_some()
        && (input.symbol_at(1, "->") || (input.symbol_at(1, ".") && input.symbol_at(3, "->")))
}

/// Whether the statement has ended, with or without its `;`.
pub fn is_over(input: &Cursor) -> bool {
    input.is_empty()
        || input.symbol_at(0, ";")
        || input.symbol_at(0, "#")
        || starts_node(input)
        || starts_edge(input)
}

/// Takes the `;`. Where it is plainly forgotten, reports that and lets the statement stand.
pub fn end(input: &mut Cursor, expected: &str, errors: &mut Errors) -> Result<()> {
    if input.eat(";") {
        return Ok(());
    }
    let unexpected = input.expected(expected);
    let message = if input.eat(",") {
        "a statement ends with `;`, not `,`"
    } else {
        "missing `;` after this"
    };
    if !is_over(input) {
        return Err(unexpected);
    }
    errors.at(Range::from(input.last), message);
    Ok(())
}
