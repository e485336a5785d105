//! When an operator asks for the end of a round, and when it tries a call again.

use crate::acker::History;
use crate::api::{Cause, Error, Result, Time};
use crate::engine::protocol::{Ending, ToCoordinator};
use crate::engine::task::Context;

/// Asks for an early end of the round, but only after progress, so that a stall does not spin.
#[derive(Default)]
pub struct Hurry {
    stalled: bool,
    asked: bool,
}

impl Hurry {
    pub fn progress(&mut self) {
        self.stalled = false;
    }

    pub fn ask(&mut self, ending: Ending, cx: &mut Context) {
        if !self.stalled && !self.asked {
            // A barrier alone frees nothing, so a commit may be asked for straight after it.
            (self.stalled, self.asked) = (ending != Ending::Defer, true);
            cx.tell(ToCoordinator::Hurry(ending));
        }
    }

    pub fn end_round(&mut self) {
        self.asked = false;
    }
}

/// Paces the tries of a call that is made again in place.
#[derive(Default)]
pub struct Backoff {
    history: History,
    until: Option<Time>,
}

impl Backoff {
    pub fn is_waiting(&self, cx: &mut Context) -> bool {
        cx.held_up |= self.until.is_some();
        let until = self.until.filter(|until| *until > cx.now);
        until.inspect(|&until| cx.wake_at(until)).is_some()
    }

    pub fn succeeded(&mut self) {
        if self.until.is_some() {
            *self = Self::default();
        }
    }

    /// Errs once the retries are spent.
    pub fn failed(&mut self, cause: Cause, error: Error, cx: &mut Context) -> Result<()> {
        if error.is_verdict() {
            return Err(error);
        }
        let failure = cx.failure(cause, error);
        cx.count_failures(&failure, 1);
        let until = cx.now + self.history.judge_call(failure.clone(), cx.job.retries)?;
        cx.warn(&failure, "trying again");
        cx.wake_at(until);
        self.until = Some(until);
        Ok(())
    }
}
