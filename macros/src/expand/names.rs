//! The names in generated code.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote_spanned};
use syn::Ident;

use crate::{
    errors::Range,
    graph::{Graph, NodeId},
    syntax::plain,
};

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
    /// Whether an edge carries late tuples, or reports of them.
    Lateness,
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
    /// The type parameter of each function that has checks.
    Site,
    /// The type of a node, if rustc accepts its parameters.
    Formed,
    /// What has that type as an associated one.
    Holder,
    /// The constant that checks that type.
    Sound,
    /// That type, once it has passed.
    Node,
    /// The type of the arguments, once it has passed.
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
    beside(graph, &format!("Node{node}"))
}

/// An item in the user's module, which may hold other topologies.
pub fn beside(graph: &Graph, name: &str) -> Ident {
    hidden(&format!("{}{name}", plain(&graph.header.name)))
}

pub fn hidden(name: &str) -> Ident {
    format_ident!("__{name}", span = Span::mixed_site())
}

/// The runtime's hidden module.
pub fn rt() -> TokenStream {
    quote_spanned!(Span::mixed_site()=> ::stormglass::__private)
}

/// The user's tokens, as a place that resolves as generated code does.
pub fn at(place: impl Into<Range>) -> Range {
    let Range(first, last) = place.into();
    Range(Span::mixed_site().located_at(first), Span::mixed_site().located_at(last))
}

/// Makes `tokens` reach over `place`, so that an error about them underlines it.
///
/// Each gets an empty span at one of its ends. With a span of the user's, an editor would offer
/// the definitions of all of them for the user's token.
pub fn over(place: Range, tokens: TokenStream) -> TokenStream {
    let (start, end) = (start(place), narrow(place.1, proc_macro::Span::end));
    let mut tokens: Vec<_> = tokens.into_iter().collect();
    tokens.iter_mut().for_each(|token| token.set_span(start));
    tokens.last_mut().into_iter().for_each(|token| token.set_span(end));
    tokens.into_iter().collect()
}

/// The empty span before `place`.
pub fn start(place: Range) -> Span {
    narrow(place.0, proc_macro::Span::start)
}

/// Only the compiler's own spans can be narrowed, and unit tests have none.
fn narrow(span: Span, side: fn(&proc_macro::Span) -> proc_macro::Span) -> Span {
    if proc_macro::is_available() { side(&span.unwrap()).into() } else { span }
}
