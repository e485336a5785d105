//! Words for a topology's edges and guarantees, as `--explain`, `--graph` and the dashboard show them.

use crate::{
    Semantics,
    engine::{
        job::Job,
        plan::{EdgeSpec, Plan, Role},
    },
};

pub(crate) fn marks(edge: &EdgeSpec) -> impl Iterator<Item = &'static str> {
    let marks = [
        (edge.unanchored, "unanchored"),
        (edge.dead_letters, "dead letters"),
        (edge.feedback, "feedback"),
    ];
    marks.into_iter().filter_map(|(is_set, mark)| is_set.then_some(mark))
}

/// All that sets an edge apart from a plain `a -> b`.
pub(crate) fn label(edge: &EdgeSpec) -> Option<String> {
    let input = edge.input.map(|input| format!("as {input}"));
    let grouping = Some(edge.grouping).filter(|grouping| *grouping != "none");
    let parts = edge.stream.into_iter().chain(input.as_deref()).chain(grouping);
    let parts: Vec<&str> = parts.chain(marks(edge).map(|mark| -> &str { mark })).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// What holds at a state, a sink or a last bolt, and why.
pub(crate) fn guarantee(job: &Job, index: usize) -> Option<String> {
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
