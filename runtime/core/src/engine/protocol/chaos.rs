//! Faults that a simulation injects into tasks. There is a fixed number, so that the run ends.

use std::sync::{
    Mutex, PoisonError,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use crate::api::Time;

/// What a state has taken, held or emitted, each at the time of its turn.
pub type Trace = Vec<(Time, String)>;

/// States, each with the JSON of tuples that it has emitted.
pub type Emissions = Vec<(usize, String)>;

pub struct Chaos {
    /// One batch in this many meets a fault.
    odds: u32,
    left: AtomicU32,
    pub total: u32,
    /// Breaks the acker on purpose, to show that the checkers notice.
    pub hides_failures: bool,
    /// What states are to emit at their start.
    pub owed: Emissions,
    /// At least once: what they have emitted in rounds that committed.
    pub witnessed: Mutex<Emissions>,
    /// If a test asks for them: the traces of rounds and nodes.
    pub traces: Option<Mutex<Vec<(u64, usize, Trace)>>>,
}

/// What happens to a batch's first tuple.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    Fails,
    /// It takes effect, and then fails.
    FailsAfterwards,
    Panics,
    /// Nobody hears of it again.
    Vanishes,
}

impl Chaos {
    pub fn new(faults: u32, odds: u32) -> Self {
        Self {
            odds,
            left: AtomicU32::new(faults),
            total: faults,
            hides_failures: false,
            owed: Vec::new(),
            witnessed: Mutex::default(),
            traces: None,
        }
    }

    pub fn witness(&self, emitted: impl Iterator<Item = (usize, String)>) {
        self.witnessed.lock().unwrap_or_else(PoisonError::into_inner).extend(emitted);
    }

    /// Whether a fault strikes now.
    pub fn strikes(&self, rng: &mut fastrand::Rng) -> bool {
        rng.u32(..self.odds) == 0
            && self.left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
    }

    pub fn next(&self, rng: &mut fastrand::Rng) -> Option<Fault> {
        const ALL: [Fault; 4] =
            [Fault::Fails, Fault::FailsAfterwards, Fault::Panics, Fault::Vanishes];
        self.strikes(rng).then(|| ALL[rng.usize(..ALL.len())])
    }
}
