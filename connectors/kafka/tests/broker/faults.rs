//! Tests that start a broker of their own, to kill it or to lock it.

use stormglass::{PartitionedSpout, Sink};
use stormglass_rig::{Kind, Server};

use crate::{
    job::{Job, values},
    numbers,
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

#[cfg(feature = "tls")]
#[test]
fn tls_and_sasl_pass_through() {
    use crate::{assert_stops, settings::first_use};
    use stormglass_kafka::{Kafka, KafkaSink};

    let (files, port) = (Server::new(Kind::Kafka), stormglass_rig::free_port());
    let (certificate, key) = files.certificate("server");
    let (both, users) = (files.path("both"), files.path("users"));
    std::fs::write(&both, [&key, &certificate].map(|file| std::fs::read(file).unwrap()).concat())
        .unwrap();
    let module = "org.apache.kafka.common.security.plain.PlainLoginModule";
    let login = format!(r#"KafkaServer {{ {module} required user_job="open sesame"; }};"#);
    std::fs::write(&users, login).unwrap();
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
