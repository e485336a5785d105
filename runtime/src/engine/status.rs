//! What a run shows to the program around it.

use std::{
    fmt::Display,
    sync::{Mutex, OnceLock, PoisonError},
};

use super::plan::Plan;
use crate::{Counters, Result};

pub(crate) struct Status {
    names: Vec<&'static str>,
    counters: Mutex<Vec<Counters>>,
    /// `Ok` says whether it was interrupted.
    outcome: OnceLock<Result<bool>>,
}

impl Status {
    pub fn new(plan: &Plan) -> Self {
        let names: Vec<_> = plan.nodes.iter().map(|node| node.spec.name).collect();
        let counters = Mutex::new(vec![Counters::default(); names.len()]);
        Self { names, counters, outcome: OnceLock::new() }
    }

    pub fn add(&self, node: usize, counters: Counters) {
        self.counters.lock().unwrap_or_else(PoisonError::into_inner)[node] += counters;
    }

    pub fn counters(&self, node: &str) -> Option<Counters> {
        let node = self.names.iter().position(|name| *name == node)?;
        Some(self.counters.lock().unwrap_or_else(PoisonError::into_inner)[node])
    }

    /// The first outcome stands.
    pub fn end(&self, outcome: Result<bool>) {
        self.outcome.get_or_init(|| outcome);
    }

    pub fn outcome(&self) -> Option<Result<bool>> {
        self.outcome.get().cloned()
    }
}

/// Logs the first, tenth, hundredth, .. failure.
#[derive(Default)]
pub(crate) struct Warnings(u64);

impl Warnings {
    pub fn warn(&mut self, failure: &impl Display, outcome: &str) {
        self.0 += 1;
        match self.0 {
            1 => tracing::warn!("{failure}; {outcome}"),
            nth if nth == 10u64.pow(nth.ilog10()) => {
                tracing::warn!("{failure}; {outcome} ({nth} failures so far)");
            }
            _ => {}
        }
    }
}
