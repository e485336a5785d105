//! A topology's shape and guarantees, in words.

use std::time::Duration;

use crate::api::Semantics;
use crate::engine::protocol::{EdgeSpec, Job, Plan, Role};

/// What does not change in a run. Nodes, tasks and edges are in the order of their metrics.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outline {
    /// The topology's name.
    pub topology: &'static str,
    /// Its guarantee.
    pub semantics: Semantics,
    /// The time between commits.
    pub interval: Duration,
    /// Which of the processes this is.
    pub process: usize,
    /// How many there are: 1 outside a cluster.
    pub processes: usize,
    /// As declared.
    pub nodes: Vec<NodeOutline>,
    /// As declared.
    pub edges: Vec<EdgeOutline>,
}

/// A node of an [`Outline`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeOutline {
    /// Its name.
    pub name: &'static str,
    /// `spout`, `bolt`, `state` or `sink`.
    pub kind: &'static str,
    /// The name of its type.
    pub type_name: String,
    /// At a state, a sink or a last bolt: what holds there, and why.
    pub guarantee: Option<String>,
    /// For a state, the shape of its key, such as `text` or `(u64, bool)`.
    pub key: Option<String>,
    /// For a spout, what its progress counts, such as `bytes`.
    pub unit: Option<&'static str>,
    /// Whether senders combine its tuples, so that its edges carry fewer than they emit.
    pub combines: bool,
    /// Its tasks, and then its cutter if it has one.
    pub tasks: Vec<TaskOutline>,
}

/// A task of a [`NodeOutline`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TaskOutline {
    /// Its index, or `cutter`.
    pub label: String,
    /// Where it runs.
    pub process: usize,
}

/// An edge of an [`Outline`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EdgeOutline {
    /// Its ends as written: `parse.Bad -> log`.
    pub ends: &'static str,
    /// The index of its sender.
    pub from: usize,
    /// The index of its receiver.
    pub to: usize,
    /// All that sets it apart from a plain `a -> b`.
    pub label: Option<String>,
    /// Those of `unanchored`, `dead letters` and `feedback` that it is marked with.
    pub marks: Vec<&'static str>,
}

impl Outline {
    pub(crate) fn of(job: &Job, process: usize) -> Self {
        let Job { plan, layout, interval, .. } = job;
        let nodes = plan.nodes.iter().enumerate().map(|(index, node)| NodeOutline {
            name: node.spec.name,
            kind: node.role.keyword(),
            type_name: node.types.node.clone(),
            guarantee: guarantee(job, index),
            key: node.state().map(|state| state.key.clone()),
            unit: node.spout().map(|spout| spout.unit),
            combines: node.state().is_some_and(|state| state.combines),
            tasks: (layout.stages[index].tasks.clone().chain(layout.cutter_of(index)))
                .map(|id| TaskOutline { label: layout.label(id), process: layout.host_of(id) })
                .collect(),
        });
        let (nodes, edges) = (nodes.collect(), plan.edges.iter().map(edge).collect());
        let (topology, semantics, processes) = (plan.name, plan.semantics, layout.processes);
        Self { topology, semantics, interval: *interval, process, processes, nodes, edges }
    }
}

fn edge(edge: &EdgeSpec) -> EdgeOutline {
    let marks = [
        (edge.unanchored, "unanchored"),
        (edge.dead_letters, "dead letters"),
        (edge.feedback, "feedback"),
    ];
    let marks = Vec::from_iter(marks.into_iter().filter_map(|(is_set, it)| is_set.then_some(it)));
    let input = edge.input.map(|input| format!("as {input}"));
    let grouping = Some(edge.grouping).filter(|grouping| *grouping != "none");
    let parts = edge.stream.into_iter().chain(input.as_deref()).chain(grouping);
    let parts = Vec::from_iter(parts.chain(marks.iter().copied()));
    let label = (!parts.is_empty()).then(|| parts.join(", "));
    EdgeOutline { ends: edge.label, from: edge.from, to: edge.to, label, marks }
}

/// What holds at a state, a sink or a last bolt, and why.
fn guarantee(job: &Job, index: usize) -> Option<String> {
    let is_end = match job.plan.nodes[index].role {
        Role::Spout(_) => false,
        Role::Bolt => job.plan.outputs(index).all(|edge| edge.feedback),
        Role::State(_) | Role::Sink(_) => true,
    };
    is_end.then(|| reason(job, index))
}

fn reason(job: &Job, node: usize) -> String {
    let plan = &job.plan;
    if plan.semantics == Semantics::AtMostOnce {
        return "at most once: the topology tracks no tuple".into();
    }
    let mut upstream = plan.upstream(node, |_| true);
    upstream.insert(0, node);
    let unanchored =
        upstream.iter().find_map(|&node| plan.inputs(node).find(|edge| edge.unanchored));
    match unanchored {
        Some(edge) if !job.anchored[node] => {
            format!("at most once: the edge {} is unanchored", edge.label)
        }
        Some(edge) => format!(
            "{}; but at most once by the unanchored edge {}",
            tracked(plan, node),
            edge.label
        ),
        None => tracked(plan, node),
    }
}

fn tracked(plan: &Plan, index: usize) -> String {
    let spouts =
        plan.upstream(index, |edge| !edge.unanchored).into_iter().map(|node| &plan.nodes[node]);
    let spouts =
        spouts.filter_map(|node| Some(format!("{} is {}", node.spec.name, node.spout()?.kind)));
    let spouts = spouts.collect::<Vec<_>>().join(", ");
    match (&plan.nodes[index].role, plan.semantics == Semantics::ExactlyOnce) {
        (Role::State(state), true) => {
            format!("exactly once: {spouts}, and the state is {:?}", state.kind)
        }
        (Role::Sink(_), true) => {
            format!("exactly once: {spouts}, and a batch is published after its commit")
        }
        (_, true) => "at least once: a bolt's own effects repeat when a batch is replayed".into(),
        (Role::State(_), false) => {
            "at least once: a tuple is replayed until its effect is stored".into()
        }
        (Role::Sink(_), false) => "at least once: a tuple is replayed until it is published".into(),
        (_, false) => "at least once: a tuple is replayed until its whole tree is acked".into(),
    }
}
