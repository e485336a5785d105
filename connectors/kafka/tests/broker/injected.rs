//! Errors that a healthy broker does not give, from librdkafka's mock cluster. Each must pause the
//! run if waiting can mend it, and else stop it.

use rdkafka::{
    mocking::MockCluster,
    types::{RDKafkaApiKey as Api, RDKafkaRespErr as Answer},
};
use stormglass::{Cut, OpaqueSpout, Opening, PartitionedSpout, Result, Semantics, Sink};
use stormglass_kafka::{Kafka, KafkaSink, KafkaSpout, Message, Text};

use crate::{
    assert_stops, eventually,
    job::{Job, values},
    patiently,
};

/// Runs `work` on a cluster with the topic `t`, which gives `answer` to the first three such calls.
fn with_error<T>(api: Api, answer: Answer, work: impl FnOnce(&Kafka) -> T) -> T {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("t", 1, 1).unwrap();
    cluster.request_errors(api, &[answer; 3]);
    work(&Kafka::new(cluster.bootstrap_servers()))
}

fn write(mut sink: KafkaSink<Text>) -> Result<()> {
    patiently(|| sink.write(Message::new("x".to_owned())))?;
    let batch = sink.prepare(1)?.unwrap();
    patiently(|| sink.publish(batch.clone()))
}

fn transact(kafka: &Kafka) -> Result<()> {
    write(KafkaSink::exactly_once(kafka, "t", "id"))
}

fn produce(kafka: &Kafka) -> Result<()> {
    write(KafkaSink::at_least_once(kafka, "t"))
}

fn fetch(kafka: &Kafka) -> Result<()> {
    produce(kafka)?;
    let spout = || KafkaSpout::<Text, OpaqueSpout>::new(kafka, "t").stop_at_end(true);
    assert_eq!(values(Job::new(spout)?.finish()?), ["x"]);
    Ok(())
}

type Work = fn(&Kafka) -> Result<()>;

#[test]
fn retriable_abortable_and_fencing_errors_are_outlasted() {
    for (work, api, answer) in [
        (transact as Work, Api::InitProducerId, Answer::RD_KAFKA_RESP_ERR_CONCURRENT_TRANSACTIONS),
        (transact, Api::Produce, Answer::RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS),
        (transact, Api::Produce, Answer::RD_KAFKA_RESP_ERR_UNKNOWN_PRODUCER_ID),
        (transact, Api::EndTxn, Answer::RD_KAFKA_RESP_ERR_NOT_COORDINATOR),
        // This is also how a transaction that timed out ends.
        (transact, Api::EndTxn, Answer::RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH),
        (produce, Api::Produce, Answer::RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER),
        (fetch, Api::ListOffsets, Answer::RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE),
        (fetch, Api::Fetch, Answer::RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION),
    ] {
        assert_eq!(with_error(api, answer, work), Ok(()), "{answer:?}");
    }
}

#[test]
fn a_missing_right_or_a_refused_format_stops_the_run() {
    let no_id = Answer::RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED;
    let no_cluster = Answer::RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED;
    let no_group = Answer::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED;
    let no_topic = Answer::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    let old_format = Answer::RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT;
    for (work, api, answer, words) in [
        (transact as Work, Api::InitProducerId, no_id, "Transactional Id authorization"),
        (transact, Api::AddPartitionsToTxn, no_topic, "Topic authorization"),
        (transact, Api::TxnOffsetCommit, no_group, "Group authorization"),
        (produce, Api::InitProducerId, no_cluster, "Cluster authorization"),
        (produce, Api::Produce, no_topic, "Topic authorization"),
        (produce, Api::Produce, old_format, "Message format"),
        (fetch, Api::Fetch, no_topic, "Topic authorization"),
    ] {
        assert_stops(with_error(api, answer, work), &["`t`", words]);
    }
}

/// A spout whose group is the only record of its position, with a record to commit.
fn grouped(kafka: &Kafka) -> (KafkaSpout<Text, OpaqueSpout>, stormglass_kafka::Position) {
    produce(kafka).unwrap();
    let mut spout = KafkaSpout::new(kafka, "t").group("g");
    spout.open(&Opening::new(Semantics::AtLeastOnce)).unwrap();
    let Ok(Cut::Until(start)) = spout.cut("t/0", &Default::default()) else { panic!("no start") };
    (spout, start)
}

#[test]
fn a_group_that_refuses_its_only_record_stops_the_run() {
    let refusal = with_error(
        Api::OffsetCommit,
        Answer::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED,
        |kafka| {
            let (mut spout, start) = grouped(kafka);
            spout.settled("t/0", &start)
        },
    );
    assert_stops(refusal, &["consumer group", "Group authorization"]);
}

#[test]
fn the_cutter_goes_on_while_a_commit_waits_for_its_coordinator() {
    let cluster = MockCluster::new(2).unwrap();
    cluster.create_topic("t", 1, 1).unwrap();
    cluster.partition_leader("t", 0, Some(1)).unwrap();
    cluster.coordinator(rdkafka::mocking::MockCoordinator::Group("g".into()), 2).unwrap();
    let (mut spout, start) = grouped(&Kafka::new(cluster.bootstrap_servers()));
    spout.settled("t/0", &start).unwrap();
    cluster.broker_down(2).unwrap();
    let is_committing = || {
        let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        threads
            .flat_map(|it| std::fs::read_to_string(it.path().join("comm")))
            .any(|name| name == "kafka commit\n")
    };
    let mut calls_meanwhile = 0;
    eventually("calls return while a commit is under way", || {
        spout.settled("t/0", &start).unwrap();
        calls_meanwhile = if is_committing() { calls_meanwhile + 1 } else { 0 };
        (calls_meanwhile == 20).then_some(())
    });
    cluster.broker_up(2).unwrap();
}
