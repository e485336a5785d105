use std::{net::TcpListener, time::Duration};

use stormglass::{Result, Sink};

use crate::{assert_stops, job::Job, patiently, topic::shared_broker};
use stormglass_kafka::{Kafka, KafkaSink, KafkaSpout, Text};

/// How a spout and a sink fare at their first use.
pub fn first_use(kafka: &Kafka, topic: &str) -> [Result<()>; 2] {
    let mut sink = KafkaSink::<Text>::exactly_once(kafka, topic, "first-use");
    [
        Job::new(|| KafkaSpout::<Text>::new(kafka, topic)).map(drop),
        patiently(|| sink.prepare(1)).map(drop),
    ]
}

fn assert_both_stop(kafka: &Kafka, topic: &str, words: &[&str]) {
    first_use(kafka, topic).into_iter().for_each(|outcome| assert_stops(outcome, words));
}

#[test]
fn a_wrong_address_is_named() {
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = mute.local_addr().unwrap().to_string();
    let kafka = Kafka::new(&address).timeout(Duration::from_millis(500));
    assert_both_stop(&kafka, "events", &["cannot reach", &address]);
    assert_both_stop(&Kafka::new(" "), "events", &["brokers is empty"]);
}

#[test]
fn a_wrong_topic_is_named_and_not_created() {
    let kafka = Kafka::new(shared_broker());
    for _ in 0..2 {
        assert_both_stop(&kafka, "no-such-topic", &["`no-such-topic`", "does not exist"]);
    }
    for name in ["", "two words", "a/b", "nul\0", &"x".repeat(600)] {
        assert_both_stop(&kafka, name, &["is no Kafka topic"]);
    }
}

#[test]
fn a_property_that_would_break_a_guarantee_is_refused() {
    let kafka = Kafka::new(shared_broker()).set("isolation.level", "read_uncommitted");
    assert_both_stop(&kafka, "events", &["`isolation.level` cannot be set"]);
}

#[test]
fn a_misspelt_property_is_named_without_its_value() {
    let kafka = Kafka::new(shared_broker()).set("sasl.pasword", "hunter2");
    let mut shown = format!("{kafka} {:?}", KafkaSpout::<Text>::new(&kafka, "events"));
    for outcome in first_use(&kafka, "events") {
        shown += &format!("{outcome:?}");
        assert_stops(outcome, &["`sasl.pasword`"]);
    }
    assert!(!shown.contains("hunter2"), "{shown}");
}
