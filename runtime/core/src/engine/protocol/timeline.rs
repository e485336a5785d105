//! What a plan's graph means for time: whose time each state follows, and which states move together.

use std::collections::BTreeSet;

use super::{
    message::NodeStart,
    plan::{EdgeSpec, EventTime, Plan, Role},
};
use crate::api::{Semantics, Time};
use crate::time::{Delays, Follower, Origin, Turn, Watermarks, WindowSpec};

impl Plan {
    /// Whether a state emits only in the order of its turns.
    pub fn emits_in_turn(&self, node: usize) -> bool {
        self.nodes[node].is_ordered()
            || self.nodes[node].spec.window.as_ref().is_some_and(WindowSpec::closes_by_time)
                && self.has_event_time(node)
    }

    /// The states whose output a sink sorts.
    pub fn sorted_by(&self, sink: usize) -> Vec<usize> {
        let passes = |node: usize| node == sink || matches!(self.nodes[node].role, Role::Bolt);
        let mut states = self.upstream(sink, |edge| edge.carries_event_time && passes(edge.to));
        states.retain(|&it| self.emits_in_turn(it) && self.is_single(sink));
        states
    }

    /// Whether a spout with event time may give one partition to several readers.
    pub fn may_relay(&self, spout: usize) -> bool {
        let stamping = self.stamping();
        self.semantics != Semantics::AtLeastOnce
            && self.nodes[spout].spec.event_time.is_some()
            && self.outputs(spout).all(|edge| !stamping[edge.to] && self.is_order_free(edge))
    }

    /// Whether the good tuples of an edge go to states that sort them, or take them in any order. A bolt on
    /// their way must have no fields, or it may count on a whole partition.
    fn is_order_free(&self, edge: &EdgeSpec) -> bool {
        let (to, mut onward) = (&self.nodes[edge.to], self.outputs(edge.to).peekable());
        match to.state() {
            Some(state) => !self.shares(edge) && (state.is_ordered || !state.needs_order),
            None if edge.stream == Some("Bad") && self.nodes[edge.from].spout().is_some() => true,
            None => {
                to.spec.is_inline
                    && onward.peek().is_some()
                    && onward.all(|next| !next.feedback && self.is_order_free(next))
            }
        }
    }

    /// The states with timers, each after those upstream of it.
    pub fn ranked(&self) -> Vec<usize> {
        let mut states =
            Vec::from_iter((0..self.nodes.len()).filter(|&it| self.nodes[it].has_timers()));
        states.sort_by_cached_key(|&state| {
            let upstream = self.upstream(state, |edge| !edge.feedback);
            upstream.into_iter().filter(|&it| self.nodes[it].has_timers()).count()
        });
        states
    }

    /// The watermarks of an attempt that has this `start`.
    pub fn watermarks(&self, start: &[NodeStart]) -> Watermarks {
        let origins = self.nodes.iter().enumerate().filter_map(|(node, declared)| {
            let EventTime { lag, idle, .. } = declared.spec.event_time?;
            let mut spouts = [self.upstream(node, |_| true), vec![node]].concat();
            let behind_state = spouts.iter().any(|&it| self.nodes[it].state().is_some());
            spouts.retain(|&it| self.nodes[it].spout().is_some());
            let (newest, heard) = (start[node].newest.clone(), start[node].heard.clone());
            let lag = lag.unwrap_or_default();
            Some(Origin {
                node,
                spouts,
                behind_state,
                lag,
                idle,
                newest,
                heard,
                ..Origin::default()
            })
        });
        Watermarks::new(origins.collect(), self.followers(start))
    }

    fn followers(&self, start: &[NodeStart]) -> Vec<Follower> {
        let ranked = self.ranked();
        let ranks = |nodes: Vec<usize>| {
            Vec::from_iter(nodes.iter().filter_map(|node| ranked.iter().position(|it| it == node)))
        };
        let behind = |node| {
            let mut nodes = self.upstream(node, |edge| edge.carries_event_time && !edge.feedback);
            nodes.retain(|&it| self.has_event_time(it));
            ranks(nodes)
        };
        let sinks = (0..self.nodes.len()).filter(|&it| self.nodes[it].is_sink());
        let peers = Vec::from_iter(sinks.map(|sink| ranks(self.sorted_by(sink))));
        let mut followers: Vec<Follower> = Vec::new();
        for (rank, &node) in ranked.iter().enumerate() {
            let (mut tied, mut open) = (BTreeSet::new(), vec![rank]);
            while let Some(next) = open.pop() {
                if tied.insert(next) {
                    open.extend(behind(ranked[next]));
                    open.extend(peers.iter().filter(|it| it.contains(&next)).flatten());
                }
            }
            let origins = tied
                .iter()
                .flat_map(|&it| self.upstream(ranked[it], |edge| edge.carries_event_time));
            let origins =
                BTreeSet::from_iter(origins.filter(|&it| self.nodes[it].spec.event_time.is_some()));
            let (behind, window) = (behind(node), self.nodes[node].spec.window.as_ref());
            let upstream = ranks(self.upstream(node, |edge| !edge.feedback)).into_iter();
            let stages =
                upstream.map(|it| followers[it].stage + usize::from(!behind.contains(&it)));
            followers.push(Follower {
                node,
                has_event_time: self.has_event_time(node),
                has_windows: window.is_some(),
                keeps_tuples: self.nodes[node].is_ordered()
                    && !window.is_some_and(WindowSpec::closes_by_time),
                origins: origins.into_iter().collect(),
                tied: tied.into_iter().collect(),
                stage: stages.max().unwrap_or(0),
                behind,
                awaits_acks: self.semantics == Semantics::AtLeastOnce,
                delays: window.map_or(start[node].delays, |it| Delays([it.delay(); 2])),
                // How much is due in the store is not known yet.
                reach: start[node].has_records.then(|| Turn::at(Time::MIN)),
                is_stalled: false,
            });
        }
        followers
    }
}
