//! How far one partition has got. A time far ahead is a *leap*, and counts only once it is confirmed,
//! so that one mistyped year does not make all later tuples late.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::api::Time;

/// A time that is more than this and the lag ahead of the newest is a leap.
pub const LEAP: Duration = Duration::from_secs(3600);
/// This many leaps in a row confirm the least of them.
const CONFIRMING: usize = 3;
/// Further ahead of the clock than the end of any usual window.
const FAR_AHEAD: Duration = Duration::from_secs(366 * 86_400);

/// Takes the time that a store has got to.
pub fn warn_of_the_future(time: Time, now: Time) {
    if time.since(now) > FAR_AHEAD {
        tracing::warn!(
            "event time in the store has got to {time}, so earlier tuples may be late; if a wrong \
             time has carried it off, take it back with `--rewind-time`"
        );
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Front {
    pub newest: Time,
    /// Those that are not confirmed, from the least.
    pub leaps: Vec<Time>,
    /// The greatest leap that a later tuple has contradicted.
    pub stray: Option<Time>,
    /// How often it has gone to another task in this attempt, which tells the latest of their reports.
    pub handovers: u64,
}

impl Default for Front {
    fn default() -> Self {
        Self::at(Time::MIN)
    }
}

impl Front {
    pub fn at(newest: Time) -> Self {
        Self { newest, leaps: Vec::new(), stray: None, handovers: 0 }
    }

    /// Takes in the next tuple's time. `reach` is how far ahead is no leap. Gives the newest time before
    /// this tuple, and hands each leap that it contradicts to `stray`.
    pub fn take(&mut self, time: Time, reach: Duration, mut stray: impl FnMut(Time)) -> Time {
        for leap in self.leaps.extract_if(.., |leap| *leap > time + reach) {
            self.stray = self.stray.max(Some(leap));
            stray(leap);
        }
        // A partition's first time has only the next one to compare with.
        let neighbour = self.leaps.iter().find(|leap| time <= **leap + reach);
        if let Some(&first) = neighbour.filter(|_| self.newest == Time::MIN) {
            self.confirm(first, reach);
        }
        let before = self.newest;
        self.leaps.insert(self.leaps.partition_point(|leap| *leap <= time), time);
        self.confirm(if self.leaps.len() < CONFIRMING { before } else { self.leaps[0] }, reach);
        before
    }

    /// With the leaps that nothing has contradicted, unless the clock speaks against them.
    pub fn likely_newest(&self, now: Time) -> Time {
        self.leaps.iter().copied().rfind(|leap| leap.since(now) <= FAR_AHEAD).unwrap_or(self.newest)
    }

    /// Takes over from a partition that has ended. Its leaps count if the clock has passed them.
    pub fn absorb(&mut self, ended: &Self, now: Time) {
        let (passed, ahead) =
            ended.leaps.split_at(ended.leaps.partition_point(|leap| *leap <= now));
        self.newest = passed.iter().copied().fold(self.newest.max(ended.newest), Time::max);
        self.stray = self.stray.max(ended.stray).max(ahead.last().copied());
    }

    /// Moves on to `time`, and over each leap that is then none any more.
    pub fn confirm(&mut self, time: Time, reach: Duration) {
        self.newest = self.newest.max(time);
        while self.leaps.first().is_some_and(|leap| *leap <= self.newest + reach) {
            self.newest = self.newest.max(self.leaps.remove(0));
        }
    }
}
