//! What the person who runs a topology chooses.

use std::{
    ffi::{OsStr, OsString},
    fmt,
    hash::{BuildHasher, RandomState},
    num::NonZero,
    sync::{Arc, LazyLock},
    time::Duration,
};

use stormglass_core::internal::{
    ledger::{SharedLedger, Terms},
    protocol::{Choices, MAX_WORKERS, Plan, Sizes},
};
use stormglass_kit::redact;
#[cfg(feature = "dashboard")]
use {
    crate::metrics::Monitor, stormglass_core::internal::protocol::duration,
    stormglass_dashboard::Dashboard,
};

use crate::{
    Error, Result, Semantics,
    store::{self, Memory, Store},
};

/// How to run a topology. The default is one worker for each core, and state in memory.
#[derive(Default)]
#[must_use]
pub struct Options {
    workers: Option<usize>,
    semantics: Option<Semantics>,
    batch: Option<Duration>,
    cache: Option<usize>,
    place: Option<Place>,
    accepted: Vec<String>,
    finish: bool,
    #[cfg(feature = "dashboard")]
    dashboard: Option<String>,
    #[cfg(feature = "dashboard")]
    stall_limit: Option<Duration>,
}

enum Place {
    Location(OsString),
    Store(Box<dyn Store>),
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs this many worker threads, from 1 to 1,024.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: Some(workers), ..self }
    }

    /// Chooses among the guarantees that the topology declares. The default is its first.
    pub fn semantics(self, semantics: Semantics) -> Self {
        Self { semantics: Some(semantics), ..self }
    }

    #[doc(hidden)]
    pub fn chosen_semantics(&self) -> Option<Semantics> {
        self.semantics
    }

    /// Commits at this interval, in place of the topology's `batch`.
    pub fn batch(self, interval: Duration) -> Self {
        Self { batch: Some(interval), ..self }
    }

    /// Lets each state task cache this many keys of a store. The default is a million.
    pub fn cache(self, keys: usize) -> Self {
        Self { cache: Some(keys), ..self }
    }

    /// Keeps state and positions at a location that [`store::open`] takes: a SQLite file, or a URL.
    pub fn state(self, location: impl AsRef<OsStr>) -> Self {
        Self { place: Some(Place::Location(location.as_ref().into())), ..self }
    }

    /// Keeps state and positions in this store.
    pub fn store(self, store: impl Store) -> Self {
        Self { place: Some(Place::Store(Box::new(store))), ..self }
    }

    /// Lets the end of the input close all windows for good, as it does without a store. Otherwise
    /// they stay open in the store, for the next run.
    pub fn finish(self, finish: bool) -> Self {
        Self { finish, ..self }
    }

    /// Runs in spite of a risk that a refusal has named: a setting of the store's server, such as
    /// `appendfsync`, or `output` for a sink whose output is not what the store expects.
    pub fn accept_risk(mut self, name: impl Into<String>) -> Self {
        self.accepted.push(name.into());
        self
    }

    /// Serves the dashboard on this address, such as `127.0.0.1:8080`. Off loopback, the variable
    /// `STORMGLASS_DASHBOARD_TOKEN` must be set.
    #[cfg(feature = "dashboard")]
    pub fn dashboard(self, address: impl Into<String>) -> Self {
        Self { dashboard: Some(address.into()), ..self }
    }

    /// Fails the dashboard's `/healthz` once the job has had work, and made no progress, for this
    /// long. The default is 30 s.
    #[cfg(feature = "dashboard")]
    pub fn stall_limit(self, limit: Duration) -> Self {
        Self { stall_limit: Some(limit), ..self }
    }

    #[cfg(feature = "dashboard")]
    pub(crate) fn serve(&self, monitor: &Monitor) -> Result<Option<Dashboard>> {
        duration("stall_limit", self.stall_limit)?;
        let limit = self.stall_limit.unwrap_or(Duration::from_secs(30));
        self.dashboard.as_ref().map(|at| Dashboard::start(at, limit, monitor.clone())).transpose()
    }

    /// States that are `queried` during the run need a store, if only one in memory.
    pub(crate) fn choices(&self, queried: bool) -> Choices {
        #[cfg(feature = "dashboard")]
        let queried = queried || self.dashboard.is_some();
        let cores =
            || std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_WORKERS);
        let durable = self.place.is_some();
        let cache = self.cache.filter(|_| durable).unwrap_or(Sizes::default().cache);
        let (workers, sizes) =
            (self.workers.unwrap_or_else(cores), Sizes { cache, ..Sizes::default() });
        let has_store = durable || queried;
        Choices {
            workers,
            processes: 1,
            batch: self.batch,
            has_store,
            durable,
            finishes: self.finish || !durable,
            sizes,
            chaos: None,
        }
    }

    pub(crate) fn open_ledger(self, plan: Arc<Plan>) -> Result<SharedLedger> {
        let location = self.place.as_ref().map_or_else(|| "the store".into(), Place::to_string);
        let store = match self.place {
            Some(Place::Location(location)) => {
                store::open(location.to_str().ok_or_else(|| {
                    Error::permanent("the location of the state is not valid Unicode")
                })?)?
            }
            Some(Place::Store(store)) => store,
            None => Box::new(Memory::new()),
        };
        SharedLedger::open(
            store,
            plan,
            Terms {
                location,
                build: build(),
                accepted: self.accepted,
                now: std::time::SystemTime::now().into(),
            },
        )
    }
}

/// Differs between any two builds of this program.
fn build() -> String {
    static BUILD: LazyLock<String> = LazyLock::new(|| {
        let file = std::env::current_exe().and_then(std::fs::metadata);
        // Reproducible builds fix the time of the last change, but not that of the file's birth.
        let stamp = file.and_then(|it| Ok((it.len(), it.modified()?, it.created()?)));
        stamp.map_or_else(|_| RandomState::new().hash_one(()).to_string(), |it| format!("{it:?}"))
    });
    BUILD.clone()
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Location(location) => f.write_str(&redact(&location.to_string_lossy())),
            Self::Store(_) => f.write_str("the store"),
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = self.place.as_ref().map(Place::to_string);
        let mut options = f.debug_struct("Options");
        options.field("workers", &self.workers).field("batch", &self.batch);
        options.field("cache", &self.cache).field("state", &state).finish()
    }
}
