//! Which nodes lie upstream or downstream. Each walk is linear in the size of the graph.

use super::{Edge, EdgeId, Graph, Node, NodeId};

impl Graph {
    /// `start` and all that it reaches along the edges that `follow` accepts, nearest first.
    pub fn downstream(&self, start: NodeId, follow: impl Fn(&Edge) -> bool) -> Vec<NodeId> {
        self.walk(vec![start], |node| &node.outputs, |edge| follow(edge).then_some(edge.to))
    }

    /// `start` and all that reach it along the edges that `follow` accepts, nearest first.
    pub fn upstream(&self, start: NodeId, follow: impl Fn(&Edge) -> bool) -> Vec<NodeId> {
        self.walk(vec![start], |node| &node.inputs, |edge| follow(edge).then_some(edge.from))
    }

    /// Per node: whether it is, or reaches, a node that `goal` accepts.
    pub fn reaching(&self, goal: impl Fn(&Node) -> bool) -> Vec<bool> {
        let goals = (0..self.nodes.len()).filter(|&node| goal(&self.nodes[node])).collect();
        let mut reaches = vec![false; self.nodes.len()];
        for node in self.walk(goals, |node| &node.inputs, |edge| Some(edge.from)) {
            reaches[node] = true;
        }
        reaches
    }

    fn walk(
        &self,
        mut found: Vec<NodeId>,
        edges: impl Fn(&Node) -> &[EdgeId],
        cross: impl Fn(&Edge) -> Option<NodeId>,
    ) -> Vec<NodeId> {
        let mut seen = vec![false; self.nodes.len()];
        found.iter().for_each(|&node| seen[node] = true);
        let mut next = 0;
        while let Some(&node) = found.get(next) {
            next += 1;
            for &id in edges(&self.nodes[node]) {
                if let Some(other) = cross(&self.edges[id])
                    && !seen[other]
                {
                    seen[other] = true;
                    found.push(other);
                }
            }
        }
        found
    }
}
