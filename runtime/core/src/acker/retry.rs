//! What follows a failure: a replay after a backoff, or giving up.

use std::{collections::BTreeMap, time::Duration};

use crate::api::{Anchor, Failure, Time};

const FIRST_BACKOFF: Duration = Duration::from_millis(50);
pub const LONGEST_BACKOFF: Duration = Duration::from_secs(5);

/// The wait after the `nth` failure in a row, counted from 1.
pub fn backoff(nth: u32) -> Duration {
    (FIRST_BACKOFF * (1 << nth.saturating_sub(1).min(10))).min(LONGEST_BACKOFF)
}

/// What a root has been through. A replay inherits it.
#[derive(Clone, Default)]
pub struct History {
    /// The round of the first emit.
    pub born: u64,
    /// When the root was last emitted.
    pub emitted: Time,
    /// The failures of each part that spent a retry.
    spent: BTreeMap<u32, u32>,
    setbacks: u32,
}

/// The fate of each failed part of a root.
#[derive(Default)]
pub struct Verdict {
    pub replay: Vec<(u32, Failure)>,
    /// With the number of times that the part was tried.
    pub dead: Vec<(u32, Failure, u32)>,
    pub wait: Duration,
}

impl History {
    pub fn new(born: u64) -> Self {
        Self { born, ..Self::default() }
    }

    pub fn is_replay(&self) -> bool {
        self.setbacks > 0
    }

    pub fn has_failed(&self) -> bool {
        !self.spent.is_empty()
    }

    /// A history for the delivery of this root's dead letters, which has retries of its own.
    pub fn for_dead_letters(&self) -> Self {
        Self { setbacks: 1, ..Self::new(self.born) }
    }

    pub fn judge(&mut self, failures: BTreeMap<u32, Failure>, retries: u32) -> Verdict {
        self.setbacks = self.setbacks.saturating_add(1);
        let mut verdict = Verdict { wait: backoff(self.setbacks), ..Verdict::default() };
        for (part, failure) in failures {
            let spent = self.spent.entry(part).or_default();
            *spent = spent.saturating_add(u32::from(!failure.error().is_unavailable()));
            if failure.error().is_permanent() || *spent > retries {
                verdict.dead.push((part, failure, *spent));
            } else {
                verdict.replay.push((part, failure));
            }
        }
        verdict
    }

    /// Judges a single call, such as a write to a store. `Ok` is the wait before the next try.
    pub fn judge_call(&mut self, failure: Failure, retries: u32) -> crate::Result<Duration> {
        let mut verdict = self.judge([(Anchor::WHOLE, failure)].into(), retries);
        match verdict.dead.pop() {
            Some((_, failure, tries)) => Err(failure.into_fatal(tries)),
            None => Ok(verdict.wait),
        }
    }
}
