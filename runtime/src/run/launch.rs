//! A run on threads, whatever its topology's types.

use std::sync::Arc;

use stormglass_core::internal::{
    protocol::Job,
    status::Status,
    task::Topology,
    threads::{Post, Threads, elapsed},
};

use super::{options::Options, view::Views};
use crate::{Result, metrics::Monitor};

pub(crate) struct Run {
    threads: StopOnDrop,
    pub views: Views,
    pub status: Arc<Status>,
    pub monitor: Monitor,
    #[cfg(feature = "dashboard")]
    pub dashboard: Option<stormglass_dashboard::Dashboard>,
}

pub(crate) struct Ended {
    pub views: Views,
    pub status: Arc<Status>,
    pub interrupted: bool,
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

impl Run {
    pub fn start(topology: &Topology, options: Options, queried: bool) -> Result<Self> {
        let (plan, choices) = (topology.plan.clone(), options.choices(queried));
        let status = Status::new(Job::new(plan.clone(), choices)?, elapsed);
        let monitor = Monitor::new(status.clone(), 0);
        #[cfg(feature = "dashboard")]
        let dashboard = options.serve(&monitor)?;
        let ledger = options.open_ledger(plan.clone())?;
        monitor.look_up_in(&ledger);
        let post = Post::new(&status.job, 0);
        Ok(Self {
            threads: StopOnDrop(Threads::start(&topology.recipes, Some(&ledger), &status, post)?),
            views: Views { plan, ledger },
            status,
            monitor,
            #[cfg(feature = "dashboard")]
            dashboard,
        })
    }

    pub fn interrupter(&self) -> impl Fn() + Send + 'static {
        self.threads.0.interrupter()
    }

    pub fn wait(self) -> Result<Ended> {
        Ok(Ended { interrupted: self.threads.0.join()?, views: self.views, status: self.status })
    }
}
