//! The batches of a sink that writes to a SQL table. The database notes each in the transaction that
//! writes it, and so knows one that comes again.

use serde::{Deserialize, Serialize};
use stormglass_core::Resuming;

use crate::lease::random;

/// A batch comes again only from the few instances before a crash.
pub const REMEMBERED_WRITERS: i64 = 1024;

/// A batch, as the store keeps it until it is published.
#[derive(Debug, Serialize, Deserialize)]
pub struct Batch {
    /// Tells one instance's batches from those of a run that had the same txids.
    pub writer: i64,
    /// Rises within one writer.
    pub txid: i64,
    /// The rows, in the sink's own spelling.
    pub rows: String,
    /// Set in a run with a store.
    #[serde(default)]
    pub link: Option<Link>,
}

/// Whose a batch is, and which one it follows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Link {
    /// As [`Resuming::name`].
    pub sink: String,
    /// The [id](Batch::id) of the batch before it.
    pub after: Option<String>,
}

impl Batch {
    /// Its name among all batches.
    pub fn id(&self) -> String {
        format!("{}/{:x}", self.txid, self.writer)
    }

    /// Its mark, once it is written to the table that `place` names.
    pub fn mark(&self, place: &str) -> String {
        format!("{} {place}", self.id())
    }
}

/// Makes the batches of one instance of a sink.
#[derive(Debug)]
pub struct Batches {
    writer: i64,
    link: Option<Link>,
}

impl Default for Batches {
    fn default() -> Self {
        Self { writer: random().cast_signed(), link: None }
    }
}

impl Batches {
    /// The next batch.
    pub fn of(&mut self, txid: u64, rows: String) -> Batch {
        let batch =
            Batch { writer: self.writer, txid: txid.cast_signed(), rows, link: self.link.clone() };
        self.link.iter_mut().for_each(|link| link.after = Some(batch.id()));
        batch
    }

    /// Goes on after the batch `found`, the last that the table at `place` has from this sink. Says
    /// so if the store expects another.
    pub fn resume(
        &mut self,
        store: &Resuming,
        found: Option<String>,
        place: &str,
    ) -> Option<String> {
        self.link = Some(Link { sink: store.name.clone(), after: found.clone() });
        let (expected, there) = store.mark.as_deref().and_then(|mark| mark.split_once(' ')).unzip();
        let is_elsewhere = found.is_none() && there != Some(place);
        (found.as_deref() != expected && !is_elsewhere).then(|| {
            let [found, expected] = [found.as_deref(), expected].map(|id| id.unwrap_or("none"));
            format!("is {found}, but the store's is {expected}")
        })
    }
}
