//! The reports of one round, merged.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    Time,
    engine::{
        job::Job,
        ledger::Delta,
        marks::LaneTimes,
        message::{OutboxKey, Prepared, Report, Round, TaskId},
    },
};

/// The maps are by node. The fields are those of [`Report`].
pub(super) struct Summary {
    pub round: Arc<Round>,
    /// The tasks that have not passed the barrier.
    pub missing: usize,
    /// By stage: how many have.
    pub passed: Vec<usize>,
    pub delta: Delta,
    pub pending: usize,
    pub oldest: Option<u64>,
    pub unfinished: bool,
    pub advanced: bool,
    pub fired: bool,
    pub held_up: bool,
    pub wants_flush: bool,
    pub holders: Vec<usize>,
    pub fed_back: (u64, u64),
    pub lanes: BTreeMap<usize, Vec<u64>>,
    pub heard: BTreeMap<usize, LaneTimes>,
    pub settled: BTreeMap<usize, Time>,
}

impl Summary {
    pub fn new(round: Arc<Round>, job: &Job) -> Self {
        Self {
            missing: job.layout.tasks.len(),
            passed: vec![0; job.layout.stages.len()],
            delta: Delta { txid: round.txid, ..Delta::default() },
            round,
            pending: 0,
            oldest: None,
            unfinished: false,
            advanced: false,
            fired: false,
            held_up: false,
            wants_flush: false,
            holders: Vec::new(),
            fed_back: (0, 0),
            lanes: BTreeMap::new(),
            heard: BTreeMap::new(),
            settled: BTreeMap::new(),
        }
    }

    /// Takes over what the deferred round before it has left to commit.
    pub fn include(&mut self, earlier: Self) {
        let Delta { positions, spans, prepared, .. } = earlier.delta;
        self.advanced |= earlier.advanced;
        self.fired |= earlier.fired;
        for (node, mut positions) in positions {
            let later = self.delta.positions.entry(node).or_default();
            positions.append(later);
            *later = positions;
        }
        for (node, spans) in spans {
            self.delta.spans.entry(node).or_default().splice(..0, spans);
        }
        self.delta.prepared.splice(..0, prepared);
    }

    pub fn add(&mut self, from: TaskId, report: Report, job: &Job) {
        let node = job.layout.stage_of(from).node;
        self.missing -= 1;
        self.passed[job.layout.placed(from).stage] += 1;
        self.pending += report.pending;
        self.oldest = self.oldest.into_iter().chain(report.oldest).min();
        self.unfinished |= report.unfinished;
        self.advanced |= report.advanced;
        self.fired |= report.fired;
        self.held_up |= report.held_up;
        self.wants_flush |= report.wants_flush;
        if report.holds && !self.holders.contains(&node) {
            self.holders.push(node);
        }
        self.fed_back = (self.fed_back.0 + report.fed_back.0, self.fed_back.1 + report.fed_back.1);
        self.lanes.entry(node).or_default().extend(report.lanes);
        for (lane, time) in report.marks {
            let newest = self.heard.entry(node).or_default().entry(lane).or_insert(time);
            *newest = time.max(*newest);
        }
        if let Some(time) = report.settled {
            let settled = self.settled.entry(node).or_insert(time);
            *settled = time.min(*settled);
        }

        let delta = &mut self.delta;
        if let Some(time) = report.floor {
            let floor = delta.floors.entry(node).or_insert(time);
            *floor = time.max(*floor);
        }
        delta.spans.extend(report.spans.map(|spans| (node, spans)));
        if !report.positions.is_empty() {
            delta.positions.insert(node, report.positions);
        }
        delta.finals.extend(report.finals.map(|finals| (node, finals)));
        for mut changes in report.changes {
            match delta.changes.iter_mut().find(|other| other.table == changes.table) {
                Some(other) => other.records.append(&mut changes.records),
                None => delta.changes.push(changes),
            }
        }
        // A store without transactions must have the snapshots of firings before their states.
        delta.changes.sort_by_key(|changes| !changes.table.contains('$'));
        if let Some(json) = report.prepared {
            let key =
                OutboxKey { txid: delta.txid, node, index: job.layout.placed(from).task.index };
            let place = delta.prepared.partition_point(|other| other.key < key);
            delta.prepared.insert(place, Prepared { key, json: json.into() });
        }
    }
}
