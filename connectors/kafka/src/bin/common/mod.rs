//! The events of the Yahoo streaming benchmark, and the bare rdkafka calls that put them in a topic.

use std::{collections::BTreeMap, time::Duration};

use futures_executor::block_on;
use rdkafka::{
    ClientConfig,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    client::DefaultClientContext,
    error::RDKafkaErrorCode,
    producer::{FutureProducer, FutureRecord},
};
use serde_json::json;
use stormglass::{Error, Result, Time};
use uuid::Uuid;

pub const PARTITIONS: i32 = 4;
pub const TIMEOUT: Duration = Duration::from_secs(10);
const CAMPAIGNS: usize = 100;
const ADS_PER_CAMPAIGN: usize = 10;

/// The same ads and campaigns in every run.
pub struct Generator {
    pub campaigns: BTreeMap<Uuid, Uuid>,
    /// In place of JSON.
    pub avro: Option<stormglass_avro::Encoder>,
    ads: Vec<Uuid>,
    random: fastrand::Rng,
}

impl Generator {
    pub fn new() -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let mut ids = |count| Vec::from_iter((0..count).map(|_| Uuid::from_u128(random.u128(..))));
        let (campaigns, ads) = (ids(CAMPAIGNS), ids(CAMPAIGNS * ADS_PER_CAMPAIGN));
        let campaigns = ads.iter().copied().zip(campaigns.into_iter().cycle()).collect();
        Self { campaigns, avro: None, ads, random }
    }

    fn event(&mut self, time: Time) -> Result<Vec<u8>> {
        let random = &mut self.random;
        let event = json!({
            "user_id": Uuid::from_u128(random.u128(..)),
            "page_id": Uuid::from_u128(random.u128(..)),
            "ad_id": random.choice(&self.ads),
            "ad_type": random.choice(["banner", "modal", "sponsored-search", "mail", "mobile"]),
            "event_type": random.choice(["view", "click", "purchase"]),
            "event_time": time.as_millis().to_string(),
            "ip_address": "192.0.2.1",
        });
        self.avro.as_ref().map_or_else(|| Ok(event.to_string().into()), |avro| avro.encode(&event))
    }

    /// Writes an event for each of `times`, and waits until Kafka has them all.
    pub fn send(
        &mut self,
        producer: &FutureProducer,
        topic: &str,
        times: impl Iterator<Item = Time>,
    ) -> Result<()> {
        let deliveries = times.map(|time| {
            // The key spreads the events: a partition without any would hold the windows open.
            let (key, event) = (self.random.u32(..).to_be_bytes(), self.event(time)?);
            let record = FutureRecord::to(topic).key(&key).payload(&event);
            producer.send_result(record).map_err(|(error, _)| Error::from(error))
        });
        for delivery in deliveries.collect::<Result<Vec<_>, _>>()? {
            block_on(delivery)?.map_err(|(error, _)| error)?;
        }
        Ok(())
    }
}

pub fn config(brokers: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", brokers).set("allow.auto.create.topics", "false");
    config
}

pub fn producer(brokers: &str) -> Result<FutureProducer> {
    Ok(config(brokers).set("enable.idempotence", "true").create()?)
}

/// Leaves a topic that exists as it is.
pub fn create_topic(brokers: &str, name: &str) -> Result<()> {
    let admin: AdminClient<DefaultClientContext> = config(brokers).create()?;
    let topic = NewTopic::new(name, PARTITIONS, TopicReplication::Fixed(-1));
    let options = AdminOptions::new().request_timeout(Some(TIMEOUT));
    let cause = match block_on(admin.create_topics([&topic], &options)).map(|mut all| all.pop()) {
        Ok(Some(Ok(_) | Err((_, RDKafkaErrorCode::TopicAlreadyExists)))) => return Ok(()),
        Ok(Some(Err((_, code)))) => code.to_string(),
        Ok(None) => "no answer".into(),
        Err(error) => error.to_string(),
    };
    Err(Error::new(format_args!("cannot create topic `{name}` of Kafka at {brokers}: {cause}")))
}
