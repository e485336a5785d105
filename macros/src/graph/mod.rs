//! Resolves names to indexes, orders the nodes, and derives what follows from the wiring.
//!
//! An edge that cannot exist is reported and left out, so every index is valid and the edges
//! without `#[feedback]` form no cycle. [`Doubts`] tells the checks what may be missing.

mod event_time;
mod order;
mod reach;
mod replay;
mod resolve;

use proc_macro2::Span;
pub use replay::{Cause, Hazard};
use syn::{Expr, Ident, Type};

use crate::{
    errors::{Errors, Range},
    syntax::{self, Grouping, Header, Inline, Kind, Lint, NodeOptions, Semantics},
};

/// An index into [`Graph::nodes`].
pub type NodeId = usize;
/// An index into [`Graph::edges`].
pub type EdgeId = usize;

/// The stream of a windowed state that carries its finished windows.
pub const CLOSED: &str = "Closed";
/// The stream of a windowed state that carries tuples behind the watermark.
pub const LATE: &str = "Late";

/// The stream of a windowed state that carries windows before they close.
pub const EARLY: &str = "Early";
/// The stream of an aggregate without windows that carries its keys' new values.
pub const CHANGED: &str = "Changed";

pub struct Graph {
    pub header: Header,
    pub semantics: Semantics,
    /// As declared.
    pub nodes: Vec<Node>,
    /// As written, without those to `_`.
    pub edges: Vec<Edge>,
    /// Every node, each after those that feed it other than by feedback.
    pub order: Vec<NodeId>,
}

pub struct Node {
    pub kind: Kind,
    pub name: Ident,
    /// The name, wherever an edge has it.
    pub mentions: Vec<Ident>,
    pub ty: Type,
    /// Builds one task. `None` means `Default::default()`.
    pub init: Option<Expr>,
    pub inline: Option<Inline>,
    pub options: NodeOptions,
    pub inputs: Vec<EdgeId>,
    /// Includes dead-letter edges.
    pub outputs: Vec<EdgeId>,
    /// Its `-> _` statements.
    pub discards: Vec<Discard>,
    /// Whether any of its inputs carries event time.
    pub has_event_time: bool,
    /// For a state or sink, the spouts that reach it.
    pub spouts: Vec<NodeId>,
    /// For a state, why it may not be `Transactional` under exactly once.
    pub not_transactional: Option<Hazard>,
}

pub struct Edge {
    pub from: NodeId,
    pub to: NodeId,
    /// Both ends and the arrow.
    pub range: Range,
    /// The ends as written: `parse.Bad -> log`.
    pub label: String,
    /// Always given for a windowed state, however the user spelt `Closed`.
    pub stream: Option<Ident>,
    pub input: Option<Ident>,
    pub grouping: Grouping,
    /// The word after `by`, if there is one.
    pub grouping_name: Option<Ident>,
    pub unanchored: Option<Span>,
    pub dead_letters: Option<Span>,
    pub feedback: Option<Span>,
    pub allowed: Vec<Lint>,
    /// Whether the sender's `#[event_time]` reads the time of this edge's tuples.
    pub stamped: bool,
    /// Whether its tuples have an event time, stamped here or upstream.
    pub carries_event_time: bool,
}

pub struct Discard {
    /// As [`Edge::stream`].
    pub stream: Option<Ident>,
    pub dead_letters: Option<Span>,
    pub range: Range,
}

/// An edge or a discard, seen from the node that emits.
#[derive(Clone, Copy)]
pub struct Route<'a> {
    pub stream: Option<&'a Ident>,
    /// `None` for a discard.
    pub edge: Option<EdgeId>,
    pub range: Range,
}

/// Where the graph may differ from what the user meant, because of an error already reported.
pub struct Doubts {
    /// Per node: whether one of its edges or attributes may be missing.
    pub nodes: Vec<bool>,
    /// Whether any node, edge or attribute may be missing.
    pub any: bool,
}

impl Graph {
    /// Where the output of `node` goes, dead letters aside.
    pub fn routes(&self, node: NodeId) -> impl Iterator<Item = Route<'_>> {
        let node = &self.nodes[node];
        let edges = node.outputs.iter().map(|&id| (id, &self.edges[id]));
        let edges = edges.filter(|(_, edge)| edge.dead_letters.is_none()).map(|(id, edge)| Route {
            stream: edge.stream.as_ref(),
            edge: Some(id),
            range: edge.range,
        });
        let discards = node.discards.iter().filter(|discard| discard.dead_letters.is_none());
        edges.chain(discards.map(|d| Route {
            stream: d.stream.as_ref(),
            edge: None,
            range: d.range,
        }))
    }

    /// Whether the edge changes the value that all keys of a state see.
    pub fn shares(&self, edge: &Edge) -> bool {
        matches!(edge.grouping, Grouping::All) && self.nodes[edge.to].kind == Kind::State
    }

    /// Whether the edge has no event time, but brings the tuples of `#[first]` spouts alone to a state
    /// that has. They then come before all others.
    pub fn comes_first(&self, edge: &Edge) -> bool {
        let passes = |node: &Node| node.kind == Kind::Bolt || node.options.first.is_some();
        self.nodes[edge.to].kind == Kind::State
            && self.nodes[edge.to].has_event_time
            && !edge.carries_event_time
            && self.upstream(edge.from, |_| true).into_iter().all(|it| passes(&self.nodes[it]))
    }

    /// The edges into `node`.
    pub fn inputs(&self, node: NodeId) -> impl Iterator<Item = &Edge> {
        self.nodes[node].inputs.iter().map(|&id| &self.edges[id])
    }
}

impl Node {
    /// Whether it takes part in the commit: a state or a sink.
    pub fn commits(&self) -> bool {
        matches!(self.kind, Kind::State | Kind::Sink)
    }

    /// Whether its own tuples wait for their turn, if its logic depends on their order. A window keeps panes.
    pub fn may_keep_tuples(&self) -> bool {
        let NodeOptions { window, unordered, .. } = &self.options;
        self.kind == Kind::State && self.has_event_time && window.is_none() && unordered.is_none()
    }

    pub fn is_async(&self) -> bool {
        self.options.concurrency.is_some()
    }
}

impl Edge {
    pub fn grouping_word(&self) -> String {
        self.grouping_name.as_ref().map_or("none".into(), syntax::plain)
    }

    /// The grouping's name, or the edge if it has none.
    pub fn grouping_place(&self) -> Range {
        self.grouping_name.as_ref().map_or(self.range, |name| name.span().into())
    }
}

impl Route<'_> {
    pub fn is_stream(&self, name: &str) -> bool {
        self.stream.is_some_and(|stream| syntax::plain(stream) == name)
    }
}

pub fn build(topology: syntax::Topology, errors: &mut Errors) -> (Graph, Doubts) {
    let (mut graph, mut doubts) = resolve::resolve(topology, errors);
    order::break_cycles(&mut graph, &mut doubts, errors);
    for (id, edge) in graph.edges.iter().enumerate() {
        graph.nodes[edge.from].outputs.push(id);
        graph.nodes[edge.to].inputs.push(id);
    }
    graph.order = order::topological(&graph);
    event_time::derive(&mut graph);
    replay::derive(&mut graph);
    (graph, doubts)
}
