//! What is legal but probably wrong. Each warning names the `#[allow]` that silences it.

use proc_macro2::Span;

use crate::{
    graph::{Graph, NodeId},
    syntax::{Grouping, Guarantee, Kind, Lint, Value},
};

pub struct Warning {
    pub lint: Lint,
    pub span: Span,
    pub message: String,
}

/// Where, and what to say.
type Finding = Option<(Span, String)>;

/// Looks over a graph that has no errors.
pub fn warnings(graph: &Graph) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let mut warn = |lint: Lint, allowed: &[Lint], warning: Finding| {
        if let Some((span, message)) = warning.filter(|_| !allowed.contains(&lint)) {
            let (name, subject) = (lint.name(), lint.subject());
            let message = format!("{message}, or put `#[allow({name})]` on the {subject}");
            warnings.push(Warning { lint, span, message });
        }
    };
    for (id, node) in graph.nodes.iter().enumerate() {
        let allowed = &node.options.allowed;
        let unused = unused_spout(graph, id);
        if unused.is_none() {
            warn(Lint::UnusedEventTime, allowed, unused_event_time(graph, id));
        }
        warn(Lint::UnusedSpout, allowed, unused);
        warn(Lint::IdleTasks, allowed, idle_tasks(graph, id));
    }
    if graph.semantics.declared == [Guarantee::AtMostOnce] {
        let message = "`#[unanchored]` changes nothing under `at_most_once`, which tracks no \
                       tuple; remove it";
        for edge in &graph.edges {
            let warning = edge.unanchored.map(|span| (span, message.into()));
            warn(Lint::NeedlessUnanchored, &edge.allowed, warning);
        }
    }
    warnings
}

fn unused_spout(graph: &Graph, id: NodeId) -> Finding {
    let name = &graph.nodes[id].name;
    (graph.nodes[id].kind == Kind::Spout && graph.routes(id).next().is_none()).then(|| {
        let message = format!("no edge takes the tuples of `{name}`, so each is acked unread");
        (name.span(), format!("{message}; add an edge `{name} -> ..;`"))
    })
}

fn idle_tasks(graph: &Graph, id: NodeId) -> Finding {
    let node = &graph.nodes[id];
    let Some(Value::Literal(tasks @ 2.., span)) = node.options.parallelism else { return None };
    let global = graph.inputs(id).all(|edge| matches!(edge.grouping, Grouping::Global));
    (global && !node.inputs.is_empty()).then(|| {
        let name = &node.name;
        let message = format!("`global` sends every tuple to one of the {tasks} tasks of `{name}`");
        (span, format!("{message}, and the rest stay idle; remove `#[parallelism]`"))
    })
}

fn unused_event_time(graph: &Graph, id: NodeId) -> Finding {
    let span = graph.nodes[id].options.event_time.as_ref()?.span;
    let reached = graph.downstream(id, |edge| edge.carries_event_time);
    (!reached.iter().any(|&node| graph.nodes[node].commits())).then(|| {
        let name = &graph.nodes[id].name;
        let message =
            format!("the event time of `{name}` reaches no state or sink, so nothing uses it");
        (span, format!("{message}; remove `#[event_time]`"))
    })
}
