//! Tests that start a broker of their own, to kill it or to lock it.

use std::{fs, os::unix::fs::FileExt};

use rdkafka::admin::TopicReplication;
use stormglass::{PartitionedSpout, Sink};
use stormglass_rig::{Kind, Server, free_port};

use crate::{
    assert_stops, eventually,
    job::{Job, values},
    numbers, patiently,
    sink::{prepare, publish, sink},
    topic::TestTopic,
};
use stormglass_kafka::{KafkaSpout, Text};

#[test]
fn an_outage_pauses_and_loses_nothing() {
    let broker = Server::start(Kind::Kafka);
    let [input, output] = [(); 2].map(|()| TestTopic::on(&broker.url(), 1, &[]));
    input.fill(0, &numbers(0..5));
    let spout = || KafkaSpout::<Text>::new(&input.kafka, &input.name).group("outage");
    let (mut job, mut writer) = (Job::new(spout).unwrap(), sink(&output));
    let read = values(job.take(5));
    let batches = [prepare(&mut writer, 1, &read[..2]), prepare(&mut writer, 2, &read[2..])];
    publish(&mut writer, &batches[0]);

    broker.run("kill");
    let (name, range) = job.ranges.last().unwrap().clone();
    // Each waits for its timeout, so they wait together.
    let Job { cutter, reader, .. } = &mut job;
    let errors = std::thread::scope(|scope| {
        [
            scope.spawn(|| cutter.partitions().map(drop)),
            scope.spawn(|| reader.read(&name, range, &mut Vec::new())),
            scope.spawn(|| writer.publish(batches[1].clone())),
            scope.spawn(|| sink(&output).publish(batches[1].clone())),
        ]
        .map(|call| call.join().unwrap().unwrap_err())
    });
    for error in errors {
        assert!(error.is_unavailable() && error.to_string().contains(&broker.url()), "{error}");
    }

    broker.run("start");
    batches.iter().for_each(|batch| publish(&mut writer, batch));
    input.fill(0, &numbers(5..9));
    let last = prepare(&mut writer, 3, &values(job.take(4)));
    publish(&mut writer, &last);
    assert_eq!(output.values(), numbers(0..9));
}

/// Broker 2 of the cluster whose controller listens on `raft`.
fn second_broker(first: &Server, raft: u16) -> Server {
    let second = Server::new(Kind::Kafka);
    let identity = fs::read_to_string(first.path("kafka/data/meta.properties")).unwrap();
    let cluster = identity.lines().find(|line| line.starts_with("cluster.id=")).unwrap();
    fs::create_dir_all(second.path("kafka/data")).unwrap();
    let identity = format!("version=1\nnode.id=2\n{cluster}\n");
    fs::write(second.path("kafka/data/meta.properties"), identity).unwrap();
    let arguments = format!(
        "--override process.roles=broker --override node.id=2 --override listeners=PLAINTEXT://{} \
         --override controller.quorum.voters=1@127.0.0.1:{raft}",
        second.url()
    );
    second.with("ARGS", arguments).started()
}

#[test]
fn a_change_of_leader_loses_and_repeats_nothing() {
    let raft = free_port();
    let first = Server::new(Kind::Kafka).with("RAFT_PORT", raft).started();
    // Kafka's own topics have one replica here, so they are made while only this broker is there.
    let warm_up = TestTopic::on(&first.url(), 1, &[]);
    patiently(|| sink(&warm_up).prepare(1)).unwrap();
    let second = second_broker(&first, raft);
    let [input, output] = [(); 2].map(|()| TestTopic::unmade(&first.url()));
    let await_leadership = |wanted| {
        for topic in [&input, &output] {
            eventually("the leaders settle", || topic.leadership().filter(|&now| now == wanted));
        }
    };
    for topic in [&input, &output] {
        topic.create(1, TopicReplication::Variable(&[&[2, 1]]), &[]);
    }
    await_leadership((2, 2));

    input.fill(0, &numbers(0..10));
    let spout = || KafkaSpout::<Text>::new(&input.kafka, &input.name).range_size(5);
    let (mut job, mut writer) = (Job::new(spout).unwrap(), sink(&output));
    let mut copy = |txid| {
        let batch = prepare(&mut writer, txid, &values(job.take(5)));
        publish(&mut writer, &batch);
    };
    copy(1);
    second.run("kill");
    copy(2);
    await_leadership((1, 1));
    input.fill(0, &numbers(10..15));
    copy(3);
    assert_eq!(output.values(), numbers(0..15));
}

#[test]
fn a_record_that_the_brokers_disk_has_damaged_stops_the_run() {
    let broker = Server::start(Kind::Kafka);
    let topic = TestTopic::on(&broker.url(), 1, &[]);
    topic.fill(0, &["pay 100".to_owned()]);
    let log = broker.path(&format!("kafka/data/{}-0/{:020}.log", topic.name, 0));
    let at = fs::read(&log).unwrap().windows(7).position(|text| text == b"pay 100").unwrap();
    let log = fs::File::options().write(true).open(log).unwrap();
    log.write_all_at(b"pay 900", at as u64).unwrap();

    let spout = || KafkaSpout::<Text>::new(&topic.kafka, &topic.name).stop_at_end(true);
    assert_stops(Job::new(spout).unwrap().finish(), &[&topic.name, "CRC"]);
}

#[cfg(feature = "tls")]
#[test]
fn tls_and_sasl_pass_through() {
    use crate::settings::first_use;
    use stormglass_kafka::{Kafka, KafkaSink};

    let (files, port) = (Server::new(Kind::Kafka), free_port());
    let (certificate, key) = files.certificate("server");
    let (both, users) = (files.path("both"), files.path("users"));
    fs::write(&both, [&key, &certificate].map(|file| fs::read(file).unwrap()).concat()).unwrap();
    let module = "org.apache.kafka.common.security.plain.PlainLoginModule";
    let login = format!(r#"KafkaServer {{ {module} required user_job="open sesame"; }};"#);
    fs::write(&users, login).unwrap();
    let settings = [
        format!("ssl.keystore.location={}", both.display()),
        "ssl.keystore.type=PEM".into(),
        "sasl.enabled.mechanisms=PLAIN".into(),
    ];
    let option = format!("-Djava.security.auth.login.config={}", users.display());
    let broker = Server::kafka_with("SASL_SSL", port, port, &settings);
    let broker = broker.with_variable("JAVA_TOOL_OPTIONS", option).started();
    let (topic, secure) = (TestTopic::on(&broker.url(), 1, &[]), Kind::Kafka.url(port));

    let untrusting = Kafka::new(&secure)
        .set("security.protocol", "sasl_ssl")
        .set("sasl.mechanism", "PLAIN")
        .set("sasl.username", "job")
        .set("sasl.password", "open sesame");
    let kafka = untrusting.clone().set("ssl.ca.location", certificate);
    let mut writer = KafkaSink::exactly_once(&kafka, &topic.name, "secure");
    let batch = prepare(&mut writer, 1, &numbers(0..3));
    publish(&mut writer, &batch);
    let mut job = Job::new(|| KafkaSpout::<Text>::new(&kafka, &topic.name)).unwrap();
    assert_eq!(values(job.take(3)), numbers(0..3));

    let wrong = kafka.set("sasl.password", "hunter2");
    for (kafka, cause) in [(wrong, "Invalid username or password"), (untrusting, "certificate")] {
        for outcome in first_use(&kafka, &topic.name) {
            assert!(!format!("{outcome:?}").contains("hunter2"));
            assert_stops(outcome, &[&secure, cause]);
        }
    }
}
