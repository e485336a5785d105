//! A run on threads, as the program around it sees it.

mod options;
mod view;

use std::{ops::Deref, sync::Arc};

pub use self::{
    options::Options,
    view::{StateView, Views},
};
use crate::{
    Result,
    drivers::threads::{Post, Threads, elapsed},
    engine::{job::Job, ledger::SharedLedger, plan::Plan, status::Status},
    metrics::{Counters, Metrics},
};

/// A topology with its arguments, and the way to its states.
pub struct Blueprint<S> {
    pub(crate) plan: Plan,
    pub(crate) states: fn(&Views) -> S,
}

#[doc(hidden)]
impl<S> Blueprint<S> {
    pub fn run(self, options: Options) -> Result<Done<S>> {
        self.launch(options, false)?.wait()
    }

    pub fn start(self, options: Options) -> Result<Running<S>> {
        self.launch(options, true)
    }

    /// With `queried`, states are committed as the run goes, and not only at its end.
    pub(crate) fn launch(self, options: Options, queried: bool) -> Result<Running<S>> {
        let plan = Arc::new(self.plan);
        let job = Arc::new(Job::new(plan.clone(), options.choices(queried))?);
        let status = Arc::new(Status::new(&job, elapsed));
        #[cfg(feature = "dashboard")]
        let dashboard = options.serve(&job, 0, &status)?;
        let ledger = SharedLedger::open(options.into_store()?, plan.clone())?;
        #[cfg(feature = "dashboard")]
        dashboard.iter().for_each(|dashboard| dashboard.look_up_in(&ledger));
        let threads = StopOnDrop(Threads::start(&job, Some(&ledger), &status, Post::new(&job, 0))?);
        Ok(Running {
            states: (self.states)(&Views { plan, ledger }),
            status,
            threads,
            #[cfg(feature = "dashboard")]
            dashboard,
        })
    }
}

/// A topology that runs on threads of its own. Its fields are the topology's states, as
/// [`StateView`]s of what has committed.
///
/// Dropping it stops the run, and waits for the drain.
#[must_use = "the run stops when this is dropped"]
pub struct Running<S> {
    states: S,
    pub(crate) status: Arc<Status>,
    threads: StopOnDrop,
    #[cfg(feature = "dashboard")]
    dashboard: Option<crate::dashboard::Dashboard>,
}

struct StopOnDrop(Threads);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.interrupter()();
        if !std::thread::panicking() {
            drop(self.0.join());
        }
    }
}

impl<S> Running<S> {
    /// What this node has done, or `None` if the topology has no such node.
    pub fn counters(&self, node: &str) -> Option<Counters> {
        self.status.counters(node)
    }

    /// All its figures, as they are now.
    pub fn metrics(&self) -> Metrics {
        self.status.metrics()
    }

    /// Where the dashboard listens, if the options asked for one.
    #[cfg(feature = "dashboard")]
    pub fn dashboard_address(&self) -> Option<std::net::SocketAddr> {
        self.dashboard.as_ref().map(|dashboard| dashboard.address)
    }

    /// Whether the run has ended, so that [`wait`](Self::wait) gives its outcome at once.
    pub fn has_ended(&self) -> bool {
        self.status.outcome().is_some()
    }

    /// Waits for the end of the input.
    ///
    /// # Errors
    ///
    /// With whatever stopped the run.
    pub fn wait(self) -> Result<Done<S>> {
        let interrupted = self.threads.0.join()?;
        Ok(Done { states: self.states, status: self.status, interrupted })
    }

    /// Stops reading, finishes and commits what was read, and waits for that. Windows stay open.
    ///
    /// # Errors
    ///
    /// With whatever stopped the run.
    pub fn stop(self) -> Result<Done<S>> {
        self.interrupter()();
        self.wait()
    }

    pub(crate) fn interrupter(&self) -> impl Fn() + Send + 'static {
        self.threads.0.interrupter()
    }
}

#[cfg(feature = "async")]
impl<S: Send + 'static> Running<S> {
    /// As [`wait`](Self::wait), for async code.
    ///
    /// # Errors
    ///
    /// With whatever stopped the run.
    pub async fn wait_async(self) -> Result<Done<S>> {
        crate::reactor::unblock(|| self.wait()).await
    }

    /// As [`stop`](Self::stop), for async code.
    ///
    /// # Errors
    ///
    /// With whatever stopped the run.
    pub async fn stop_async(self) -> Result<Done<S>> {
        crate::reactor::unblock(|| self.stop()).await
    }
}

/// A run that has ended well. Its fields are the topology's states, as [`StateView`]s.
pub struct Done<S> {
    pub(crate) states: S,
    pub(crate) status: Arc<Status>,
    pub(crate) interrupted: bool,
}

impl<S> Done<S> {
    /// What this node did, or `None` if the topology has no such node.
    pub fn counters(&self, node: &str) -> Option<Counters> {
        self.status.counters(node)
    }

    /// All its figures, as they were at the end.
    pub fn metrics(&self) -> Metrics {
        self.status.metrics()
    }

    /// Whether it was stopped before the end of its input.
    pub fn was_interrupted(&self) -> bool {
        self.interrupted
    }
}

macro_rules! show_states {
    ($($name:ident),*) => {$(
        impl<S> Deref for $name<S> {
            type Target = S;

            fn deref(&self) -> &S {
                &self.states
            }
        }
    )*};
}

show_states!(Running, Done);
crate::names::opaque_debug!(Running<S>, Done<S>);
