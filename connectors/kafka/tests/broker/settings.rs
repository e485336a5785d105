use std::{net::TcpListener, thread, time::Duration};

use rdkafka::admin::TopicReplication;
use stormglass::{Result, Sink};

use crate::{
    PATIENCE, assert_stops,
    job::Job,
    patiently,
    topic::{TestTopic, shared_broker},
};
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
    assert_both_stop(&kafka, "no-such-topic", &["`no-such-topic`", "does not exist"]);
    for name in ["", "two words", "a/b", "nul\0", &"x".repeat(600)] {
        assert_both_stop(&kafka, name, &["is no Kafka topic"]);
    }
}

#[test]
fn a_topic_that_the_broker_learns_of_late_is_found() {
    let topic = TestTopic::unmade(&shared_broker());
    let open = |kafka| Job::new(|| KafkaSpout::<Text>::new(kafka, &topic.name)).map(drop);
    let patient = topic.kafka.clone().timeout(PATIENCE);
    thread::scope(|scope| {
        let waiting = scope.spawn(|| open(&patient));
        assert_stops(open(&topic.kafka), &["does not exist"]);
        topic.create(1, TopicReplication::Fixed(1), &[]);
        waiting.join().unwrap().unwrap();
    });
}

#[test]
fn a_property_that_would_break_a_guarantee_is_refused() {
    for (name, value, words) in [
        ("isolation.level", "read_uncommitted", "`isolation.level` cannot be set"),
        ("topic.auto.offset.reset", "latest", "`auto.offset.reset` cannot be set"),
        ("group.protocol", "consumer", "`group.protocol` cannot be set"),
    ] {
        assert_both_stop(&Kafka::new(shared_broker()).set(name, value), "events", &[words]);
    }
    let topic = TestTopic::new(1);
    let [_, sink] = first_use(&topic.kafka.clone().set("acks", "1"), &topic.name);
    assert_stops(sink, &["`acks` must be set to `all`"]);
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
