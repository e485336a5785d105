//! What a replay can bring to each state and sink. Only rustc knows their kinds and can judge it.

use syn::Ident;

use super::{Graph, NodeId};
use crate::syntax::{Grouping, Kind};

/// Why a state cannot be `Transactional`, which needs the same inputs per key on every replay.
pub struct Hazard {
    pub cause: Cause,
    /// The node at fault, with the span of its declaration.
    pub culprit: Ident,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The culprit is the state itself, which has a window.
    Window,
    /// The culprit is the state itself, which has an outgoing edge or a discard.
    Emits,
    /// The culprit is upstream, and ticks.
    Tick,
    /// The culprit is upstream, and sends toward the state by `partial_key`.
    PartialKey,
    /// The culprit is upstream, and another state.
    State,
}

pub fn derive(graph: &mut Graph) {
    for id in 0..graph.nodes.len() {
        if !graph.nodes[id].commits() {
            continue;
        }
        let mut upstream = graph.upstream(id, |_| true);
        if graph.nodes[id].kind == Kind::State {
            graph.nodes[id].not_transactional = hazard(graph, id, &upstream)
                .map(|(cause, node)| Hazard { cause, culprit: graph.nodes[node].name.clone() });
        }
        upstream.retain(|&node| graph.nodes[node].kind == Kind::Spout);
        upstream.sort_unstable();
        graph.nodes[id].spouts = upstream;
    }
}

/// The hazard nearest to `state`.
fn hazard(graph: &Graph, state: NodeId, upstream: &[NodeId]) -> Option<(Cause, NodeId)> {
    if graph.nodes[state].options.window.is_some() {
        return Some((Cause::Window, state));
    }
    if graph.routes(state).next().is_some() {
        return Some((Cause::Emits, state));
    }
    upstream.iter().find_map(|&id| {
        let node = &graph.nodes[id];
        if node.options.tick.is_some() {
            Some((Cause::Tick, id))
        } else if node.kind == Kind::State && id != state {
            Some((Cause::State, id))
        } else {
            let split = graph.inputs(id).find(|e| matches!(e.grouping, Grouping::PartialKey(_)));
            split.map(|edge| (Cause::PartialKey, edge.from))
        }
    })
}
