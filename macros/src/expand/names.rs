//! The names in generated code.

use crate::graph::{Graph, NodeId};
use crate::syntax::plain;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote_spanned};
use syn::Ident;

/// A variable. It is hygienic, so no variable of the user's can clash with it.
#[derive(Clone, Copy, Debug)]
pub enum Local {
    Plan,
    Args,
    Spec,
    Views,
    Building,
    Context,
    Outlets,
    Node,
    Tuple,
    Value,
    /// The result of a check.
    Verdict,
    /// The type that a stream carries.
    Payload,
    /// The type that a receiver wants, and what makes its input of that.
    Wanted,
    Convert,
    Key,
    Logic,
}

impl Local {
    pub fn named(self) -> Ident {
        hidden(&format!("{self:?}").to_lowercase())
    }
}

/// An item in the topology's anonymous scope.
#[derive(Clone, Copy, Debug)]
pub enum Item {
    /// The type of the arguments, as the user wrote it.
    Given,
    /// The constant that checks the type of a node or of the arguments.
    Sound,
    /// That type, once it has passed.
    Node,
    Args,
    /// The constant that checks that all nodes can run together.
    Runnable,
    /// The constant that checks a spout's kind.
    Replays,
    /// The function that adds a node to the plan.
    Add,
    Blueprint,
}

impl Item {
    pub fn named(self) -> Ident {
        hidden(&format!("{self:?}"))
    }

    pub fn of(self, node: usize) -> Ident {
        hidden(&format!("{self:?}{node}"))
    }
}

/// A node's type as the user wrote it. The struct of states needs it too, so it stands in their module.
pub fn declared(graph: &Graph, node: NodeId) -> Ident {
    hidden(&format!("{}Node{node}", plain(&graph.header.name)))
}

fn hidden(name: &str) -> Ident {
    format_ident!("__{name}", span = Span::mixed_site())
}

/// The name of an item that rustc shows in an error: `words` in camel case. rustc leaves out an
/// item's path only if no other item has its name, so the words should name a node or an edge.
pub fn shown(words: &str, span: Span) -> Ident {
    let words = words.replace("r#", "").replace("->", "to");
    let parts = words.split([' ', '_', '.']).flat_map(|word| {
        let mut letters = word.chars();
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters)
    });
    Ident::new(&parts.collect::<String>(), span)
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
