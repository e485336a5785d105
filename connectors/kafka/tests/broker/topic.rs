//! A topic of a test's own. It is filled and checked with bare rdkafka, not the code under test.

use std::time::Duration;

use futures_executor::block_on;
use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication},
    client::DefaultClientContext,
    consumer::{BaseConsumer, Consumer},
    error::{KafkaError, RDKafkaErrorCode},
    message::OwnedMessage,
    producer::{BaseProducer, BaseRecord, Producer},
};
use uuid::Uuid;

use crate::{PATIENCE, eventually};
use stormglass_kafka::Kafka;

pub struct TestTopic {
    pub name: String,
    pub kafka: Kafka,
    config: ClientConfig,
}

pub fn shared_broker() -> String {
    format!("127.0.0.1:{}", std::env::var("STORMGLASS_KAFKA_PORT").as_deref().unwrap_or("19092"))
}

impl TestTopic {
    pub fn new(partitions: i32) -> Self {
        Self::on(&shared_broker(), partitions, &[])
    }

    pub fn on(broker: &str, partitions: i32, settings: &[(&str, &str)]) -> Self {
        let topic = Self::unmade(broker);
        topic.create(partitions, TopicReplication::Fixed(1), settings);
        topic
    }

    pub fn unmade(broker: &str) -> Self {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", broker).set("allow.auto.create.topics", "false");
        Self { name: Uuid::new_v4().to_string(), kafka: Kafka::new(broker), config }
    }

    pub fn create(&self, partitions: i32, replicas: TopicReplication, settings: &[(&str, &str)]) {
        let mut new = NewTopic::new(&self.name, partitions, replicas);
        new.config = settings.to_vec();
        let options = AdminOptions::new().request_timeout(Some(Duration::from_secs(20)));
        // A broker that has missed its heartbeats on a busy machine takes no replica for a moment.
        let created = eventually("the broker takes replicas", || {
            let answer = block_on(self.admin().create_topics([&new], &options));
            let created = answer.expect("no broker: run `scripts/services start kafka`").remove(0);
            let is_fenced = matches!(created, Err((_, RDKafkaErrorCode::InvalidReplicationFactor)));
            (!is_fenced).then_some(created)
        });
        created.unwrap();
        self.await_leader(partitions - 1);
    }

    fn await_leader(&self, partition: i32) {
        let consumer: BaseConsumer = self.config.create().unwrap();
        eventually("the partition has a leader", || {
            consumer.fetch_watermarks(&self.name, partition, Duration::from_secs(1)).ok()
        });
    }

    /// The leader of partition 0, and how many replicas are in sync.
    pub fn leadership(&self) -> Option<(i32, usize)> {
        let metadata = self.admin().inner().fetch_metadata(Some(&self.name), PATIENCE).ok()?;
        let partition = metadata.topics().first()?.partitions().first()?;
        Some((partition.leader(), partition.isr().len()))
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config.create().unwrap()
    }

    pub fn grow_to(&self, partitions: usize) {
        let more = NewPartitions::new(&self.name, partitions);
        let grown = block_on(self.admin().create_partitions([&more], &AdminOptions::new()));
        grown.unwrap()[0].as_ref().unwrap();
        self.await_leader(partitions as i32 - 1);
    }

    pub fn delete_before(&self, offset: i64) {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.name, 0, Offset::Offset(offset)).unwrap();
        block_on(self.admin().delete_records(&list, &AdminOptions::new())).unwrap();
    }

    pub fn record(&self) -> BaseRecord<'_, [u8], [u8]> {
        BaseRecord::to(&self.name).partition(0)
    }

    pub fn send<'a>(&self, records: impl IntoIterator<Item = BaseRecord<'a, [u8], [u8]>>) {
        self.send_with(&self.producer(&[("enable.idempotence", "true")]), records);
    }

    pub fn producer(&self, settings: &[(&str, &str)]) -> BaseProducer {
        let mut config = self.config.clone();
        config.extend(settings.iter().map(|&(name, value)| (name.into(), value.into())));
        let producer: BaseProducer = config.create().unwrap();
        producer.client().fetch_metadata(Some(&self.name), PATIENCE).unwrap();
        producer
    }

    pub fn send_with<'a>(
        &self,
        producer: &BaseProducer,
        records: impl IntoIterator<Item = BaseRecord<'a, [u8], [u8]>>,
    ) {
        for record in records {
            producer.send(record).map_err(|refusal| refusal.0).unwrap();
        }
        producer.flush(PATIENCE).unwrap();
    }

    pub fn fill(&self, partition: i32, values: &[String]) {
        self.send(values.iter().map(|v| self.record().partition(partition).payload(v.as_bytes())));
    }

    /// All that a `read_committed` consumer sees now in one partition.
    pub fn messages(&self, partition: i32) -> Vec<OwnedMessage> {
        self.read(partition, "read_committed")
    }

    pub fn read(&self, partition: i32, isolation: &str) -> Vec<OwnedMessage> {
        let mut config = self.config.clone();
        config.set("group.id", "check").set("enable.auto.commit", "false");
        config.set("enable.partition.eof", "true").set("fetch.wait.max.ms", "10");
        let consumer: BaseConsumer = config.set("isolation.level", isolation).create().unwrap();
        consumer.fetch_metadata(Some(&self.name), PATIENCE).unwrap();
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.name, partition, Offset::Offset(0)).unwrap();
        consumer.assign(&list).unwrap();
        let mut messages = Vec::new();
        loop {
            match consumer.poll(PATIENCE).expect("the partition has no end") {
                Err(KafkaError::PartitionEOF(_)) => return messages,
                message => messages.push(message.unwrap().detach()),
            }
        }
    }

    /// The values in partition 0, once its last transaction marker is written.
    pub fn values(&self) -> Vec<String> {
        let end = |isolation| {
            let consumer: BaseConsumer =
                self.config.clone().set("isolation.level", isolation).create().unwrap();
            consumer.fetch_watermarks(&self.name, 0, Duration::from_secs(1)).ok()
        };
        eventually("no transaction is open", || {
            (end("read_committed")? == end("read_uncommitted")?).then_some(())
        });
        let text = |message: &OwnedMessage| message.payload_view::<str>().unwrap().unwrap().into();
        self.messages(0).iter().map(text).collect()
    }

    /// The offset in partition 0 of the group that is named after the topic.
    pub fn group_offset(&self) -> Offset {
        self.offset_of(&self.name)
    }

    pub fn offset_of(&self, group: &str) -> Offset {
        let consumer: BaseConsumer = self.config.clone().set("group.id", group).create().unwrap();
        let mut list = TopicPartitionList::new();
        list.add_partition(&self.name, 0);
        consumer.committed_offsets(list, PATIENCE).unwrap().elements()[0].offset()
    }
}
