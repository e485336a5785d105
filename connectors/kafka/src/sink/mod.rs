//! The sink. A batch reaches Kafka only after its commit, in a transaction that also records the
//! batch's [`Mark`]. Marks rise, so a batch that comes again is known by its mark and skipped.

mod batch;
mod limits;
mod publisher;

use std::{fmt, mem};

use stormglass_core::{Error, Result, Resuming, Sink};
use uuid::Uuid;

use crate::{Kafka, Message, Writable, client::Topic, format::Encoder};
pub use batch::PreparedBatch;
use batch::{Encoded, Mark};
use limits::Limits;
use publisher::Publisher;

/// A batch is held in memory, and stored as one value.
const MAX_BATCH_BYTES: usize = 256 << 20;

/// Writes [`Message`]s to one topic, with values in the format `F`. It runs as one task.
pub struct KafkaSink<F: Writable> {
    topic: Topic,
    transactional_id: Option<String>,
    publisher: Option<Publisher>,
    /// The greatest mark that is known to be published.
    published: Option<Mark>,
    /// Set by the first batch that this instance takes.
    writer: Option<Writer>,
    records: Vec<Encoded>,
    bytes: usize,
    encoder: Option<Encoder<F::Value>>,
}

#[derive(Clone, Copy)]
struct Writer {
    id: Uuid,
    generation: u64,
    limits: Limits,
}

impl<F: Writable> KafkaSink<F> {
    /// Shows each committed batch once, and whole, to `read_committed` consumers.
    ///
    /// `id` is the transactional id. It must stay the same from run to run, and no other sink or
    /// job on the cluster may use it.
    pub fn exactly_once(kafka: &Kafka, topic: impl Into<String>, id: impl Into<String>) -> Self {
        Self { transactional_id: Some(id.into()), ..Self::at_least_once(kafka, topic) }
    }

    /// Uses no transactions. After a crash or an outage a batch may be written again, even in an
    /// `exactly_once` topology.
    pub fn at_least_once(kafka: &Kafka, topic: impl Into<String>) -> Self {
        Self {
            topic: Topic { kafka: kafka.clone(), name: topic.into() },
            transactional_id: None,
            publisher: None,
            published: None,
            writer: None,
            records: Vec::new(),
            bytes: 0,
            encoder: None,
        }
    }

    /// The caller puts it back unless it fails. Connecting anew settles a transaction in doubt.
    fn take_publisher(&mut self) -> Result<Publisher> {
        if let Some(publisher) = self.publisher.take() {
            return Ok(publisher);
        }
        let publisher = Publisher::connect(&self.topic, self.transactional_id.as_deref())?;
        self.published = self.published.max(publisher.last_mark()?);
        Ok(publisher)
    }

    fn writer(&mut self) -> Result<Writer> {
        if let Some(writer) = self.writer {
            return Ok(writer);
        }
        let publisher = self.take_publisher()?;
        let writer = Writer {
            id: Uuid::new_v4(),
            generation: self.published.map_or(0, |mark| mark.generation) + 1,
            limits: publisher.limits,
        };
        self.publisher = Some(publisher);
        Ok(*self.writer.insert(writer))
    }

    fn encoder(&mut self) -> Result<&mut Encoder<F::Value>> {
        let encoder = self
            .encoder
            .take()
            .map_or_else(|| F::encoder(&self.topic.kafka, &self.topic.name), Ok)?;
        Ok(self.encoder.insert(encoder))
    }

    fn is_published(&self, mark: Mark) -> Result<bool> {
        let Some(id) = &self.transactional_id else { return Ok(false) };
        let is_ours = |mark: Mark| self.writer.is_some_and(|writer| writer.id == mark.writer);
        match self.published {
            Some(last) if !last.covers(mark) => Ok(false),
            // A batch leaves the store before the next instance's first one is published.
            Some(last) if last.writer != mark.writer && !is_ours(last) => {
                Err(Error::permanent(format_args!(
                    "another writer to {} has taken over the id `{id}`: a newer run of this job, or \
                 another sink, which needs an id of its own",
                    self.topic
                )))
            }
            Some(_) => Ok(true),
            None => {
                if mark.generation > 1 {
                    tracing::warn!(
                        "{} has no record of what `{id}` published, perhaps because it expired; \
                         batch {} may appear twice",
                        self.topic,
                        mark.txid
                    );
                }
                Ok(false)
            }
        }
    }
}

impl<F: Writable> Sink for KafkaSink<F> {
    type In = Message<F::Value>;
    type Prepared = PreparedBatch;

    const SINGLE: bool = true;

    fn write(&mut self, message: Self::In) -> Result<()> {
        let limits = self.writer()?.limits;
        let record = Encoded::new(message, self.encoder()?);
        let refuse = |reason: &dyn fmt::Display| {
            Error::permanent(format_args!("cannot write a record to {}: {reason}", self.topic))
        };
        let record = record.map_err(|reason| refuse(&reason))?;
        limits.check(&record).map_err(|reason| refuse(&reason))?;
        let size = record.size();
        if self.bytes + size > MAX_BATCH_BYTES {
            return Err(refuse(&format_args!(
                "its batch is over {} MiB; use a shorter `batch`",
                MAX_BATCH_BYTES >> 20
            )));
        }
        self.bytes += size;
        self.records.push(record);
        Ok(())
    }

    fn prepare(&mut self, txid: u64) -> Result<Option<PreparedBatch>> {
        // Even an empty batch connects, so that a wrong setting shows before the first output.
        let Writer { id, generation, .. } = self.writer()?;
        self.encoder().map(drop)?;
        let mark = Mark { generation, txid, writer: id };
        self.bytes = 0;
        let records = mem::take(&mut self.records);
        Ok((!records.is_empty()).then_some(PreparedBatch { mark, records }))
    }

    fn publish(&mut self, batch: PreparedBatch) -> Result<()> {
        let publisher = self.take_publisher()?;
        if !self.is_published(batch.mark)? {
            publisher.publish(&batch)?;
            self.published = Some(batch.mark);
        }
        self.publisher = Some(publisher);
        Ok(())
    }

    fn mark(&self, batch: &PreparedBatch) -> Option<String> {
        self.transactional_id.as_ref().map(|_| batch.mark.to_string())
    }

    /// Kafka lets the mark of an idle job expire, so a missing one shows no loss.
    fn disagreement(&mut self, store: &Resuming) -> Result<Option<String>> {
        self.publisher = Some(self.take_publisher()?);
        let found = self.published.map(|mark| mark.to_string());
        Ok(found.filter(|found| Some(found) != store.mark.as_ref()).map(|found| {
            let expected = store.mark.as_deref().unwrap_or("none");
            format!("its last batch in {} is {found}, but the store's is {expected}", self.topic)
        }))
    }
}

impl<F: Writable> fmt::Debug for KafkaSink<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KafkaSink")
            .field("topic", &self.topic)
            .field("transactional_id", &self.transactional_id)
            .finish_non_exhaustive()
    }
}
