//! A run as a display sees it.

pub mod outline;

use std::{
    fmt,
    sync::{Arc, Mutex, OnceLock, Weak},
    time::Duration,
};

use self::outline::Outline;
use crate::acker::LONGEST_BACKOFF;
use crate::api::{Entry, Error, Metrics, Result};
use crate::engine::ledger::{Ledger, SharedLedger};
use crate::engine::status::Status;

/// Reads a run's shape, its figures and its committed values, from any thread. The dashboard is
/// built on this alone. It does not keep the run alive, or its store open.
#[derive(Clone)]
pub struct Monitor {
    status: Arc<Status>,
    process: usize,
    ledger: Arc<OnceLock<Weak<Mutex<Ledger>>>>,
}

impl Monitor {
    /// The longest wait between two tries of something that keeps failing.
    pub const LONGEST_BACKOFF: Duration = LONGEST_BACKOFF;

    #[doc(hidden)]
    pub fn new(status: Arc<Status>, process: usize) -> Self {
        Self { status, process, ledger: Arc::default() }
    }

    #[doc(hidden)]
    pub fn look_up_in(&self, ledger: &SharedLedger) {
        self.ledger.get_or_init(|| Arc::downgrade(&ledger.0));
    }

    /// What does not change in the run.
    pub fn outline(&self) -> Outline {
        Outline::of(&self.status.job, self.process)
    }

    /// The figures as they are now. In a cluster, process 0 has those of all processes.
    pub fn metrics(&self) -> Metrics {
        self.status.metrics()
    }

    /// As [`metrics`](Self::metrics), with zeros for the tasks of other processes.
    pub fn own_metrics(&self) -> Metrics {
        self.status.metrics_of(|task| self.status.job.layout.host_of(task) == self.process)
    }

    /// The committed value of a key, which is given as a store shows it: text as itself, and anything
    /// else as JSON. It waits for a commit that is under way.
    ///
    /// # Errors
    ///
    /// If there is no such state, if the text is no key of it, if this process does not have the store
    /// open, or if the store fails.
    pub fn look_up(&self, state: &str, key: &str) -> Result<Option<Entry>> {
        let mut nodes = self.status.job.plan.nodes.iter().enumerate();
        let found = nodes.find_map(|(index, node)| {
            Some((index, node.state().filter(|_| node.spec.name == state)?))
        });
        let (node, role) =
            found.ok_or_else(|| Error::permanent(format!("there is no state `{state}`")))?;
        let key = (role.spell_key)(key).map_err(|_| {
            Error::usage(format_args!(
                "{key:?} is not a valid key: those of `{state}` are {}",
                role.key
            ))
        })?;
        let ledger = self.ledger.get().and_then(Weak::upgrade).map(SharedLedger);
        let ledger =
            ledger.ok_or_else(|| Error::unavailable("ask process 0, once the job has started"))?;
        ledger.lock().get(node, key)
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Monitor").field(&self.status.job.plan.name).finish()
    }
}
