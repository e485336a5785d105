//! The units of one job in several processes. Each process runs its share on threads, and one
//! timely worker carries the messages between them.
//!
//! Failure is fail-stop: once any process is lost, all end with the same error.

mod forming;
mod gateway;
mod handshake;
mod link;

use std::{sync::Arc, time::Duration};

use self::gateway::Gateway;
use super::threads::{Post, Threads};
use crate::{
    Result,
    engine::{job::Job, ledger::SharedLedger, status::Status},
};

/// What every process must have alike, each with its name. A cause comes before its effects.
pub(crate) type Fingerprint = Vec<(String, String)>;

/// This process's place in a cluster.
pub(crate) struct Membership {
    pub hosts: Vec<String>,
    pub process: usize,
    pub secret: Vec<u8>,
    pub fingerprint: Fingerprint,
    /// How long a process may be silent.
    pub silence: Duration,
    /// How long to wait for the others to start.
    pub patience: Duration,
}

impl Membership {
    fn name(&self, process: usize) -> String {
        format!("process {process} ({})", self.hosts[process])
    }
}

/// Joins the cluster and runs to the end. `Ok` says whether the run was interrupted.
///
/// Process 0 calls `open`, once all have agreed on the job. Timely's threads stay behind, so the
/// process must exit afterwards.
pub(crate) fn run(
    job: &Arc<Job>,
    membership: Membership,
    status: &Arc<Status>,
    open: impl FnOnce() -> Result<SharedLedger>,
    started: impl FnOnce(&Threads),
) -> Result<bool> {
    let membership = Arc::new(membership);
    let sockets = forming::connect(&membership)?;
    let (mut post, inboxes) = Post::new(job, membership.process);
    let gateway = Gateway::start(&membership, sockets, post.clone(), status.clone())?;
    post.abroad = gateway.sender(job.clone(), status.clone());
    let ledger = (membership.process == 0).then(open).transpose();
    let threads = ledger
        .and_then(|ledger| Threads::start(job, ledger.as_ref(), status, (post.clone(), inboxes)));
    match &threads {
        Ok(threads) => started(threads),
        Err(error) => status.end(Err(error.clone())),
    }
    gateway.join(status);
    post.halt();
    threads?.join()
}
