//! Sinks: output that takes part in the commit.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Result, Time};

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

    /// For a sink that writes text: lets the senders spell its tuples, all at the same time.
    const AS_TEXT: Option<AsText<Self>> = None;

    /// Adds a tuple to the current batch. Readers must not see it yet.
    fn write(&mut self, tuple: Self::In) -> Result<()>;

    /// Gives the time of the tuple that is written next: its event time, or else the clock.
    #[inline]
    fn set_time(&mut self, _time: Time) {}

    /// Before each `prepare`: no tuple of a time before `watermark` follows, unless it is late. `None`
    /// says that the input is finished, and no later run will go on with it.
    fn advance(&mut self, _watermark: Option<Time>) {}

    /// Ends the batch `txid`, and returns `None` if it has nothing to publish. Txids rise, also
    /// across the runs on one store. Later batches may be prepared before this one is published.
    fn prepare(&mut self, txid: u64) -> Result<Option<Self::Prepared>>;

    /// Shows a committed batch to readers. `Ok` means that it is durable there, since the store then
    /// drops it. Batches come in order. After a crash or an error, the
    /// same batches may come again, and must then not be shown twice.
    fn publish(&mut self, batch: Self::Prepared) -> Result<()>;

    /// A short note of what the destination holds once this batch is published. The store keeps the
    /// last one of a sink with one task.
    fn mark(&self, _batch: &Self::Prepared) -> Option<String> {
        None
    }

    /// Says how the destination differs from what the store expects, if the sink can tell that it
    /// does. The run is then refused, since one of the two was lost or rolled back.
    ///
    /// It is called in a run with a store, on a sink with one task, when all that has committed is
    /// published and before the first `write`.
    fn disagreement(&mut self, _store: &Resuming) -> Result<Option<String>> {
        Ok(None)
    }
}

/// [`Sink::write`] in two halves, which may be called in its place.
pub struct AsText<S: Sink + ?Sized> {
    /// Appends a tuple's text, on any thread. After an error or a panic, the tuple goes to `write`.
    pub spell: fn(&S::In, &mut String) -> Result<()>,
    /// Adds the text of one tuple to the current batch.
    pub write: fn(&mut S, &str) -> Result<()>,
}

/// What a store knows of a [`Sink`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Resuming {
    /// The names of the topology and the sink, which are the same in every run.
    pub name: String,
    /// The last [`Sink::mark`], or `None` if no batch has had one.
    pub mark: Option<String>,
}

impl Resuming {
    /// For a test that drives a sink by hand.
    pub fn new(name: impl Into<String>, mark: Option<String>) -> Self {
        Self { name: name.into(), mark }
    }
}
