//! Decides which edges are stamped with event time, and follows it downstream.

use std::collections::HashSet;

use syn::Member;

use super::{CLOSED, EdgeId, Graph, NodeId};
use crate::syntax::{EventTime, Kind, plain};

pub fn derive(graph: &mut Graph) {
    let reaches_window =
        graph.reaching(|node| node.options.window.is_some() && node.options.clock.is_none());
    let reaches_state =
        graph.reaching(|node| node.kind == Kind::State && node.options.clock.is_none());
    let mut timed: Vec<EdgeId> = Vec::new();
    for node in 0..graph.nodes.len() {
        let Some(event_time) = &graph.nodes[node].options.event_time else { continue };
        let named = named_stream(graph, node, event_time);
        if let Some(stream) = named {
            let routes = graph.routes(node).filter(|route| route.is_stream(&stream));
            timed.extend(routes.filter_map(|route| route.edge));
            if let Some(event_time) = &mut graph.nodes[node].options.event_time {
                event_time.path.members.remove(0);
            }
        } else if graph.routes(node).all(|route| route.stream.is_none()) {
            timed.extend(graph.routes(node).filter_map(|route| route.edge));
        } else {
            // Where only sinks use it, nothing else tells the timed stream from one of bad rows.
            let good = graph
                .routes(node)
                .filter(|route| route.is_stream("Good"))
                .filter_map(|route| route.edge)
                .collect();
            let choices = [
                streams_toward(graph, node, &reaches_window),
                streams_toward(graph, node, &reaches_state),
                good,
            ];
            timed.extend(choices.into_iter().find(|edges| !edges.is_empty()).unwrap_or_default());
        }
    }
    timed.iter().for_each(|&id| graph.edges[id].stamped = true);

    while let Some(id) = timed.pop() {
        let node = graph.edges[id].to;
        if graph.nodes[node].options.clock.is_some() {
            continue;
        }
        graph.edges[id].carries_event_time = true;
        if !std::mem::replace(&mut graph.nodes[node].has_event_time, true) {
            let windowed = graph.nodes[node].options.window.is_some();
            let onward = graph.routes(node).filter(|route| !windowed || route.is_stream(CLOSED));
            timed.extend(onward.filter_map(|route| route.edge));
        }
    }
}

/// The stream of `node` that the path starts with, if any.
fn named_stream(graph: &Graph, node: NodeId, event_time: &EventTime) -> Option<String> {
    let Member::Named(first) = event_time.path.members.first()? else { return None };
    Some(plain(first)).filter(|name| graph.routes(node).any(|route| route.is_stream(name)))
}

/// All edges of those streams of `node` that have an edge to one of the `wanted` nodes.
fn streams_toward(graph: &Graph, node: NodeId, wanted: &[bool]) -> Vec<EdgeId> {
    let edges = || graph.routes(node).filter_map(|r| Some((r.edge?, r.stream.map(plain))));
    let streams: HashSet<_> =
        edges().filter(|(id, _)| wanted[graph.edges[*id].to]).map(|(_, stream)| stream).collect();
    edges().filter(|(_, stream)| streams.contains(stream)).map(|(id, _)| id).collect()
}
