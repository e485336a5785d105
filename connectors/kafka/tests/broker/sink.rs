use rdkafka::{Message as _, message::Headers, producer::Producer};
use stormglass::{Resuming, Sink, Time};

use crate::{
    PATIENCE, assert_stops, numbers, patiently,
    topic::{TestTopic, shared_broker},
};
use stormglass_kafka::{Json, KafkaSink, Message, PreparedBatch, Text};

pub fn sink(topic: &TestTopic) -> KafkaSink<Text> {
    KafkaSink::exactly_once(&topic.kafka, &topic.name, &topic.name)
}

/// A batch as it comes back from a store.
pub fn prepare(sink: &mut KafkaSink<Text>, txid: u64, values: &[String]) -> PreparedBatch {
    for value in values {
        patiently(|| sink.write(Message::new(value.clone()))).unwrap();
    }
    let batch = sink.prepare(txid).unwrap().unwrap();
    serde_json::from_str(&serde_json::to_string(&batch).unwrap()).unwrap()
}

pub fn publish(sink: &mut KafkaSink<Text>, batch: &PreparedBatch) {
    patiently(|| sink.publish(batch.clone())).unwrap();
}

#[test]
fn a_batch_shows_once_and_only_when_published() {
    let topic = TestTopic::new(1);
    let mut first = sink(&topic);
    let batches = [1, 2, 3].map(|n| prepare(&mut first, n.into(), &numbers(n * 2..n * 2 + 2)));
    assert!(first.prepare(4).unwrap().is_none());
    assert_eq!(topic.values(), numbers(0..0));
    for index in [0, 0, 1] {
        publish(&mut first, &batches[index]);
    }
    assert_eq!(topic.values(), numbers(2..6));

    // Each of these died between the state's commit and its record of the publication.
    for _ in 0..2 {
        let mut next = sink(&topic);
        batches.iter().for_each(|batch| publish(&mut next, batch));
        assert_eq!(topic.values(), numbers(2..8));
    }
}

#[test]
fn a_transaction_left_open_by_a_crash_is_aborted() {
    let topic = TestTopic::new(1);
    let batch = prepare(&mut sink(&topic), 1, &numbers(0..3));
    let dying = topic.producer(&[("transactional.id", &topic.name)]);
    dying.init_transactions(PATIENCE).unwrap();
    dying.begin_transaction().unwrap();
    topic.send_with(&dying, [topic.record().payload(b"0".as_slice())]);

    publish(&mut sink(&topic), &batch);
    assert_eq!(topic.values(), numbers(0..3));
}

#[test]
fn txids_may_start_again() {
    let topic = TestTopic::new(1);
    for (run, txid) in (0..).zip([7, 1, 1]) {
        let mut sink = sink(&topic);
        let batch = prepare(&mut sink, txid, &numbers(run..run + 1));
        publish(&mut sink, &batch);
    }
    assert_eq!(topic.values(), numbers(0..3));
}

#[test]
fn a_rebuilt_sink_may_prepare_before_older_batches_are_published() {
    let topic = TestTopic::new(1);
    let older = prepare(&mut sink(&topic), 1, &numbers(0..1));
    let mut rebuilt = sink(&topic);
    let newer = prepare(&mut rebuilt, 2, &numbers(1..2));
    for batch in [&older, &newer, &older, &newer] {
        publish(&mut rebuilt, batch);
    }
    assert_eq!(topic.values(), numbers(0..2));
}

#[test]
fn a_frozen_sink_that_wakes_writes_nothing() {
    let topic = TestTopic::new(1);
    let mut frozen = sink(&topic);
    let committed = prepare(&mut frozen, 1, &numbers(0..2));
    let mut successor = sink(&topic);
    publish(&mut successor, &committed);
    let second = prepare(&mut successor, 2, &numbers(2..3));
    publish(&mut successor, &second);

    assert_stops(patiently(|| frozen.publish(committed.clone())), &["taken over", &topic.name]);
    let third = prepare(&mut successor, 3, &numbers(3..4));
    publish(&mut successor, &third);
    assert_eq!(topic.values(), numbers(0..4));
}

#[test]
fn two_sinks_with_one_id_are_found_out() {
    let topic = TestTopic::new(1);
    let (mut one, mut other) = (sink(&topic), sink(&topic));
    let (ones, others) =
        (prepare(&mut one, 1, &numbers(0..1)), prepare(&mut other, 1, &numbers(1..2)));
    publish(&mut other, &others);
    assert_stops(patiently(|| one.publish(ones.clone())), &["an id of its own"]);
    let mut restarted = sink(&topic);
    assert_stops(patiently(|| restarted.publish(ones.clone())), &["an id of its own"]);
}

#[test]
fn a_store_that_is_behind_the_topic_is_noticed() {
    let topic = TestTopic::new(1);
    let disagrees = |mark: &Option<String>| {
        let (mut next, store) = (sink(&topic), Resuming::new("Job.out", mark.clone()));
        patiently(|| next.disagreement(&store)).unwrap().is_some()
    };
    assert!(!disagrees(&None));
    let mut first = sink(&topic);
    let [older, newer] = [1, 2].map(|txid| {
        let batch = prepare(&mut first, txid, &numbers(0..1));
        publish(&mut first, &batch);
        first.mark(&batch)
    });
    assert_eq!([&None, &older, &newer].map(disagrees), [true, true, false]);
}

#[test]
fn a_batch_may_be_larger_than_the_producers_queue() {
    let topic = TestTopic::new(1);
    let kafka = topic.kafka.clone().set("queue.buffering.max.messages", "100");
    let mut sink = KafkaSink::at_least_once(&kafka, &topic.name);
    let batch = prepare(&mut sink, 1, &numbers(0..1000));
    publish(&mut sink, &batch);
    assert_eq!(topic.values(), numbers(0..1000));
}

#[test]
fn messages_keep_their_parts() {
    let topic = TestTopic::on(&shared_broker(), 4, &[("retention.ms", "-1")]);
    let mut sink = KafkaSink::<Option<Json<[u8; 2]>>>::at_least_once(&topic.kafka, &topic.name);
    let time = Time::from_millis(1234);
    let full = Message::new(Some([1, 2])).key("foobar").header("h", [0xff]).timestamp(time);
    patiently(|| sink.write(full.clone())).unwrap();
    sink.write(Message::new(None).key("foobar")).unwrap();
    let stored = serde_json::to_value(sink.prepare(1).unwrap()).unwrap();
    sink.publish(serde_json::from_value(stored).unwrap()).unwrap();

    // Java's murmur2 of "foobar" is -790332482, which less its sign bit is 2 modulo 4.
    let [full, tombstone] = &topic.messages(2)[..] else { panic!("not in partition 2") };
    assert_eq!((full.key(), full.payload()), (Some(&b"foobar"[..]), Some(&b"[1,2]"[..])));
    let header = full.headers().unwrap().get(0);
    assert_eq!((header.key, header.value), ("h", Some(&[0xff][..])));
    assert_eq!(full.timestamp().to_millis(), Some(1234));
    assert_eq!(tombstone.payload(), None);
}

#[test]
fn a_batch_that_was_stored_in_format_1_is_published() {
    let stored = r#"{"mark": {"generation": 1, "txid": 7, "writer": "67e55044-10b1-426f-9247-bb680e5fe0c8"},
        "records": [{"key": "aw==", "value": "b25l", "headers": [["h", null]], "millis": 1234},
                    {"value": "dHdv"}]}"#;
    let topic = TestTopic::on(&shared_broker(), 1, &[("retention.ms", "-1")]);
    for _ in 0..2 {
        publish(&mut sink(&topic), &serde_json::from_str(stored).unwrap());
    }
    assert_eq!(topic.values(), ["one", "two"]);
    let first = &topic.messages(0)[0];
    assert_eq!((first.key(), first.timestamp().to_millis()), (Some(&b"k"[..]), Some(1234)));
    assert_eq!(first.headers().unwrap().get(0).key, "h");
}
