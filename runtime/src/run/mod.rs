//! A run on threads, as the program around it sees it.

mod launch;
mod options;
mod view;
mod windows;

use std::{ops::Deref, sync::Arc};

use stormglass_core::internal::{status::Status, task::Topology};

pub(crate) use self::launch::{Ended, Run};
pub use self::{
    options::Options,
    view::{StateView, Views},
    windows::WindowsView,
};
use crate::{
    Error, Result, Semantics,
    metrics::{Counters, Metrics, Monitor},
};

/// A topology with its arguments, and the way to its states.
pub struct Blueprint<S> {
    pub(crate) topology: Topology,
    pub(crate) states: fn(&Views) -> S,
}

#[doc(hidden)]
impl<S> Blueprint<S> {
    pub fn run(self, options: Options) -> Result<Done<S>> {
        Ok(Done::new(Run::start(&self.topology, options, false)?.wait()?, self.states))
    }

    pub fn start(self, options: Options) -> Result<Running<S>> {
        let run = Run::start(&self.topology, options, true)?;
        Ok(Running { states: (self.states)(&run.views), run })
    }
}

/// A topology that runs on threads of its own. Its fields are the topology's states, as
/// [`StateView`]s of what has committed.
///
/// Dropping it stops the run, and waits for the drain.
#[must_use = "the run stops when this is dropped"]
pub struct Running<S> {
    states: S,
    run: Run,
}

impl<S> Running<S> {
    /// What this node has done, or `None` if the topology has no such node.
    pub fn counters(&self, node: &str) -> Option<Counters> {
        self.run.status.counters(node)
    }

    /// All its figures, as they are now.
    pub fn metrics(&self) -> Metrics {
        self.run.status.metrics()
    }

    /// A view of the run for a display of your own.
    pub fn monitor(&self) -> Monitor {
        self.run.monitor.clone()
    }

    /// Where the dashboard listens, if the options asked for one.
    #[cfg(feature = "dashboard")]
    pub fn dashboard_address(&self) -> Option<std::net::SocketAddr> {
        self.run.dashboard.as_ref().map(|dashboard| dashboard.address())
    }

    /// Whether the run has ended, so that [`wait`](Self::wait) gives its outcome at once.
    pub fn has_ended(&self) -> bool {
        self.run.status.outcome().is_some()
    }

    /// Waits for the end of the input.
    ///
    /// # Errors
    ///
    /// With whatever stopped the run.
    pub fn wait(self) -> Result<Done<S>> {
        let Ended { status, interrupted, .. } = self.run.wait()?;
        Ok(Done { states: self.states, status, interrupted })
    }

    /// Stops reading, finishes and commits what was read, and waits for that. Windows stay open.
    ///
    /// # Errors
    ///
    /// With whatever stopped the run.
    pub fn stop(self) -> Result<Done<S>> {
        self.run.interrupter()();
        self.wait()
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
        stormglass_core::internal::reactor::unblock(|| self.wait()).await
    }

    /// As [`stop`](Self::stop), for async code.
    ///
    /// # Errors
    ///
    /// With whatever stopped the run.
    pub async fn stop_async(self) -> Result<Done<S>> {
        stormglass_core::internal::reactor::unblock(|| self.stop()).await
    }
}

/// A run that has ended well. Its fields are the topology's states, as [`StateView`]s.
pub struct Done<S> {
    states: S,
    status: Arc<Status>,
    interrupted: bool,
}

impl<S> Done<S> {
    pub(crate) fn new(
        Ended { views, status, interrupted }: Ended,
        states: fn(&Views) -> S,
    ) -> Self {
        Self { states: states(&views), status, interrupted }
    }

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

/// What plans a topology under one guarantee.
type Planner<A, S> = (Semantics, fn(Option<A>) -> Blueprint<S>);

#[doc(hidden)]
impl<S> Blueprint<S> {
    /// Plans the `chosen` of the `declared` guarantees, or else the first.
    pub fn choose<A>(
        declared: &[Planner<A, S>],
        chosen: Option<Semantics>,
        args: Option<A>,
    ) -> Self {
        let found = declared.iter().find(|it| chosen.is_none_or(|chosen| it.0 == chosen));
        let mut blueprint = found.unwrap_or(&declared[0]).1(args);
        if let (None, Some(chosen), Some(plan)) =
            (found, chosen, Arc::get_mut(&mut blueprint.topology.plan))
        {
            let message =
                format!("`{}` cannot run {chosen}; add that to its `#[semantics]`", plan.name);
            plan.misfit = Some(Error::permanent(message));
        }
        blueprint
    }
}
