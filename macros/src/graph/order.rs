//! Refuses cycles without `#[feedback]`, and orders the nodes along the other edges.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
};

use super::{Doubts, Edge, EdgeId, Graph, NodeId};
use crate::{errors::Errors, syntax::Guarantee};

/// Reports and removes the edges that close a cycle.
///
/// Nodes are mostly declared in the order of the flow, so the blame goes to an edge that points
/// back in that order. Cycles that share an edge may be one mistake, and give one error.
pub fn break_cycles(graph: &mut Graph, doubts: &mut Doubts, errors: &mut Errors) {
    let edges = &graph.edges;
    let (forward, backward): (Vec<_>, Vec<_>) = (0..edges.len())
        .filter(|&id| edges[id].feedback.is_none())
        .partition(|&id| edges[id].from < edges[id].to);
    let mut outputs = vec![Vec::new(); graph.nodes.len()];
    forward.into_iter().for_each(|id| outputs[edges[id].from].push(id));

    let mut keep = vec![true; edges.len()];
    let mut reported = vec![false; edges.len()];
    for id in backward {
        let edge = &edges[id];
        let Some(path) = shortest_path(edges, &outputs, edge.to, edge.from) else {
            outputs[edge.from].push(id);
            continue;
        };
        if !path.iter().any(|&step| reported[step]) {
            errors.at(edge.range, message(graph, edge, &path));
        }
        path.iter().for_each(|&step| reported[step] = true);
        keep[id] = false;
        doubts.any = true;
        doubts.nodes[edge.from] = true;
        doubts.nodes[edge.to] = true;
    }
    let mut keep = keep.into_iter();
    graph.edges.retain(|_| keep.next() == Some(true));
}

fn message(graph: &Graph, edge: &Edge, path: &[EdgeId]) -> String {
    let stops = path.iter().map(|&step| graph.edges[step].from).chain([edge.from, edge.to]);
    let names: Vec<_> = stops.map(|node| graph.nodes[node].name.to_string()).collect();
    let fix = if graph.semantics.has(Guarantee::ExactlyOnce) {
        "remove an edge, since `exactly_once` allows no cycle"
    } else {
        "remove an edge, or mark the one that leads back with `#[feedback]`"
    };
    format!("the cycle `{}` would deadlock once its queues are full; {fix}", names.join(" -> "))
}

fn shortest_path(
    edges: &[Edge],
    outputs: &[Vec<EdgeId>],
    start: NodeId,
    goal: NodeId,
) -> Option<Vec<EdgeId>> {
    // `outputs` has no cycle, so nothing arrives at `start`.
    let mut arrival: Vec<Option<EdgeId>> = vec![None; outputs.len()];
    let mut queue = VecDeque::from([start]);
    while let Some(node) = queue.pop_front() {
        if node == goal {
            let steps = std::iter::successors(arrival[goal], |&step| arrival[edges[step].from]);
            let mut path: Vec<_> = steps.collect();
            path.reverse();
            return Some(path);
        }
        for &id in &outputs[node] {
            if arrival[edges[id].to].is_none() {
                arrival[edges[id].to] = Some(id);
                queue.push_back(edges[id].to);
            }
        }
    }
    None
}

/// Ignores feedback edges, and keeps the declared order where the edges leave a choice.
pub fn topological(graph: &Graph) -> Vec<NodeId> {
    let ids = 0..graph.nodes.len();
    let ordinary = |edge: &&Edge| edge.feedback.is_none();
    let mut waiting: Vec<_> =
        ids.clone().map(|node| graph.inputs(node).filter(ordinary).count()).collect();
    let mut ready: BinaryHeap<_> = ids.filter(|&node| waiting[node] == 0).map(Reverse).collect();
    let mut order = Vec::new();
    while let Some(Reverse(node)) = ready.pop() {
        order.push(node);
        for edge in graph.nodes[node].outputs.iter().map(|&id| &graph.edges[id]).filter(ordinary) {
            waiting[edge.to] -= 1;
            if waiting[edge.to] == 0 {
                ready.push(Reverse(edge.to));
            }
        }
    }
    order
}
