//! Matches the names in edges with the declared nodes, and admits only edges that can exist.

use std::collections::{HashMap, HashSet};

use syn::Ident;

use super::{CLOSED, Discard, Doubts, Edge, Graph, Node, NodeId};
use crate::{
    errors::{Errors, Range, error},
    suggest,
    syntax::{self, Gaps, Grouping, Kind, Port, Semantics, plain},
};

const MAX_NODES: usize = 1024;

struct Resolver<'a> {
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    ids: HashMap<String, NodeId>,
    /// Names that were reported as unknown or ambiguous. Their edges are dropped in silence.
    reported: HashSet<String>,
    gaps: Gaps,
    doubts: Doubts,
    errors: &'a mut Errors,
}

pub fn resolve(topology: syntax::Topology, errors: &mut Errors) -> (Graph, Doubts) {
    let syntax::Topology { header, semantics, mut body, .. } = topology;
    if let Some(extra) = body.nodes.get(MAX_NODES) {
        let message = format!("a topology has at most {MAX_NODES} nodes; split `{}`", header.name);
        errors.at(&extra.name, message);
        body.nodes.clear();
        body.gaps.unnamed = true;
    }
    let mut resolver = Resolver {
        nodes: Vec::new(),
        edges: Vec::new(),
        ids: HashMap::new(),
        reported: HashSet::new(),
        doubts: Doubts { nodes: Vec::new(), any: !body.gaps.is_empty() },
        gaps: body.gaps,
        errors,
    };
    body.nodes.into_iter().for_each(|node| resolver.declare(node));
    let mut seen = HashSet::new();
    body.edges.into_iter().for_each(|edge| resolver.connect(edge, &mut seen));

    let semantics = semantics.unwrap_or_else(Semantics::most_lenient);
    let Resolver { nodes, edges, doubts, .. } = resolver;
    (Graph { header, semantics, nodes, edges, order: Vec::new() }, doubts)
}

/// What makes two edges the same: both ports, and whether they carry dead letters.
type Identity = ([(Option<NodeId>, Option<String>); 2], bool);

impl Resolver<'_> {
    fn declare(&mut self, node: syntax::Node) {
        let syntax::Node { kind, name, ty, init, inline, options } = node;
        if let Some(&first) = self.ids.get(&plain(&name)) {
            let kind = self.nodes[first].kind;
            let fix = "edges could mean either, so rename one";
            self.errors.at(&name, format!("there is already a {kind} called `{name}`; {fix}"));
            self.reported.insert(plain(&name));
            self.doubt([first]);
            return;
        }
        self.ids.insert(plain(&name), self.nodes.len());
        self.doubts.nodes.push(self.gaps.may_concern(&name));
        self.nodes.push(Node {
            kind,
            name,
            mentions: Vec::new(),
            ty,
            init,
            inline,
            options,
            inputs: Vec::new(),
            outputs: Vec::new(),
            discards: Vec::new(),
            has_event_time: false,
            spouts: Vec::new(),
            not_transactional: None,
        });
    }

    fn doubt(&mut self, nodes: impl IntoIterator<Item = NodeId>) {
        self.doubts.any = true;
        nodes.into_iter().for_each(|node| self.doubts.nodes[node] = true);
    }

    fn find(&mut self, name: &Ident) -> Option<NodeId> {
        let text = plain(name);
        if self.reported.contains(&text) {
            return None;
        }
        let found = self.ids.get(&text).copied();
        if let Some(id) = found {
            self.nodes[id].mentions.push(name.clone());
        } else if !self.gaps.may_concern(name) {
            let names: Vec<_> = self.nodes.iter().map(|node| plain(&node.name)).collect();
            let near = suggest::nearest(&text, names.iter().map(String::as_str));
            let fix = match near.map(|near| self.ids[near]) {
                Some(near) => format!("did you mean `{}`?", self.nodes[near].name),
                None => format!("declare it, as in `bolt {name}: Type;`"),
            };
            self.errors.at(name, format!("there is no node `{name}`; {fix}"));
            // Any node about as near may be the one that was meant, and without one, any at all.
            let meant = |id: &NodeId| {
                near.is_none() || suggest::nearest(&text, [names[*id].as_str()]).is_some()
            };
            self.doubt((0..names.len()).filter(meant));
            self.reported.insert(text);
        }
        found
    }

    fn connect(&mut self, edge: syntax::Edge, seen: &mut HashSet<Identity>) {
        let from = self.find(&edge.from.node);
        let target = edge.to.as_ref().map(|port| self.find(&port.node));
        let to = target.flatten();
        let Some(from) = from.filter(|_| target != Some(None)) else {
            return self.doubt(from.into_iter().chain(to));
        };
        if let Err(error) = self.possible(&edge, from, to) {
            self.errors.push(error);
            return self.doubt(to.into_iter().chain([from]));
        }

        let (label, from_span) = (edge.label(), edge.from.node.span());
        let windowed = self.nodes[from].options.window.is_some();
        let stream = edge.from.variant.or_else(|| windowed.then(|| Ident::new(CLOSED, from_span)));
        let input = edge.to.as_ref().and_then(|port| port.variant.as_ref());
        let ports = [(Some(from), stream.as_ref().map(plain)), (to, input.map(plain))];
        let syntax::Edge { range, unanchored, dead_letters, feedback, allowed, .. } = edge;
        if !seen.insert((ports, dead_letters.is_some())) {
            let effect = if to.is_some() { ", so each tuple would arrive twice" } else { "" };
            return self.errors.at(range, format!("`{label}` is given twice{effect}; keep one"));
        }
        let (Some(to), Some(Port { variant: input, .. })) = (to, edge.to) else {
            return self.nodes[from].discards.push(Discard { stream, dead_letters, range });
        };
        let (grouping, grouping_name) = edge.grouping.unzip();
        self.edges.push(Edge {
            from,
            to,
            range,
            label,
            stream,
            input,
            grouping: grouping.unwrap_or(Grouping::Plain("none")),
            grouping_name,
            unanchored,
            dead_letters,
            feedback,
            allowed,
            stamped: false,
            carries_event_time: false,
        });
    }

    /// Refuses an edge that the kinds of its ends rule out.
    fn possible(&self, edge: &syntax::Edge, from: NodeId, to: Option<NodeId>) -> syn::Result<()> {
        let (sender, kind) = (&edge.from.node, self.nodes[from].kind);
        let into_spout = to.is_some_and(|to| self.nodes[to].kind == Kind::Spout);
        if let Some(Port { node, .. }) = edge.to.as_ref().filter(|_| into_spout) {
            let fix = "turn the edge round, or send it to a bolt";
            Err(error(node, format!("`{node}` is a spout, which takes no input; {fix}")))
        } else if kind == Kind::Sink {
            let fix = "start the edge at the node that feeds it";
            Err(error(sender, format!("`{sender}` is a sink, which emits nothing; {fix}")))
        } else if let Some(span) = edge.dead_letters.filter(|_| kind != Kind::Spout) {
            let message = format!(
                "`{sender}` is a {kind}, but only a spout retries tuples and has dead letters; \
                 start the edge at the spout"
            );
            Err(error(Range::from(span), message))
        } else {
            Ok(())
        }
    }
}
