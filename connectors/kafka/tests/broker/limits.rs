//! The sink against the limits of the client, the topic and the broker.

use std::time::{Duration, SystemTime};

use stormglass::{Sink, Time};
use stormglass_kafka::{KafkaSink, Message, Text};

use crate::{
    assert_stops, numbers, patiently,
    sink::{prepare, publish, sink},
    topic::{TestTopic, shared_broker},
};

#[test]
fn what_kafka_would_refuse_is_refused_before_the_commit() {
    let topic = TestTopic::new(1);
    let mut sink = sink(&topic);
    let largest = ["x".repeat(1_000_000 - 36)];
    let batch = prepare(&mut sink, 1, &largest);
    publish(&mut sink, &batch);
    assert!(topic.values() == largest);

    assert_stops(sink.write(Message::new(format!("{}x", largest[0]))), &["message.max.bytes"]);
    let ancient = Message::new(String::new()).timestamp(Time::UNIX_EPOCH);
    assert_stops(sink.write(ancient), &["timestamp 1970"]);
    assert!(sink.prepare(2).unwrap().is_none());

    let overflow = (0..300).try_for_each(|_| sink.write(Message::new(largest[0].clone())));
    assert_stops(overflow, &["256 MiB"]);
}

#[test]
fn a_batch_that_the_topic_refuses_stays_hidden_and_can_go_elsewhere() {
    let strict = TestTopic::on(&shared_broker(), 1, &[("max.message.bytes", "1000")]);
    let roomy = TestTopic::new(1);
    let values = ["small".to_owned(), "x".repeat(2000)];
    // As if the limit had been lowered since the commit.
    let batch = prepare(&mut sink(&roomy), 1, &values);
    let mut refused = sink(&strict);
    assert_stops(patiently(|| refused.publish(batch.clone())), &[&strict.name, "too large"]);
    assert_eq!(strict.values(), numbers(0..0));

    publish(&mut sink(&roomy), &batch);
    assert_eq!(roomy.values(), values);
}

#[test]
fn small_records_are_sent_in_batches_that_the_topic_takes() {
    let topic = TestTopic::on(&shared_broker(), 1, &[("max.message.bytes", "1000")]);
    let mut values = numbers(0..2000);
    values.push("x".repeat(1000 - 36 - 61));
    let mut writer = sink(&topic);
    let batch = prepare(&mut writer, 1, &values);
    publish(&mut writer, &batch);
    let large = "x".repeat(2000);
    assert_stops(writer.write(Message::new(large.clone())), &["`max.message.bytes` allows 1000"]);

    // The topic's limit is for the compressed size.
    let kafka = topic.kafka.clone().set("compression.type", "gzip");
    let mut writer = KafkaSink::exactly_once(&kafka, &topic.name, &topic.name);
    values.push(large);
    let batch = prepare(&mut writer, 2, &values[2001..]);
    publish(&mut writer, &batch);
    assert!(topic.values() == values);
}

#[test]
fn the_topics_rules_for_keys_and_timestamps_are_applied_before_the_commit() {
    let (now, hours) = (SystemTime::now(), Duration::from_secs(2 * 3600));
    let stamped = |time: SystemTime| Message::new("x".to_owned()).key("k").timestamp(time.into());
    let rules = [("cleanup.policy", "compact"), ("message.timestamp.before.max.ms", "3600000")];
    let strict = TestTopic::on(&shared_broker(), 1, &rules);
    let mut writer = sink(&strict);
    for (message, words) in [
        (Message::new("x".to_owned()), "has no key"),
        (stamped(now - hours), "`message.timestamp.before.max.ms`"),
        // Since Kafka 4, the default is an hour.
        (stamped(now + hours), "`message.timestamp.after.max.ms`"),
    ] {
        assert_stops(patiently(|| writer.write(message.clone())), &[&strict.name, words]);
    }

    let lax = TestTopic::on(&shared_broker(), 1, &[("message.timestamp.type", "LogAppendTime")]);
    for (topic, time) in [(strict, now + hours / 4), (lax, now + hours)] {
        let mut writer = sink(&topic);
        patiently(|| writer.write(stamped(time))).unwrap();
        let batch = writer.prepare(1).unwrap().unwrap();
        publish(&mut writer, &batch);
        assert_eq!(topic.values(), ["x"]);
    }
}

#[test]
fn a_transaction_timeout_over_the_brokers_limit_is_named() {
    let topic = TestTopic::new(1);
    let kafka = topic.kafka.clone().set("transaction.timeout.ms", "3600000");
    let mut writer = KafkaSink::<Text>::exactly_once(&kafka, &topic.name, &topic.name);
    assert_stops(patiently(|| writer.prepare(1)), &["Transaction timeout is larger"]);
}
