//! What a run with faults must have in common with one without, under each guarantee.

use std::collections::BTreeMap;

use stormglass_core::internal::{ledger::SharedLedger, protocol::Plan};

use super::collector::Output;
use crate::{Result, Semantics, store::Entry};

/// What a run left, by node.
pub(super) struct Results {
    /// Each key's value, as JSON.
    states: BTreeMap<usize, BTreeMap<String, String>>,
    /// How often each tuple was published.
    sinks: BTreeMap<usize, BTreeMap<String, usize>>,
}

impl Results {
    pub fn of(
        plan: &Plan,
        ledger: &SharedLedger,
        outputs: &[(usize, Box<dyn Output>)],
    ) -> Result<Self> {
        let mut states = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (index, node) in plan.nodes.iter().enumerate() {
            let Some(state) = node.state() else { continue };
            let (values, mut cursor) = (states.entry(index).or_default(), Some(None));
            while let Some(from) = cursor {
                let (page, next) = ledger.lock().page(index, from.as_deref())?;
                for (key, Entry { json, .. }) in page {
                    // Written again, a `SlotMap` is in the order of its keys. A `HashMap` is in none.
                    let has_pairs = json.contains("[[");
                    values
                        .insert(key, if has_pairs { (state.value.rewrite)(&json)? } else { json });
                }
                cursor = next.map(Some);
            }
        }
        let sinks = outputs.iter().map(|(index, output)| {
            let mut counts = BTreeMap::new();
            output.printed().into_iter().for_each(|tuple| *counts.entry(tuple).or_default() += 1);
            (*index, counts)
        });
        Ok(Self { states, sinks: sinks.collect() })
    }

    /// At least once: what this run lacks of `owed`, a run in which `state` has emitted what it did in
    /// this one, and nothing else has happened.
    pub fn unpaid(&self, owed: &Self, state: usize, plan: &Plan) -> Option<String> {
        let is_behind = |node: usize| plan.upstream(node, |_| true).contains(&state);
        let is_judged = |node: usize| {
            let mut between = plan.upstream(node, |_| true);
            between.retain(|&it| is_behind(it));
            let mut edges = between.iter().chain([&node]).flat_map(|&node| plan.inputs(node));
            let remembers =
                |it: usize| plan.nodes[it].has_timers() || plan.nodes[it].spec.tick.is_some();
            is_behind(node)
                && !remembers(node)
                && !between.iter().any(|&it| remembers(it))
                && !edges.any(|edge| edge.unanchored)
        };
        let keys = owed.states.iter().filter(|it| is_judged(*it.0)).find_map(|(node, values)| {
            Some((*node, values.keys().find(|key| !self.states[node].contains_key(*key))?))
        });
        let tuples = owed.sinks.iter().filter(|it| is_judged(*it.0)).find_map(|(node, counts)| {
            Some((*node, counts.keys().find(|tuple| !self.sinks[node].contains_key(*tuple))?))
        });
        let (node, lost) = keys.or(tuples)?;
        let [state, node] = [state, node].map(|it| plan.nodes[it].spec.name);
        Some(format!("`{node}` lacks {lost}, which comes of what `{state}` has emitted"))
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
