//! One connection of a sink. It is dropped at its first error and never mended: the next one
//! fences it, makes Kafka settle its transaction, and only then reads the last mark.

use std::time::{Duration, Instant};

use rdkafka::{
    Offset, TopicPartitionList,
    consumer::Consumer as _,
    error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code},
    producer::{BaseProducer, Producer, PurgeConfig},
};
use stormglass_core::{Error, Result};

use super::{
    batch::{Mark, PreparedBatch},
    limits::Limits,
};
use crate::client::{Consumer, Events, Topic};

/// librdkafka's own `batch.size`.
const RECORD_BATCH_BYTES: usize = 1_000_000;

pub(super) struct Publisher {
    pub(super) limits: Limits,
    topic: Topic,
    producer: BaseProducer<Events>,
    /// With transactions: a consumer of the group whose offset in partition 0 carries the mark.
    /// An offset is the one thing besides records that a transaction can write.
    ledger: Option<Consumer>,
}

impl Publisher {
    pub(super) fn connect(topic: &Topic, transactional_id: Option<&str>) -> Result<Self> {
        if transactional_id == Some("") {
            return Err(Error::permanent(format_args!("the id of the sink to {topic} is empty")));
        }
        let group = transactional_id.map(|id| format!("{id}.published"));
        let consumer = topic.consumer(group.as_deref(), &[])?;
        topic.count_partitions(&consumer)?;

        let mut fixed = vec![("enable.idempotence", "true")];
        fixed.extend(transactional_id.map(|id| ("transactional.id", id)));
        // Unlike Java's client, librdkafka does not split a record batch that the topic refuses.
        let limits = Limits::of(topic)?;
        let bytes = limits.topic_bytes.unwrap_or(usize::MAX).clamp(1, RECORD_BATCH_BYTES);
        let defaults = [("partitioner", "murmur2_random"), ("batch.size", &bytes.to_string())];
        let producer = topic.kafka.client(&defaults, &fixed)?;
        let ledger = group.map(|_| consumer);
        let publisher = Self { limits, topic: topic.clone(), producer, ledger };

        // Left to itself, the producer looks for a new topic's leaders only once a second.
        let timeout = topic.kafka.timeout;
        (publisher.producer.client().fetch_metadata(Some(&topic.name), timeout))
            .map_err(|error| publisher.failed("reach", &error))?;
        if publisher.ledger.is_some() {
            (publisher.producer.init_transactions(timeout))
                .map_err(|error| publisher.failed("start transactions on", &error))?;
        }
        Ok(publisher)
    }

    pub(super) fn last_mark(&self) -> Result<Option<Mark>> {
        let Some(ledger) = &self.ledger else { return Ok(None) };
        let topic = &self.topic;
        let failed = |error| topic.failed("read what was published to", &error, ledger.context());
        let mut list = TopicPartitionList::new();
        list.add_partition(&topic.name, 0);
        let list = ledger.committed_offsets(list, topic.kafka.timeout).map_err(failed)?;
        let entry = list.find_partition(&topic.name, 0);
        let entry = entry.ok_or_else(|| failed(KafkaError::OffsetFetch(Code::UnknownPartition)))?;
        entry.error().map_err(failed)?;
        if entry.offset() == Offset::Invalid {
            return Ok(None);
        }
        serde_json::from_str(entry.metadata()).map(Some).map_err(|error| {
            Error::permanent(format_args!(
                "the group in which the sink to {topic} records its batches (its id, then \
                 `.published`) was written by something else: {error}"
            ))
        })
    }

    pub(super) fn publish(&self, batch: &PreparedBatch) -> Result<()> {
        let outcome = match &self.ledger {
            Some(ledger) => self.transact(ledger, batch, &serde_json::to_string(&batch.mark)?),
            None => self.deliver(batch),
        };
        let error = match outcome {
            Ok(()) => return Ok(()),
            Err(error) => self.failed("write to", &error),
        };
        // No next connection will abort it, and until its timeout it would hold up the consumers.
        if error.is_permanent() && self.ledger.is_some() {
            self.abort();
        }
        Err(error)
    }

    fn transact(&self, ledger: &Consumer, batch: &PreparedBatch, mark: &str) -> KafkaResult<()> {
        let timeout = self.topic.kafka.timeout;
        let group = ledger.group_metadata().ok_or(KafkaError::Global(Code::InvalidGroupId))?;
        let mut list = TopicPartitionList::new();
        let mut entry = list.add_partition(&self.topic.name, 0);
        entry.set_offset(Offset::Offset(0))?;
        entry.set_metadata(mark);

        self.producer.begin_transaction()?;
        self.deliver(batch).map_err(|error| self.abortable_error().unwrap_or(error))?;
        self.producer.send_offsets_to_transaction(&list, &group, timeout)?;
        self.producer.commit_transaction(timeout)
    }

    /// Why the transaction has failed, if it has: its records only say that they were purged.
    /// librdkafka tells in answer to any call, and this one sends nothing.
    fn abortable_error(&self) -> Option<KafkaError> {
        let refusal = self.producer.begin_transaction().err();
        refusal
            .filter(|error| matches!(error, KafkaError::Transaction(e) if e.txn_requires_abort()))
    }

    fn deliver(&self, batch: &PreparedBatch) -> KafkaResult<()> {
        for record in &batch.records {
            let send =
                || self.producer.send(record.addressed_to(&self.topic.name)).map_err(|e| e.0);
            match send() {
                Err(KafkaError::MessageProduction(Code::QueueFull)) => {
                    self.drain()?;
                    send()?;
                }
                // An earlier record's failure is the cause, if there was one.
                Err(error) => return self.drain().and(Err(error)),
                Ok(()) => {}
            }
        }
        self.drain()
    }

    /// Waits until every record is acknowledged, for as long as there is progress. rdkafka's own
    /// `flush` takes at least 100 ms, and does not report a failed record.
    fn drain(&self) -> KafkaResult<()> {
        let (mut fewest, mut since) = (i32::MAX, Instant::now());
        loop {
            if let Some(error) = self.producer.context().take_undelivered() {
                return Err(error);
            }
            match self.producer.in_flight_count() {
                0 => return Ok(()),
                left if left < fewest => (fewest, since) = (left, Instant::now()),
                _ if since.elapsed() < self.topic.kafka.timeout => {}
                _ => return Err(KafkaError::Flush(Code::OperationTimedOut)),
            }
            self.producer.poll(Duration::from_millis(2));
        }
    }

    fn abort(&self) {
        let timeout = self.topic.kafka.timeout;
        self.producer.purge(PurgeConfig::default().queue());
        let aborted =
            self.producer.flush(timeout).and_then(|()| self.producer.abort_transaction(timeout));
        if let Err(error) = aborted {
            tracing::warn!("{}", self.failed("abort a transaction on", &error));
        }
    }

    fn failed(&self, verb: &str, error: &KafkaError) -> Error {
        self.producer.poll(Duration::from_millis(2));
        // After a fatal error, calls and records fail with codes that hide it.
        let fatal = self.producer.client().fatal_error().map(|(code, _)| KafkaError::Global(code));
        self.topic.failed(verb, fatal.as_ref().unwrap_or(error), self.producer.context())
    }
}
