//! What a run with faults must have in common with one without, under each guarantee.

use std::collections::BTreeMap;

use stormglass_core::internal::protocol::Plan;

use super::collector::Output;
use crate::{Semantics, store::Memory};

/// What a run left, by node.
pub(super) struct Results {
    /// Each key's value, as JSON.
    states: BTreeMap<usize, BTreeMap<String, String>>,
    /// How often each tuple was published.
    sinks: BTreeMap<usize, BTreeMap<String, usize>>,
}

impl Results {
    pub fn of(plan: &Plan, store: &Memory, outputs: &[(usize, Box<dyn Output>)]) -> Self {
        let mut tables = store.dump();
        let states = plan.nodes.iter().enumerate().filter(|(_, node)| node.state().is_some());
        let states = states.map(|(index, node)| {
            let records = tables.remove(&node.table()).into_iter().flatten();
            (index, records.filter_map(|(key, record)| Some((key, record.value?.json))).collect())
        });
        let sinks = outputs.iter().map(|(index, output)| {
            let mut counts = BTreeMap::new();
            output.printed().into_iter().for_each(|tuple| *counts.entry(tuple).or_default() += 1);
            (*index, counts)
        });
        Self { states: states.collect(), sinks: sinks.collect() }
    }

    /// The first difference from `clean` that the guarantee does not allow.
    pub fn breach(&self, clean: &Self, plan: &Plan) -> Option<String> {
        let anchored = plan.anchored();
        let guarantee = |node: usize| {
            let upstream = plan.upstream(node, |_| true);
            let mut edges = upstream.iter().chain([&node]).flat_map(|&node| plan.inputs(node));
            // A state that saw a tuple twice, or not at all, may emit anything.
            let behind_state = upstream.iter().any(|&node| plan.nodes[node].state().is_some());
            let exact = plan.semantics == Semantics::ExactlyOnce;
            let judged = anchored[node] && !edges.any(|edge| edge.unanchored || edge.dead_letters);
            Some(plan.semantics).filter(|_| judged && (exact || !behind_state))
        };
        let states = clean.states.iter().find_map(|(&node, expected)| {
            let (found, guarantee) = (&self.states[&node], guarantee(node)?);
            let folds = !plan.nodes[node].has_timers();
            let key = expected.keys().chain(found.keys()).find(|&key| match guarantee {
                Semantics::ExactlyOnce => found.get(key) != expected.get(key),
                Semantics::AtLeastOnce => {
                    folds && found.contains_key(key) != expected.contains_key(key)
                }
                Semantics::AtMostOnce => folds && !expected.contains_key(key),
            })?;
            let [found, expected] =
                [found, expected].map(|values| values.get(key).map_or("no value", |json| json));
            let name = plan.nodes[node].spec.name;
            Some(format!("`{name}` has {found} for the key {key}, but {expected} without faults"))
        });
        let sinks = clean.sinks.iter().find_map(|(&node, expected)| {
            let (found, guarantee) = (&self.sinks[&node], guarantee(node)?);
            expected.keys().chain(found.keys()).find_map(|tuple| {
                let [found, expected] =
                    [found, expected].map(|counts| counts.get(tuple).copied().unwrap_or(0));
                let holds = match guarantee {
                    Semantics::ExactlyOnce => found == expected,
                    Semantics::AtLeastOnce => found >= expected && expected > 0,
                    Semantics::AtMostOnce => found <= expected,
                };
                let name = plan.nodes[node].spec.name;
                (!holds).then(|| {
                    format!(
                        "`{name}` published {tuple} {found} times, but {expected} without faults"
                    )
                })
            })
        });
        states.or(sinks)
    }
}
