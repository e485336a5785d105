//! The units of one job in several processes. Each process runs its share on threads, and one
//! timely worker carries the messages between them.
//!
//! Failure is fail-stop: once any process is lost, all end with the same error.

mod channel;
mod forming;
mod gateway;
mod handshake;
mod link;
mod membership;

use std::sync::Arc;

use self::gateway::Gateway;
pub use self::membership::{Fingerprint, Membership};
use stormglass_core::Result;
use stormglass_core::internal::{
    ledger::SharedLedger,
    status::Status,
    task::Recipe,
    threads::{Post, Threads},
};

/// Joins the cluster and runs to the end. `Ok` says whether the run was interrupted.
///
/// Process 0 calls `open`, once all have agreed on the job. Timely's threads stay behind, so the
/// process must exit afterwards.
pub fn run(
    recipes: &Arc<[Recipe]>,
    membership: Membership,
    status: &Arc<Status>,
    open: impl FnOnce() -> Result<SharedLedger>,
    started: impl FnOnce(&Threads),
) -> Result<bool> {
    let membership = Arc::new(membership);
    let channels = forming::connect(&membership)?;
    let (mut post, inboxes) = Post::new(&status.job, membership.process);
    let gateway = Gateway::start(&membership, channels, post.clone(), status.clone())?;
    post.abroad = gateway.sender(status.clone());
    let ledger = (membership.process == 0).then(open).transpose();
    let threads = ledger.and_then(|ledger| {
        Threads::start(recipes, ledger.as_ref(), status, (post.clone(), inboxes))
    });
    match &threads {
        Ok(threads) => started(threads),
        Err(error) => status.end(Err(error.clone())),
    }
    gateway.join(status);
    post.halt();
    threads?.join()
}
