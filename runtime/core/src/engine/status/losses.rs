//! A run's losses, from its nodes' figures.

use std::collections::BTreeSet;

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
            let mends = plan
                .inputs(index)
                .all(|edge| edge.dead_letters || matches!(edge.stream, Some("Bad" | "Late")));
            let of = match counters.executed {
                0 => counters.emitted,
                // What it cannot mend is a share of the input, not of the few that it was sent.
                _ if mends => plan
                    .upstream(index, |_| true)
                    .into_iter()
                    .filter(|&it| nodes[it].is_spout)
                    .map(|it| nodes[it].total.counters.emitted)
                    .sum(),
                executed if executed >= counters.bad => executed,
                _ => counters.emitted,
            };
            note(counters.bad, of, LossKind::Bad { commonest });
        }
        if counters.stray > 0 {
            note(counters.stray, counters.emitted, LossKind::Stray);
        }
        if counters.late > 0 {
            // A state takes its tuples combined, so its senders' counts stand in.
            let senders = BTreeSet::from_iter(plan.inputs(index).map(|edge| edge.from));
            let sent = senders
                .into_iter()
                .map(|sender| nodes[sender].total.counters)
                .map(|it| it.emitted.saturating_sub(it.bad + it.late));
            let lags = plan.upstream(index, |edge| edge.carries_event_time).into_iter().filter_map(
                |origin| {
                    let (declared, needed) = (
                        plan.nodes[origin].spec.event_time?.lag,
                        lag_for(nodes[origin].total.disorder),
                    );
                    (needed > declared.unwrap_or_default()).then_some((nodes[origin].name, needed))
                },
            );
            note(counters.late, sent.sum(), LossKind::Late { lag: lags.max_by_key(|it| it.1) });
        }
    }
    losses
}
