//! One topic as a client sees it, and the class of each failure.
//!
//! A cluster that has never answered this process is taken for a wrong setting, which stops the
//! run. Once it has answered, silence is an outage, which pauses the run.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use rdkafka::{
    ClientContext,
    admin::{AdminClient, AdminOptions, ResourceSpecifier},
    config::RDKafkaLogLevel,
    consumer::{BaseConsumer, Consumer as _, ConsumerContext},
    error::{KafkaError, RDKafkaErrorCode as Code},
    metadata::Metadata,
    producer::{DeliveryResult, ProducerContext},
};
use stormglass_core::{Error, Result};

use crate::{
    Kafka,
    cluster::{Identity, Properties},
};

/// Kept for the process, because spouts and sinks are rebuilt after a failure, even in an outage.
static ANSWERED: Mutex<BTreeSet<Identity>> = Mutex::new(BTreeSet::new());

const LOOK_AGAIN: Duration = Duration::from_millis(100);

/// A range that ends in a gap is complete only once a fetch has come back empty.
const SHORT_WAIT: &str = "20";

/// Before 3.8, a broker cancels a read from tiered storage when the fetch's wait is over (KAFKA-15776).
fn fetch_wait(settings: &BTreeMap<String, String>) -> &'static str {
    let may_be_tiered =
        settings.is_empty() || settings.get("remote.storage.enable").is_some_and(|on| on == "true");
    if may_be_tiered { "500" } else { SHORT_WAIT }
}

pub(crate) type Consumer = BaseConsumer<Events>;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What librdkafka tells only through callbacks, which run inside `poll`.
#[derive(Default)]
pub(crate) struct Events {
    logged: AtomicBool,
    trouble: Mutex<Option<String>>,
    end_of_partition: Mutex<Option<i64>>,
    undelivered: Mutex<Option<KafkaError>>,
}

impl Events {
    /// The offset of the end-of-partition event that was just polled.
    pub(crate) fn take_end_of_partition(&self) -> Option<i64> {
        lock(&self.end_of_partition).take()
    }

    /// Why the first record that could not be delivered failed.
    pub(crate) fn take_undelivered(&self) -> Option<KafkaError> {
        lock(&self.undelivered).take()
    }
}

impl ClientContext for Events {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        self.logged.store(true, Ordering::Relaxed);
        tracing::debug!("librdkafka: {facility} {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            // rdkafka drops the event's offset, and passes on only this text.
            Some(Code::PartitionEOF) => {
                let offset = reason.split_once("at offset ").and_then(|s| s.1.split(' ').next());
                *lock(&self.end_of_partition) = offset.and_then(|digits| digits.parse().ok());
            }
            // It follows the event that names the cause.
            Some(Code::AllBrokersDown) => {}
            _ => *lock(&self.trouble) = Some(reason.to_owned()),
        }
    }
}

impl ConsumerContext for Events {}

impl ProducerContext for Events {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            lock(&self.undelivered).get_or_insert_with(|| error.clone());
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Topic {
    pub(crate) kafka: Kafka,
    pub(crate) name: String,
}

impl Topic {
    /// A consumer that never joins `group`, and commits only when told to.
    pub(crate) fn consumer(&self, group: Option<&str>, fixed: Properties) -> Result<Consumer> {
        self.waiting_consumer(group, fixed, SHORT_WAIT)
    }

    /// A consumer for the topic's records.
    pub(crate) fn fetcher(&self, group: &str, fixed: Properties) -> Result<Consumer> {
        self.waiting_consumer(Some(group), fixed, fetch_wait(&self.describe()?))
    }

    fn waiting_consumer(
        &self,
        group: Option<&str>,
        fixed: Properties,
        wait: &str,
    ) -> Result<Consumer> {
        let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if !(1..=249).contains(&self.name.len()) || !self.name.bytes().all(legal) {
            return Err(Error::permanent(format_args!(
                "{:?} is no Kafka topic: a name has 1 to 249 letters, digits, `.`, `_` or `-`",
                self.name
            )));
        }
        if group == Some("") {
            return Err(Error::permanent(format_args!("the consumer group for {self} is empty")));
        }
        let defaults = [
            // Without it, a record that a broker's disk has damaged is read as it is.
            ("check.crcs", "true"),
            ("fetch.wait.max.ms", wait),
            // These bound each partition's queue, and refill it before it runs dry.
            ("queued.max.messages.kbytes", "8192"),
            ("queued.min.messages", "50000"),
            ("fetch.queue.backoff.ms", "10"),
            // These bound a commit of offsets, which takes no timeout.
            ("session.timeout.ms", "6000"),
            ("socket.timeout.ms", "20000"),
        ];
        let mut all = vec![("enable.auto.commit", "false"), ("isolation.level", "read_committed")];
        // The newer protocol refuses `session.timeout.ms`, and is to become the default.
        all.push(("group.protocol", "classic"));
        all.extend(group.map(|group| ("group.id", group)));
        all.extend(fixed);
        self.kafka.client(&defaults, &all)
    }

    /// Asks the cluster, and so also checks the address, the credentials and the topic's name.
    /// A broker may learn late of a new topic, so it is missing only after the timeout.
    pub(crate) fn count_partitions(&self, consumer: &Consumer) -> Result<i32> {
        let began = Instant::now();
        loop {
            match self.look_up(consumer)? {
                Some(count) => return Ok(count),
                None if began.elapsed() < self.kafka.timeout => thread::sleep(LOOK_AGAIN),
                None => return Err(Error::permanent(format_args!("{self} does not exist"))),
            }
        }
    }

    fn look_up(&self, consumer: &Consumer) -> Result<Option<i32>> {
        let answer = consumer.fetch_metadata(Some(&self.name), self.kafka.timeout);
        serve_events(consumer)?;
        let metadata = answer.map_err(|error| {
            let error = self.failed("reach", &error, consumer.context());
            let has_answered = lock(&ANSWERED).contains(&self.kafka.identity());
            if has_answered { error } else { Error::permanent(error) }
        })?;
        lock(&ANSWERED).insert(self.kafka.identity());
        lock(&consumer.context().trouble).take();

        let topic = metadata.topics().first();
        match topic.and_then(|topic| topic.error()).map(Code::from) {
            Some(Code::UnknownTopicOrPartition) => Ok(None),
            Some(code) => Err(self.failed("find", &KafkaError::Global(code), consumer.context())),
            None => topic
                .and_then(|topic| topic.partitions().iter().map(|p| p.id() + 1).max())
                .map(Some)
                .ok_or_else(|| Error::unavailable(format_args!("{self} has no partitions yet"))),
        }
    }

    /// The topic's settings. Without the right `DescribeConfigs` there are none.
    pub(crate) fn describe(&self) -> Result<BTreeMap<String, String>> {
        let admin: AdminClient<Events> = self.kafka.client(&[], &[])?;
        let (client, timeout) = (admin.inner(), self.kafka.timeout);
        let answer = client.fetch_metadata(Some(&self.name), timeout).and_then(|metadata| {
            let options =
                AdminOptions::new().request_timeout(Some(timeout)).broker_id(leader(&metadata));
            let resources = [ResourceSpecifier::Topic(&self.name)];
            futures_executor::block_on(admin.describe_configs(&resources, &options))
        });
        match answer.map_err(|error| self.failed("describe", &error, client.context())) {
            Ok(topics) => {
                let entries = topics.into_iter().flatten().flat_map(|topic| topic.entries);
                Ok(entries.filter_map(|entry| Some((entry.name, entry.value?))).collect())
            }
            // Not every service that speaks Kafka's protocol has this request.
            Err(error) if error.is_permanent() => Ok(BTreeMap::new()),
            Err(outage) => Err(outage),
        }
    }

    /// "cannot `verb` this topic", with the cause, as a permanent error or as an outage.
    pub(crate) fn failed(&self, verb: &str, error: &KafkaError, events: &Events) -> Error {
        let code = match error {
            KafkaError::AdminOp(code) => Some(*code),
            error => error.rdkafka_error_code(),
        };
        let mut message = match (error, code) {
            (KafkaError::Transaction(_), _) | (_, None) => format!("cannot {verb} {self}: {error}"),
            (_, Some(code)) => format!("cannot {verb} {self}: {code}"),
        };
        if let Some(trouble) = lock(&events.trouble).take().filter(|text| !message.contains(text)) {
            message = format!("{message}: {trouble}");
        }
        if code.is_some_and(outlasts_waiting) {
            Error::permanent(message)
        } else {
            Error::unavailable(message)
        }
    }
}

/// A broker to ask. Left to itself, librdkafka waits for a controller, which not every cluster names.
pub(crate) fn leader(metadata: &Metadata) -> Option<i32> {
    let partitions = metadata.topics().iter().flat_map(|topic| topic.partitions());
    partitions.map(|partition| partition.leader()).find(|&id| id >= 0)
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "topic `{}` of {}", self.name, self.kafka)
    }
}

/// Empties the consumer's own queue, which grows otherwise. Records have queues of their own.
pub(crate) fn serve_events(consumer: &Consumer) -> Result<()> {
    loop {
        match consumer.poll(Duration::ZERO) {
            // `None` also stands for a log line that was served, and errors wait behind those.
            None if !consumer.context().logged.swap(false, Ordering::Relaxed) => return Ok(()),
            None | Some(Err(_)) => {}
            Some(Ok(_)) => return Err(Error::new("a Kafka record missed its partition's queue")),
        }
    }
}

fn outlasts_waiting(code: Code) -> bool {
    matches!(
        code,
        Code::BadCompression
            | Code::BadMessage
            | Code::ClusterAuthorizationFailed
            | Code::GroupAuthorizationFailed
            | Code::InvalidArgument
            | Code::InvalidCommitOffsetSize
            | Code::InvalidGroupId
            | Code::InvalidMessage
            | Code::InvalidRecord
            | Code::InvalidRequest
            | Code::InvalidRequiredAcks
            | Code::InvalidTimestamp
            | Code::InvalidTopic
            | Code::InvalidTransactionTimeout
            | Code::MessageBatchTooLarge
            | Code::MessageSizeTooLarge
            | Code::NotImplemented
            | Code::OffsetMetadataTooLarge
            | Code::PolicyViolation
            | Code::TopicAuthorizationFailed
            | Code::TransactionalIdAuthorizationFailed
            | Code::UnsupportedCompressionType
            | Code::UnsupportedFeature
            | Code::UnsupportedForMessageFormat
            | Code::UnsupportedVersion
    )
}

#[test]
fn a_fetch_waits_long_unless_the_topic_is_known_to_be_local() {
    let wait = |settings: &[(&str, &str)]| {
        fetch_wait(&settings.iter().map(|&(name, value)| (name.into(), value.into())).collect())
    };
    let tiered = "remote.storage.enable";
    assert_eq!(
        [
            wait(&[]),
            wait(&[(tiered, "true")]),
            wait(&[(tiered, "false")]),
            wait(&[("retention.ms", "1")])
        ],
        ["500", "500", "20", "20"]
    );
}
