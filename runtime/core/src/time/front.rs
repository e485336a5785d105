//! How far one partition has got. A time far ahead is a *leap*, and counts only once it is confirmed,
//! so that one mistyped year does not make all later tuples late.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::api::Time;

/// A time that is more than this and the lag ahead of the newest is a leap.
pub const LEAP: Duration = Duration::from_secs(3600);
/// This many leaps in a row confirm the least of them.
const CONFIRMING: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Front {
    pub newest: Time,
    /// Those that are not confirmed, from the least.
    pub leaps: Vec<Time>,
}

impl Default for Front {
    fn default() -> Self {
        Self::at(Time::MIN)
    }
}

impl Front {
    pub fn at(newest: Time) -> Self {
        Self { newest, leaps: Vec::new() }
    }

    /// Takes in the next tuple's time. `reach` is how far ahead is no leap. Gives the newest time before
    /// this tuple, and hands each leap that it contradicts to `stray`.
    pub fn take(&mut self, time: Time, reach: Duration, mut stray: impl FnMut(Time)) -> Time {
        self.leaps.extract_if(.., |leap| *leap > time + reach).for_each(&mut stray);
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

    /// Moves on to `time`, and over each leap that is then none any more.
    pub fn confirm(&mut self, time: Time, reach: Duration) {
        self.newest = self.newest.max(time);
        while self.leaps.first().is_some_and(|leap| *leap <= self.newest + reach) {
            self.newest = self.newest.max(self.leaps.remove(0));
        }
    }
}
