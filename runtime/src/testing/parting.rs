//! Where two runs part: the first node on the way to a difference at which they are seen to differ.

use std::collections::BTreeMap;

use stormglass_core::internal::protocol::{Plan, Trace};

pub(super) const SUSPECTS: &str = "look for a bolt or spout that keeps something in its fields, or that does not give the same output for the same input";

/// All nodes, each after those upstream of it.
pub(super) fn from_upstream(plan: &Plan) -> Vec<usize> {
    let mut nodes = Vec::from_iter(0..plan.nodes.len());
    nodes.sort_by_cached_key(|&node| plan.upstream(node, |edge| !edge.feedback).len());
    nodes
}

/// The nodes that lead to `node` with no state between.
fn feeders(plan: &Plan, node: usize) -> Vec<usize> {
    plan.upstream(node, |edge| edge.to == node || plan.nodes[edge.to].state().is_none())
}

/// The runs, of which the second had no faults, differ at the node `last`.
pub(super) fn explain(plan: &Plan, last: usize, runs: [&BTreeMap<usize, Trace>; 2]) -> String {
    let (upstream, name) =
        (plan.upstream(last, |_| true), |node: usize| plan.nodes[node].spec.name);
    for node in from_upstream(plan)
        .into_iter()
        .filter(|&it| (it == last || upstream.contains(&it)) && plan.emits_in_turn(it))
    {
        let [found, clean] = runs.map(|traces| traces.get(&node).map_or(&[][..], Vec::as_slice));
        if let Some((in_clean, (time, what))) = first_difference(found, clean) {
            let run = if in_clean { "without faults" } else { "with this seed" };
            let cause = match what.starts_with("holds") {
                true => {
                    "It had the same tuples, so its logic depends on more than them and its slot"
                        .into()
                }
                false => blame_feeders(plan, node),
            };
            return format!(
                "The runs part at `{}`: at {time} it {what} only {run}. {cause}",
                name(node)
            );
        }
    }
    format!("The runs part at `{}`. {}", name(last), blame_feeders(plan, last))
}

/// The earliest entry that only one has, and whether that is `clean`. An input goes before its effects.
fn first_difference<'a, T: Ord>(
    found: &'a [(T, String)],
    clean: &'a [(T, String)],
) -> Option<(bool, &'a (T, String))> {
    let count = |all: &[(T, String)], entry| {
        all.partition_point(|it| it <= entry) - all.partition_point(|it| it < entry)
    };
    let entries = found.iter().chain(clean).filter(|it| count(found, *it) != count(clean, *it));
    let first = entries.min_by_key(|(time, what)| (time, !what.starts_with("takes")))?;
    Some((count(clean, first) > count(found, first), first))
}

fn blame_feeders(plan: &Plan, node: usize) -> String {
    let upstream = [vec![node], plan.upstream(node, |_| true)].concat();
    for &it in &upstream {
        let (state, has_event_time) = (&plan.nodes[it], plan.has_event_time(it));
        if state.has_timers()
            && !state.is_ordered()
            && (!has_event_time || state.state().is_some_and(|it| it.needs_order))
        {
            let why = if has_event_time {
                "it is `#[unordered]`"
            } else {
                "no `#[event_time]` reaches it"
            };
            return format!("`{}` sees its tuples as they arrive, since {why}", state.spec.name);
        }
    }
    let names = Vec::from_iter(
        feeders(plan, node).iter().map(|&it| format!("`{}`", plan.nodes[it].spec.name)),
    );
    format!("Its input comes from {}; {SUSPECTS}", names.join(", "))
}
