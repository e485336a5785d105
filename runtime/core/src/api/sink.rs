//! Sinks: output that takes part in the commit.

use serde::{Serialize, de::DeserializeOwned};

use crate::Result;

/// Output that readers see once, and only after its batch has committed.
///
/// A sink gathers a batch in `write` and hands it over in `prepare`. The runtime stores it with
/// the commit, and then calls `publish`. Each task has a thread of its own, so it may block.
///
/// When a batch is aborted the sink is built again from its expression. Whatever has committed is
/// published before the first `write` to a new instance, also after a restart.
pub trait Sink: 'static {
    /// The tuples that it takes.
    type In;
    /// All that `publish` needs, even in a later process. It is stored as JSON.
    type Prepared: Serialize + DeserializeOwned;

    /// Whether the sink must have exactly one task, as one that appends to a file does.
    const SINGLE: bool = false;

    /// Adds a tuple to the current batch. Readers must not see it yet.
    fn write(&mut self, tuple: Self::In) -> Result<()>;

    /// Ends the batch `txid`, and returns `None` if it has nothing to publish. Txids rise, also
    /// across the runs on one store. Later batches may be prepared before this one is published.
    fn prepare(&mut self, txid: u64) -> Result<Option<Self::Prepared>>;

    /// Shows a committed batch to readers. Batches come in order. After a crash or an error, the
    /// same batches may come again, and must then not be shown twice.
    fn publish(&mut self, batch: Self::Prepared) -> Result<()>;
}
