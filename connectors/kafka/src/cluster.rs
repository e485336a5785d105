//! The settings that every client of one cluster shares. No message shows a property's value.

use std::{collections::BTreeMap, fmt, time::Duration};

use rdkafka::{ClientConfig, config::FromClientConfigAndContext, error::KafkaError};
use stormglass_core::{Error, Result};

use crate::client::Events;

/// The properties that the guarantees rest on, each with what to do instead.
const RESERVED: [(&str, &str); 11] = [
    ("allow.auto.create.topics", "create the topic first"),
    ("auto.offset.reset", "use `KafkaSpout::start`"),
    ("bootstrap.servers", "pass the addresses to `Kafka::new`"),
    ("enable.auto.commit", "offsets are committed with the state"),
    ("enable.idempotence", "it is always on"),
    ("enable.partition.eof", "it is always on"),
    ("group.id", "use `KafkaSpout::group`"),
    ("group.protocol", "the spout never joins its group"),
    ("isolation.level", "only committed records are read"),
    ("metadata.broker.list", "pass the addresses to `Kafka::new`"),
    ("transactional.id", "use `KafkaSink::exactly_once`"),
];

pub(crate) type Properties<'a> = &'a [(&'a str, &'a str)];

/// A cluster's addresses, and the properties with which it is reached.
pub(crate) type Identity = (String, BTreeMap<String, String>);

/// How to reach a Kafka cluster. It converts from its addresses, so it can be a `clap` argument.
#[derive(Clone)]
pub struct Kafka {
    brokers: String,
    properties: BTreeMap<String, String>,
    pub(crate) timeout: Duration,
    #[cfg(feature = "avro")]
    pub(crate) registry: Option<String>,
}

impl Kafka {
    /// The cluster at these `host:port` addresses, separated by commas.
    pub fn new(brokers: impl Into<String>) -> Self {
        let timeout = Duration::from_secs(5);
        Self {
            brokers: brokers.into(),
            properties: BTreeMap::new(),
            timeout,
            #[cfg(feature = "avro")]
            registry: None,
        }
    }

    /// Sets a librdkafka property, such as `security.protocol` or `sasl.password`. One that is
    /// unknown, or that would break a guarantee, stops the run at its start.
    #[must_use]
    pub fn set(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties.insert(name.into(), value.into());
        self
    }

    /// How long the cluster may take to answer before it counts as down. The default is 5 s, and
    /// the most is an hour.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.min(Duration::from_secs(3600));
        self
    }

    /// The URL of the schema registry that [`Avro`](crate::Avro) asks. It may hold a user and a password.
    #[cfg(feature = "avro")]
    #[must_use]
    pub fn schema_registry(mut self, url: impl Into<String>) -> Self {
        self.registry = Some(url.into());
        self
    }

    pub(crate) fn identity(&self) -> Identity {
        (self.brokers.clone(), self.properties.clone())
    }

    /// librdkafka also takes a topic's property with `topic.` before it, and gets the two spellings
    /// in no fixed order.
    fn sets(&self, name: &str) -> bool {
        self.properties.keys().any(|key| key == name || key.strip_prefix("topic.") == Some(name))
    }

    /// The value that a producer will have.
    pub(crate) fn property(&self, name: &str) -> Result<String> {
        let config = self.config(&[], &[])?.create_native_config();
        config.and_then(|config| config.get(name)).map_err(|error| self.misconfigured(error))
    }

    /// The user's properties override `defaults`, and `fixed` overrides both.
    fn config(&self, defaults: Properties, fixed: Properties) -> Result<ClientConfig> {
        if self.brokers.trim().is_empty() {
            return Err(Error::permanent("the list of Kafka brokers is empty: give host:port"));
        }
        if let Some((name, advice)) = RESERVED.iter().find(|(name, _)| self.sets(name)) {
            return Err(Error::permanent(format_args!(
                "the Kafka property `{name}` cannot be set: {advice}"
            )));
        }
        let shared = [
            ("bootstrap.servers", self.brokers.as_str()),
            ("allow.auto.create.topics", "false"),
            ("client.id", "stormglass"),
            ("reconnect.backoff.max.ms", "1000"),
        ];
        let users = self.properties.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let defaults = shared.iter().chain(defaults).filter(|(name, _)| !self.sets(name));
        let all = defaults.copied().chain(users).chain(fixed.iter().copied());
        Ok(all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    pub(crate) fn client<C>(&self, defaults: Properties, fixed: Properties) -> Result<C>
    where
        C: FromClientConfigAndContext<Events>,
    {
        let config = self.config(defaults, fixed)?;
        config.create_with_context(Events::default()).map_err(|error| self.misconfigured(error))
    }

    fn misconfigured(&self, error: KafkaError) -> Error {
        match error {
            // Its own text ends with the value, which may be a password under a misspelt name.
            KafkaError::ClientConfig(_, reason, name, _) => {
                Error::permanent(format_args!("the Kafka property `{name}` is refused: {reason}"))
            }
            error => Error::permanent(format_args!("{self}: {error}")),
        }
    }
}

impl From<&str> for Kafka {
    fn from(brokers: &str) -> Self {
        Self::new(brokers)
    }
}

impl fmt::Display for Kafka {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kafka at {}", self.brokers)
    }
}

impl fmt::Debug for Kafka {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kafka")
            .field("brokers", &self.brokers)
            .field("properties", &self.properties.keys())
            .field("timeout", &self.timeout)
            .finish()
    }
}
