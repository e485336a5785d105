//! The reports of one round, merged.

use std::sync::Arc;

use super::loading::Loaded;
use crate::api::reserve_huge;
use crate::engine::ledger::Delta;
use crate::engine::protocol::{Job, OutboxKey, Prepared, Report, Round, TaskId};
use crate::time::{Delays, RoundTimes};

pub struct Summary {
    pub round: Arc<Round>,
    /// The tasks that have not passed the barrier.
    pub missing: usize,
    /// By stage: how many have.
    pub passed: Vec<usize>,
    /// The sum of their counts and flags.
    pub all: Report,
    /// The nodes that hold tuples.
    pub holders: Vec<usize>,
    pub times: RoundTimes,
    pub loaded: Loaded,
    pub delta: Delta,
}

impl Summary {
    pub fn new(round: Arc<Round>, job: &Job) -> Self {
        let (missing, passed) = (job.layout.tasks.len(), vec![0; job.layout.stages.len()]);
        let (all, holders, times, loaded) = Default::default();
        let delta = Delta { txid: round.txid, ..Delta::default() };
        Self { round, missing, passed, all, holders, times, loaded, delta }
    }

    /// Takes over what the deferred round before it has left to commit.
    pub fn include(&mut self, earlier: Self) {
        let Delta { positions, spans, prepared, marks, .. } = earlier.delta;
        self.all.advanced |= earlier.all.advanced;
        self.all.fired |= earlier.all.fired;
        for (node, mut positions) in positions {
            let later = self.delta.positions.entry(node).or_default();
            positions.append(later);
            *later = positions;
        }
        for (node, spans) in spans {
            self.delta.spans.entry(node).or_default().splice(..0, spans);
        }
        self.delta.prepared.splice(..0, prepared);
        marks.into_iter().for_each(|(node, mark)| _ = self.delta.marks.entry(node).or_insert(mark));
    }

    pub fn add(&mut self, from: TaskId, report: Report, job: &Job) {
        let (Self { all, delta, loaded, .. }, node) = (&mut *self, job.layout.stage_of(from).node);
        if job.plan.nodes[node].spec.first {
            loaded.add(&report);
        }
        all.pending += report.pending;
        all.unfinished |= report.unfinished;
        all.advanced |= report.advanced;
        all.fired |= report.fired;
        all.wants_flush |= report.wants_flush;
        all.fed_back = (all.fed_back.0 + report.fed_back.0, all.fed_back.1 + report.fed_back.1);

        if let Some(time) = report.closed {
            delta.closed.entry(node).and_modify(|it| *it = time.max(*it)).or_insert(time);
        }
        if report.times.delays != Delays::default() {
            delta.delays.entry(node).or_default().raise(report.times.delays);
        }
        delta.spans.extend(report.spans.map(|spans| (node, spans)));
        if !report.positions.is_empty() {
            delta.positions.insert(node, report.positions);
        }
        delta.finals.extend(report.finals.map(|finals| (node, finals)));
        for mut changes in report.changes {
            match delta.changes.iter_mut().find(|other| other.table == changes.table) {
                Some(other) => {
                    reserve_huge(&mut other.records, changes.records.len());
                    other.records.append(&mut changes.records);
                }
                None => delta.changes.push(changes),
            }
        }
        if let Some((json, mark)) = report.prepared {
            let is_single = job.layout.placed(from).task.count == 1;
            delta.marks.extend(if is_single {
                mark.map(|it| (node, Some(it)))
            } else {
                Some((node, None))
            });
            let key =
                OutboxKey { txid: delta.txid, node, index: job.layout.placed(from).task.index };
            let place = delta.prepared.partition_point(|other| other.key < key);
            delta.prepared.insert(place, Prepared { key, json: json.into() });
        }

        self.missing -= 1;
        self.passed[job.layout.placed(from).stage] += 1;
        self.times.add(node, report.times);
        if let (true, Err(place)) = (report.holds, self.holders.binary_search(&node)) {
            self.holders.insert(place, node);
        }
    }
}
