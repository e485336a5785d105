//! A run's losses, from its nodes' figures.

use std::{collections::BTreeSet, time::Duration};

use crate::api::{Loss, LossKind, NodeMetrics};
use crate::engine::protocol::Plan;
use crate::time::lag_for;

pub fn of(plan: &Plan, nodes: &[NodeMetrics]) -> Vec<Loss> {
    let mut losses = Vec::new();
    for (index, NodeMetrics { name, total, .. }) in nodes.iter().enumerate() {
        let counters = total.counters;
        let mut note = |count: u64, of: u64, kind| {
            losses.push(Loss { node: name, kind, count, of: of.max(count) })
        };
        if counters.bad > 0 {
            let commonest =
                total.bad_inputs.commonest().map(|(count, example)| (count, example.clone()));
            note(counters.bad, read_by(plan, nodes, index), LossKind::Bad { commonest });
        }
        if counters.stray > 0 {
            note(counters.stray, counters.emitted, LossKind::Stray);
        }
        if counters.late > 0 {
            note(
                counters.late,
                sent_to(plan, nodes, index),
                LossKind::Late { lag: needed_lag(plan, nodes, index) },
            );
        }
    }
    losses
}

/// What a node's bad input is a share of.
fn read_by(plan: &Plan, nodes: &[NodeMetrics], node: usize) -> u64 {
    let counters = nodes[node].total.counters;
    let mends = plan
        .inputs(node)
        .all(|edge| edge.dead_letters || matches!(edge.stream, Some("Bad" | "Late")));
    match counters.executed {
        0 => counters.emitted,
        // What it cannot mend is a share of the input, not of the few that it was sent.
        _ if mends => {
            let upstream = plan.upstream(node, |_| true).into_iter().map(|it| &nodes[it]);
            upstream.filter(|it| it.is_spout).map(|it| it.total.counters.emitted).sum()
        }
        executed if executed >= counters.bad => executed,
        _ => counters.emitted,
    }
}

/// A state takes its tuples combined, so its senders' counts stand in.
fn sent_to(plan: &Plan, nodes: &[NodeMetrics], state: usize) -> u64 {
    let senders = BTreeSet::from_iter(plan.inputs(state).map(|edge| edge.from));
    let counters = senders.into_iter().map(|sender| nodes[sender].total.counters);
    counters.map(|it| it.emitted.saturating_sub(it.bad + it.late)).sum()
}

/// The node upstream whose `lag` is too short and must be longest, with that length.
fn needed_lag(
    plan: &Plan,
    nodes: &[NodeMetrics],
    state: usize,
) -> Option<(&'static str, Duration)> {
    let too_short = |origin: usize| {
        let declared = plan.nodes[origin].spec.event_time?.lag.unwrap_or_default();
        let needed = lag_for(nodes[origin].total.disorder);
        (needed > declared).then_some((nodes[origin].name, needed))
    };
    let origins = plan.upstream(state, |edge| edge.carries_event_time);
    origins.into_iter().filter_map(too_short).max_by_key(|it| it.1)
}
