//! Measures the spout in a topology beside a bare rdkafka consumer, or on Avro beside Kafka's own
//! tool, and prints a Markdown table.

#[allow(dead_code, reason = "the table of campaigns is for the other program")]
mod common;

use std::{num::NonZeroUsize, process::Command, time::Instant};

use futures_executor::block_on;
use rdkafka::{
    Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions},
    client::DefaultClientContext,
    consumer::{BaseConsumer, Consumer},
};
use serde_json::json;
use stormglass::prelude::{clap::Parser, *};
use stormglass_kafka::{Avro, Bytes, Kafka, KafkaSpout, Record};

use common::{Generator, PARTITIONS, TIMEOUT};

const CHUNK: usize = 10_000;

/// Fills a new topic, reads it in alternating pairs of runs, and deletes it
#[derive(Parser)]
struct Args {
    /// Kafka's addresses, separated by commas
    #[arg(long, default_value = "127.0.0.1:19092")]
    brokers: String,
    /// Records in the topic, of about 250 bytes each
    #[arg(long, default_value = "2000000")]
    records: NonZeroUsize,
    /// Pairs of runs
    #[arg(long, default_value = "7")]
    pairs: NonZeroUsize,
    /// Decode Avro under this schema registry, beside Kafka's ConsumerPerformance on the CLASSPATH
    #[arg(long, value_name = "URL")]
    registry: Option<String>,
}

#[derive(Clone)]
struct Input {
    brokers: String,
    topic: String,
    records: u64,
    registry: Option<String>,
}

/// The records and the bytes of their values.
#[derive(Default)]
struct Size;

impl Aggregate for Size {
    type In = Record<Vec<u8>>;
    type Value = (u64, u64);

    fn init(&self, record: &Record<Vec<u8>>) -> (u64, u64) {
        (1, record.value.len() as u64)
    }

    fn combine(&self, size: &mut (u64, u64), other: (u64, u64)) {
        *size = (size.0 + other.0, size.1 + other.1);
    }
}

topology! {
    #[semantics(exactly_once)]
    topology Sizes(input: Input) {
        spout records: KafkaSpout<Bytes> =
            KafkaSpout::new(&Kafka::new(&input.brokers), &input.topic).stop_at_end(true);
        state sizes: Transactional<i32, Size>;

        records.Good -> sizes by fields(partition);
        records.Bad -> _;
    }
}

fn read_in_topology(input: &Input) -> Result<(u64, u64)> {
    let (done, mut total) = (Sizes::run(input.clone(), Options::new().workers(2))?, (0, 0));
    done.sizes
        .iter()
        .try_for_each(|entry| entry.map(|(_, size)| Size.combine(&mut total, size)))?;
    Ok(total)
}

#[derive(serde::Deserialize)]
struct Event {
    ad_id: String,
}

topology! {
    #[semantics(exactly_once)]
    topology Ads(input: (Kafka, String)) {
        spout events: KafkaSpout<Avro<Event>> = KafkaSpout::new(&input.0, &input.1).stop_at_end(true);
        state counts: Transactional<String, Count>;

        events.Good -> counts by fields(value.ad_id);
        events.Bad -> _;
    }
}

fn read_avro(input: &Input) -> Result<(u64, u64)> {
    let kafka = input.registry.iter().fold(Kafka::new(&input.brokers), Kafka::schema_registry);
    let done = Ads::run((kafka, input.topic.clone()), Options::new().workers(2))?;
    Ok((done.counts.iter().map(|entry| Ok(entry?.1)).sum::<Result<_>>()?, 0))
}

/// It decodes nothing. Its last line has the count of records in its fifth cell.
fn read_with_tool(input: &Input) -> Result<(u64, u64)> {
    let mut tool = Command::new("java");
    tool.args(["org.apache.kafka.tools.ConsumerPerformance", "--bootstrap-server", &input.brokers]);
    let output =
        tool.args(["--topic", &input.topic, "--messages", &input.records.to_string()]).output()?;
    let count = str::from_utf8(&output.stdout)?
        .lines()
        .last()
        .and_then(|line| line.split(", ").nth(4)?.parse().ok());
    Ok((count.ok_or_else(|| Error::new(String::from_utf8_lossy(&output.stderr)))?, 0))
}

/// Registers the events' schema, whose fields are all text.
fn encoder(registry: &str, topic: &str) -> Result<stormglass_avro::Encoder> {
    let names =
        ["user_id", "page_id", "ad_id", "ad_type", "event_type", "event_time", "ip_address"];
    let schema = json!({ "type": "record", "name": "Event", "fields": names.map(|name| json!({ "name": name, "type": "string" })) });
    let (body, url) = (
        json!({ "schema": schema.to_string() }).to_string(),
        format!("{registry}/subjects/{topic}/versions"),
    );
    Command::new("curl").args(["--json", &body, &url]).output()?;
    stormglass_avro::Encoder::new(registry, topic)
}

/// One thread that polls, and copies nothing.
fn read_bare(input: &Input) -> Result<(u64, u64)> {
    let mut config = common::config(&input.brokers);
    config.set("group.id", &input.topic).set("enable.auto.commit", "false");
    // The defaults would rest for a second whenever the queue is full, and so flatter the spout.
    config.set("fetch.queue.backoff.ms", "10").set("fetch.wait.max.ms", "20");
    let consumer: BaseConsumer = config.create()?;
    consumer.fetch_metadata(Some(&input.topic), TIMEOUT)?;
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_range(&input.topic, 0, PARTITIONS - 1);
    partitions.set_all_offsets(Offset::Offset(0))?;
    consumer.assign(&partitions)?;
    let (mut records, mut bytes) = (0, 0);
    while records < input.records {
        let message = consumer.poll(TIMEOUT).ok_or_else(|| Error::new("records are missing"))??;
        (records, bytes) = (records + 1, bytes + message.payload_len() as u64);
    }
    Ok((records, bytes))
}

/// The seconds of the spout and of the bare consumer, from connecting to closing.
fn pair(input: &Input, nth: usize) -> Result<[f64; 2]> {
    let (mut seconds, mut totals) = ([0.0; 2], [(0, 0); 2]);
    for side in [nth % 2, 1 - nth % 2] {
        let began = Instant::now();
        let sides = if input.registry.is_some() {
            [read_avro, read_with_tool]
        } else {
            [read_in_topology, read_bare]
        };
        totals[side] = sides[side](input)?;
        seconds[side] = began.elapsed().as_secs_f64();
    }
    match totals[0] == totals[1] {
        true => Ok(seconds),
        false => Err(Error::new(format_args!("the records and bytes differ: {totals:?}"))),
    }
}

fn measure(input: &Input, pairs: usize) -> Result<()> {
    let (mut generator, producer) = (Generator::new(), common::producer(&input.brokers)?);
    generator.avro = input.registry.as_ref().map(|url| encoder(url, &input.topic)).transpose()?;
    for first in (0..input.records).step_by(CHUNK) {
        let numbers = (first..input.records).take(CHUNK);
        generator.send(&producer, &input.topic, numbers.map(|n| Time::from_secs(n as i64)))?;
    }
    // The broker's JVM is slow until it has served a while.
    pair(input, 0)?;
    let runs = (0..pairs).map(|nth| pair(input, nth)).collect::<Result<Vec<_>>>()?;
    let sorted = |value: fn(&[f64; 2]) -> f64| {
        let mut values: Vec<_> = runs.iter().map(value).collect();
        values.sort_by(f64::total_cmp);
        (values[(pairs - 1) / 2].midpoint(values[pairs / 2]), values[0], values[pairs - 1])
    };
    let (median, min, max) = sorted(|run| run[1] / run[0]);
    let [spout, bare] = [sorted(|run| run[0]), sorted(|run| run[1])]
        .map(|(seconds, ..)| input.records as f64 / seconds / 1e6);
    println!("| Spout / bare | Min to max | Spout | Bare |\n|---|---|---|---|");
    println!("| {median:.2} | {min:.2} to {max:.2} | {spout:.2} M/s | {bare:.2} M/s |");
    Ok(())
}

fn main() -> Result<()> {
    let Args { brokers, records, pairs, registry } = Args::parse();
    let topic = format!("spout-rate-{}", uuid::Uuid::new_v4());
    let input = Input { brokers, topic, records: records.get() as u64, registry };
    common::create_topic(&input.brokers, &input.topic)?;
    let outcome = measure(&input, pairs.get());
    let admin: AdminClient<DefaultClientContext> = common::config(&input.brokers).create()?;
    let deleted = block_on(admin.delete_topics(&[&input.topic], &AdminOptions::new()));
    outcome.and(deleted.map(drop).map_err(Error::from))
}
