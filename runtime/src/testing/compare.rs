//! What a run with faults must have in common with one without, under each guarantee.

use std::collections::BTreeMap;

use stormglass_core::internal::{
    protocol::{Plan, Trace},
    sim::Process,
};

use super::{
    collector::Output,
    parting::{self, SUSPECTS},
};
use crate::{Result, Semantics, store::Entry};

/// What a run left, by node.
pub(super) struct Results {
    /// Each key's value, as JSON.
    states: BTreeMap<usize, BTreeMap<String, String>>,
    /// How often each tuple was published.
    sinks: BTreeMap<usize, BTreeMap<String, usize>>,
    /// The same tuples, in their order.
    published: BTreeMap<usize, Vec<String>>,
    /// Sorted.
    traces: BTreeMap<usize, Trace>,
}

impl Results {
    pub fn of(
        Process { ledger, status, .. }: &Process,
        outputs: &[(usize, Box<dyn Output>)],
    ) -> Result<Self> {
        let (mut states, plan) = (BTreeMap::<_, BTreeMap<_, _>>::new(), &status.job.plan);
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
        let published =
            BTreeMap::from_iter(outputs.iter().map(|(index, it)| (*index, it.printed())));
        let sinks = published.iter().map(|(index, tuples)| {
            let mut counts = BTreeMap::new();
            tuples.iter().cloned().for_each(|tuple| *counts.entry(tuple).or_default() += 1);
            (*index, counts)
        });
        let mut traces = BTreeMap::<_, Trace>::new();
        for (_, node, trace) in status.job.traces().map(|it| it.clone()).unwrap_or_default() {
            traces.entry(node).or_default().extend(trace);
        }
        traces.values_mut().for_each(|trace| trace.sort());
        Ok(Self { states, sinks: sinks.collect(), published, traces })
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
                && !edges.any(|edge| edge.unanchored || plan.tells(edge))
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
            let judged = anchored[node]
                && !edges.any(|edge| edge.unanchored || edge.dead_letters || plan.tells(edge));
            Some(plan.semantics).filter(|_| judged && (exact || !behind_state))
        };
        let in_state = |node: usize| {
            let expected = clean.states.get(&node)?;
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
        };
        let in_sink = |node: usize| {
            let expected = clean.sinks.get(&node)?;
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
        };
        let in_order = |node: usize| {
            // A sink traces the tuples that it does not sort.
            let sorts_all =
                [self, clean].iter().all(|run| run.traces.get(&node).is_some_and(Vec::is_empty));
            let is_exact = guarantee(node)? == Semantics::ExactlyOnce && sorts_all;
            let mut pairs = self.published.get(&node)?.iter().zip(&clean.published[&node]);
            let (found, expected) =
                pairs.find(|(found, expected)| is_exact && found != expected)?;
            let name = plan.nodes[node].spec.name;
            Some(format!("`{name}` published {found} where it had {expected} without faults"))
        };
        let nodes = parting::from_upstream(plan);
        let (last, breach) = nodes.iter().find_map(|&node| {
            Some((node, in_state(node).or_else(|| in_sink(node)).or_else(|| in_order(node))?))
        })?;
        if plan.semantics != Semantics::ExactlyOnce {
            return Some(format!("{breach}; {SUSPECTS}"));
        }
        Some(format!("{breach}. {}", parting::explain(plan, last, [&self.traces, &clean.traces])))
    }
}
