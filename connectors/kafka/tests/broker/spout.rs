use rdkafka::{
    Message, Offset,
    message::{Header as RawHeader, OwnedHeaders},
    producer::Producer,
};
use stormglass::{OpaqueSpout, PartitionedSpout, Time};

use crate::{
    PATIENCE, assert_stops, eventually,
    job::{Job, values},
    numbers,
    topic::{TestTopic, shared_broker},
};
use stormglass_kafka::{Bytes, Consumed, Header, Json, KafkaSpout, Start, Text};

fn endless(topic: &TestTopic) -> KafkaSpout<Text> {
    KafkaSpout::new(&topic.kafka, &topic.name)
}

fn bounded(topic: &TestTopic) -> KafkaSpout<Text> {
    endless(topic).stop_at_end(true)
}

#[test]
fn stops_at_the_end_and_resumes_from_saved_positions() {
    let topic = TestTopic::new(3);
    topic.fill(0, &numbers(0..2500));
    topic.fill(2, &numbers(2500..4000));
    let mut first = Job::new(|| bounded(&topic)).unwrap();
    topic.fill(1, &numbers(4000..4010));

    let mut read = values(first.finish().unwrap());
    read.sort_by_key(|value| value.parse::<u32>().unwrap());
    assert_eq!(read, numbers(0..4000));
    let mut second = Job::resume(|| bounded(&topic), &first.positions).unwrap();
    assert_eq!(values(second.finish().unwrap()), numbers(4000..4010));
}

#[test]
fn ranges_hold_only_committed_records_in_any_order_of_reading() {
    let mut rng = fastrand::Rng::with_seed(6);
    let topic = TestTopic::new(1);
    let producer = topic.producer(&[("transactional.id", &topic.name)]);
    producer.init_transactions(PATIENCE).unwrap();
    let mut committed = Vec::new();
    for round in 0..12 {
        let batch = numbers(round * 10..round * 10 + rng.u32(1..7));
        producer.begin_transaction().unwrap();
        topic.send_with(&producer, batch.iter().map(|v| topic.record().payload(v.as_bytes())));
        if round < 11 && rng.bool() {
            producer.commit_transaction(PATIENCE).unwrap();
            committed.extend(batch);
        } else {
            producer.abort_transaction(PATIENCE).unwrap();
        }
    }
    producer.begin_transaction().unwrap();
    topic.send_with(&producer, [topic.record().payload(b"open".as_slice())]);

    for size in [1, 4, 1000] {
        let mut job = Job::new(|| bounded(&topic).range_size(size)).unwrap();
        assert_eq!(values(job.finish().unwrap()), committed);

        let mut order: Vec<usize> = (0..job.ranges.len()).collect();
        rng.shuffle(&mut order);
        for mut reader in [job.reader, bounded(&topic)] {
            let mut replayed = vec![Vec::new(); order.len()];
            for &index in &order {
                let (name, range) = job.ranges[index].clone();
                reader.read(&name, range, &mut replayed[index]).unwrap();
            }
            assert_eq!(values(replayed.concat()), committed);
        }
    }

    let mut job = Job::new(|| endless(&topic)).unwrap();
    assert_eq!(values(job.take(committed.len())), committed);
    producer.commit_transaction(PATIENCE).unwrap();
    assert_eq!(values(job.take(1)), ["open"]);
}

#[test]
fn an_old_end_of_partition_does_not_cut_a_range_short() {
    let topic = TestTopic::new(1);
    let mut job = Job::new(|| endless(&topic)).unwrap();
    for round in 0..4 {
        let batch = numbers(round * 3..round * 3 + 3);
        topic.fill(0, &batch);
        assert_eq!(values(job.take(3)), batch);
    }
}

#[test]
fn only_the_opaque_kind_reads_a_compacted_topic() {
    let settings =
        [("cleanup.policy", "compact"), ("min.cleanable.dirty.ratio", "0"), ("segment.ms", "1")];
    let topic = TestTopic::on(&shared_broker(), 1, &settings);
    let keyed = |key: &'static str| topic.record().key(key.as_bytes()).payload(key.as_bytes());
    topic.send(["a", "b", "b", "b", "b", "b", "c"].map(keyed));
    topic.send([keyed("d")]);
    let offsets = || topic.messages(0).iter().map(Message::offset).collect::<Vec<_>>();
    eventually("the topic is compacted", || (offsets() == [0, 5, 6, 7]).then_some(()));

    assert_stops(Job::new(|| bounded(&topic)), &[&topic.name, "is compacted", "OpaqueSpout"]);
    let opaque = || KafkaSpout::<Text, OpaqueSpout>::new(&topic.kafka, &topic.name);
    let mut job = Job::new(|| opaque().stop_at_end(true).range_size(2)).unwrap();
    assert_eq!(values(job.finish().unwrap()), ["a", "b", "c", "d"]);
}

#[test]
fn latest_skips_the_past_but_not_a_pause_or_a_new_partition() {
    let topic = TestTopic::new(1);
    topic.fill(0, &numbers(0..5));
    let latest = || endless(&topic).start(Start::Latest);
    let mut first = Job::new(latest).unwrap();
    first.step().unwrap();

    topic.fill(0, &numbers(5..7));
    topic.grow_to(2);
    topic.fill(1, &numbers(7..9));
    let mut second = Job::resume(latest, &first.positions).unwrap();
    for job in [&mut first, &mut second] {
        let mut read = values(job.take(4));
        read.sort();
        assert_eq!(read, numbers(5..9));
    }
}

#[test]
fn starts_at_a_time() {
    let topic = TestTopic::on(&shared_broker(), 2, &[("retention.ms", "-1")]);
    let stamped = |text: &'static str| {
        topic.record().payload(text.as_bytes()).timestamp(text.parse().unwrap())
    };
    topic.send([stamped("10"), stamped("20"), stamped("30"), stamped("15").partition(1)]);
    for (millis, expected) in [(20, &["20", "30"][..]), (31, &[]), (-1, &["10", "20", "30", "15"])]
    {
        let start = Start::At(Time::from_millis(millis));
        let mut job = Job::new(|| bounded(&topic).start(start)).unwrap();
        assert_eq!(values(job.finish().unwrap()), expected);
    }
}

#[test]
fn lost_offsets_stop_the_run_unless_accepted() {
    let topic = TestTopic::new(1);
    topic.fill(0, &numbers(0..10));
    let mut running = Job::new(|| bounded(&topic)).unwrap();
    running.step().unwrap();
    let saved = running.positions.clone();
    topic.delete_before(6);

    let words = ["offsets 0 to 5", "partition 0", &topic.name, "skip_lost"];
    assert_stops(running.finish(), &words);
    assert_stops(Job::resume(|| bounded(&topic), &saved), &words);
    let lenient = || bounded(&topic).skip_lost(true).range_size(4);
    let mut job = Job::resume(lenient, &saved).unwrap();
    assert_eq!(values(job.finish().unwrap()), numbers(6..10));
    assert_eq!(values(Job::new(|| bounded(&topic)).unwrap().finish().unwrap()), numbers(6..10));
}

#[test]
fn positions_that_the_topic_never_had_are_refused() {
    let topic = TestTopic::new(1);
    topic.fill(0, &numbers(0..3));
    for (partition, words) in [(0, "ends at offset 3"), (1, "is gone")] {
        let saved = format!(r#"{{"{}/{partition}": {{"offset": 4}}}}"#, topic.name);
        let saved = serde_json::from_str(&saved).unwrap();
        let lenient = || bounded(&topic).skip_lost(true);
        assert_stops(Job::resume(lenient, &saved), &[words, "created again"]);
    }
}

#[test]
fn another_topic_of_the_same_name_is_refused_however_long_it_is() {
    let [old, new] = [3, 10].map(|count| {
        let topic = TestTopic::new(1);
        topic.fill(0, &numbers(0..count));
        topic
    });
    let mut job = Job::new(|| bounded(&old)).unwrap();
    job.finish().unwrap();
    let saved = serde_json::to_string(&job.positions).unwrap().replace(&old.name, &new.name);
    let saved = serde_json::from_str(&saved).unwrap();
    assert_stops(Job::resume(|| bounded(&new), &saved), &["not the topic that was read before"]);
}

#[test]
fn unclean_leader_elections_are_refused_unless_loss_is_accepted() {
    let setting = "unclean.leader.election.enable";
    let topic = TestTopic::on(&crate::topic::shared_broker(), 1, &[(setting, "true")]);
    topic.fill(0, &numbers(0..3));
    assert_stops(Job::new(|| bounded(&topic)), &[setting, "skip_lost"]);
    let mut job = Job::new(|| bounded(&topic).skip_lost(true)).unwrap();
    assert_eq!(values(job.finish().unwrap()), numbers(0..3));
}

#[test]
fn an_idle_run_brings_the_group_up_to_its_store() {
    let topic = TestTopic::new(1);
    topic.fill(0, &numbers(0..3));
    let mut killed = Job::new(|| bounded(&topic)).unwrap();
    killed.finish().unwrap();

    let mirrored = || endless(&topic).group(&topic.name);
    let mut job = Job::resume(mirrored, &killed.positions).unwrap();
    eventually("the group catches up", || {
        job.step().unwrap();
        (topic.group_offset() == Offset::Offset(3)).then_some(())
    });
}

#[test]
fn records_keep_their_parts_and_bad_ones_their_bytes() {
    let topic = TestTopic::on(&shared_broker(), 1, &[("retention.ms", "-1")]);
    let headers = OwnedHeaders::new()
        .insert(RawHeader { key: "h", value: Some("v") })
        .insert(RawHeader { key: "h", value: None::<&str> });
    let with = |payload: &'static [u8]| topic.record().payload(payload);
    let first = with("\u{feff}[1]\r\n".as_bytes()).key(b"\xff").headers(headers).timestamp(1234);
    topic.send([first, with(b"[\xff"), topic.record(), with(b"")]);

    let json = || KafkaSpout::<Json<Vec<u8>>>::new(&topic.kafka, &topic.name);
    let rows = Job::new(json).unwrap().take(4);
    let [Consumed::Good(good), Consumed::Bad(garbled), Consumed::Bad(null), Consumed::Bad(_)] =
        &rows[..]
    else {
        panic!("{rows:?}")
    };
    assert_eq!((&good.value, &good.key), (&vec![1], &Some(vec![0xff])));
    assert_eq!(good.timestamp, Time::from_millis(1234));
    let header = |value| Header { name: "h".into(), value };
    assert_eq!(good.headers, [header(Some(b"v".to_vec())), header(None)]);
    assert_eq!(garbled.record.value.as_deref(), Some(b"[\xff".as_slice()));
    let place = format!("{}, partition 0, offset 1: expected value", topic.name);
    assert!(garbled.to_string().starts_with(&place), "{garbled}");
    assert!(null.reason.contains("tombstone"), "{null}");

    let bytes = || KafkaSpout::<Option<Bytes>>::new(&topic.kafka, &topic.name);
    let read = values(Job::new(bytes).unwrap().take(4));
    assert_eq!(read[1..], [Some(b"[\xff".to_vec()), None, Some(Vec::new())]);
    let rows = Job::new(|| endless(&topic)).unwrap().take(4);
    assert!(matches!(&rows[1], Consumed::Bad(bad) if bad.reason.contains("utf-8")), "{rows:?}");
}

#[test]
fn reads_every_compression() {
    let topic = TestTopic::new(1);
    let zstd = cfg!(feature = "zstd").then_some("zstd");
    let mut sent = Vec::new();
    for codec in ["gzip", "snappy", "lz4"].into_iter().chain(zstd) {
        let value = codec.repeat(1000);
        let producer = topic.producer(&[("compression.type", codec)]);
        topic.send_with(&producer, [topic.record().payload(value.as_bytes())]);
        sent.push(value);
    }
    assert_eq!(values(Job::new(|| bounded(&topic)).unwrap().finish().unwrap()), sent);
}

#[test]
fn retention_that_overtakes_a_running_reader_is_a_warning_with_the_offsets() {
    let topic = TestTopic::new(1);
    topic.fill(0, &numbers(0..10));
    let mut job = Job::new(|| bounded(&topic).skip_lost(true).range_size(4)).unwrap();
    job.step().unwrap();
    topic.delete_before(6);
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt()
        .with_writer(std::sync::Mutex::new(log.reopen().unwrap()))
        .finish();
    assert_eq!(
        values(tracing::subscriber::with_default(subscriber, || job.finish().unwrap())),
        numbers(6..10)
    );
    stormglass_rig::assert_says(
        &std::fs::read_to_string(&log).unwrap(),
        &["WARN", "offsets 0 to 5", "deleted"],
    );
}
