//! Fetches ranges. Compaction, aborted transactions and their markers leave gaps in the offsets,
//! so a range is complete only on proof: a record, or the partition's end, at or past its end.

use std::{
    collections::{HashMap, hash_map::Entry},
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use rdkafka::{
    Message, Offset, TopicPartitionList,
    consumer::{Consumer as _, base_consumer::PartitionQueue},
    error::{KafkaError, RDKafkaErrorCode as Code},
    message::{Headers, OwnedMessage},
};
use stormglass_core::{Error, Result, Time};

use super::Settings;
use crate::{
    BadRecord, Consumed, Header, Record,
    client::{Consumer, Events, serve_events},
    format::Decoder,
};

/// How many timeouts a fetch may take while the cluster still answers other requests. A slow link
/// or a long aborted transaction yields nothing for a while.
const MAX_SILENCES: u32 = 24;

pub(super) struct Reader<T> {
    decoder: Decoder<T>,
    cursors: HashMap<i32, Cursor>,
    fetcher: Fetcher,
}

struct Cursor {
    queue: PartitionQueue<Events>,
    /// The end of the last range.
    next: i64,
    /// Every record below this offset has left the queue.
    fetched: i64,
    /// The record that proved the last range complete by lying beyond it.
    ahead: Option<OwnedMessage>,
}

struct Fetcher {
    settings: Settings,
    consumer: Arc<Consumer>,
}

impl<T> Reader<T> {
    pub(super) fn new(settings: &Settings, decoder: Decoder<T>) -> Result<Self> {
        // librdkafka assigns partitions only under a group's name, even one that it never joins.
        let group = settings.group.as_deref().unwrap_or("stormglass");

        let fixed = [("enable.partition.eof", "true"), ("auto.offset.reset", "error")];
        let consumer = Arc::new(settings.topic.fetcher(group, &fixed)?);
        settings.topic.count_partitions(&consumer)?;
        let fetcher = Fetcher { settings: settings.clone(), consumer };
        Ok(Self { decoder, cursors: HashMap::new(), fetcher })
    }

    pub(super) fn read(
        &mut self,
        partition: i32,
        range: Range<i64>,
        out: &mut Vec<Consumed<T>>,
    ) -> Result<()> {
        let fetcher = &self.fetcher;
        let topic = &fetcher.settings.topic;
        serve_events(&fetcher.consumer)?;
        let cursor = match self.cursors.entry(partition) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(fetcher.assign(partition, range.start)?),
        };
        if cursor.next != range.start {
            fetcher.seek(cursor, partition, range.start)?;
        }
        if let Some(message) = cursor.ahead.take_if(|message| message.offset() < range.end) {
            out.push(decode(&message, &mut self.decoder)?);
        }

        let mut silences = 0;
        while cursor.fetched < range.end {
            match cursor.queue.poll(topic.kafka.timeout) {
                Some(Ok(message)) => {
                    silences = 0;
                    match message.offset() {
                        offset if offset < cursor.fetched => continue,
                        offset if offset < range.end => {
                            out.push(decode(&message, &mut self.decoder)?)
                        }
                        _ => cursor.ahead = Some(message.detach()),
                    }
                    cursor.fetched = message.offset() + 1;
                }
                // It may date from before the range was cut, so only its offset counts.
                Some(Err(KafkaError::PartitionEOF(_))) => {
                    let end = fetcher.consumer.context().take_end_of_partition();
                    cursor.fetched = cursor.fetched.max(end.unwrap_or(0));
                }
                Some(Err(error)) => {
                    let first = fetcher.first_after_loss(partition, cursor.fetched, &error)?;
                    fetcher.restart(partition, first)?;
                    cursor.fetched = first;
                }
                None if silences < MAX_SILENCES => {
                    silences += 1;
                    topic.count_partitions(&fetcher.consumer)?;
                }
                None => return Err(fetcher.failed(&KafkaError::Global(Code::OperationTimedOut))),
            }
        }
        cursor.next = range.end;
        Ok(())
    }
}

impl Fetcher {
    fn assign(&self, partition: i32, offset: i64) -> Result<Cursor> {
        let topic = &self.settings.topic;
        // The queue comes first, or early records would go to the consumer's own.
        let queue = (self.consumer.split_partition_queue(&topic.name, partition))
            .ok_or_else(|| Error::new(format_args!("{topic} has no partition {partition}")))?;
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&topic.name, partition, Offset::Offset(offset))?;
        self.consumer.incremental_assign(&list).map_err(|error| self.failed(&error))?;
        Ok(Cursor { queue, next: offset, fetched: offset, ahead: None })
    }

    fn seek(&self, cursor: &mut Cursor, partition: i32, offset: i64) -> Result<()> {
        let topic = &self.settings.topic;
        (self.consumer.seek(&topic.name, partition, Offset::Offset(offset), topic.kafka.timeout))
            .map_err(|error| self.failed(&error))?;
        (cursor.next, cursor.fetched, cursor.ahead) = (offset, offset, None);
        Ok(())
    }

    /// Where to go on, if a fetch has failed for deleted offsets and their loss is accepted.
    fn first_after_loss(&self, partition: i32, offset: i64, error: &KafkaError) -> Result<i64> {
        let topic = &self.settings.topic;
        if error.rdkafka_error_code() == Some(Code::AutoOffsetReset)
            && let Ok((first, end)) =
                self.consumer.fetch_watermarks(&topic.name, partition, topic.kafka.timeout)
        {
            self.settings.check_offset(partition, offset, first..end)?;
            if first > offset {
                return Ok(first);
            }
        }
        Err(self.failed(error))
    }

    /// librdkafka stops at a lost offset, and then refuses to seek.
    fn restart(&self, partition: i32, offset: i64) -> Result<()> {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.settings.topic.name, partition, Offset::Offset(offset))?;
        let restarted = self
            .consumer
            .incremental_unassign(&list)
            .and_then(|()| self.consumer.incremental_assign(&list));
        restarted.map_err(|error| self.failed(&error))
    }

    fn failed(&self, error: &KafkaError) -> Error {
        self.settings.topic.failed("read", error, self.consumer.context())
    }
}

fn decode<T>(message: &impl Message, decoder: &mut Decoder<T>) -> Result<Consumed<T>> {
    let (headers, value) = match headers(message) {
        Some(headers) => (headers, decoder(message.payload())?),
        None => (Vec::new(), Err(Error::new("the name of a header is not UTF-8"))),
    };
    Ok(match value {
        Ok(value) => Consumed::Good(record(message, headers, value)),
        Err(reason) => Consumed::Bad(BadRecord {
            topic: message.topic().to_owned(),
            reason: reason.to_string(),
            record: Box::new(record(message, headers, message.payload().map(<[u8]>::to_vec))),
        }),
    })
}

fn record<T>(message: &impl Message, headers: Vec<Header>, value: T) -> Record<T> {
    Record {
        value,
        key: message.key().map(<[u8]>::to_vec),
        headers,
        timestamp: Time::from_millis(message.timestamp().to_millis().unwrap_or(0)),
        partition: message.partition(),
        offset: message.offset(),
    }
}

fn headers(message: &impl Message) -> Option<Vec<Header>> {
    let Some(headers) = message.headers() else { return Some(Vec::new()) };
    let owned = (0..headers.count()).map(|index| headers.get(index)).map(|header| Header {
        name: header.key.to_owned(),
        value: header.value.map(<[u8]>::to_vec),
    });
    // rdkafka panics on a name that is not UTF-8, and offers no way to look first.
    catch_unwind(AssertUnwindSafe(|| owned.collect())).ok()
}
