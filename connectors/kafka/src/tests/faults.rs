//! Tests that start a broker of their own, to kill it or to lock it.

use std::{net::TcpListener, process::Command, time::Duration};

use stormglass::{PartitionedSpout, Sink};
use tempfile::TempDir;

use super::{
    job::{Job, values},
    numbers,
    sink::{prepare, publish, sink},
    topic::TestTopic,
};
use crate::{KafkaSpout, Text};

struct Broker {
    folder: TempDir,
    /// For clients, for the controller, and a spare.
    ports: [u16; 3],
    environment: Vec<(&'static str, String)>,
}

impl Broker {
    fn new() -> Self {
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = listeners.each_ref().map(|listener| listener.local_addr().unwrap().port());
        Self { folder: TempDir::new().unwrap(), ports, environment: Vec::new() }
    }

    fn address(&self) -> String {
        format!("127.0.0.1:{}", self.ports[0])
    }

    fn run(&self, action: &str) {
        let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/services"))
            .args([action, "kafka"])
            .env("STORMGLASS_SERVICES_DIR", self.folder.path())
            .env("STORMGLASS_KAFKA_PORT", self.ports[0].to_string())
            .env("STORMGLASS_KAFKA_RAFT_PORT", self.ports[1].to_string())
            .envs(self.environment.clone())
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.run("kill");
    }
}

#[test]
fn an_outage_pauses_and_loses_nothing() {
    let broker = Broker::new();
    broker.run("start");
    let [mut input, mut output] = [(); 2].map(|()| TestTopic::on(&broker.address(), 1, &[]));
    for topic in [&mut input, &mut output] {
        topic.kafka = topic.kafka.clone().timeout(Duration::from_secs(2));
    }
    input.fill(0, &numbers(0..5));
    let spout = || KafkaSpout::<Text>::new(&input.kafka, &input.name).group("outage");
    let (mut job, mut writer) = (Job::new(spout).unwrap(), sink(&output));
    let read = values(job.take(5));
    let batches = [prepare(&mut writer, 1, &read[..2]), prepare(&mut writer, 2, &read[2..])];
    publish(&mut writer, &batches[0]);

    broker.run("kill");
    let (name, range) = job.ranges.last().unwrap().clone();
    let errors = [
        job.step().unwrap_err(),
        job.reader.read(&name, range, &mut Vec::new()).unwrap_err(),
        writer.publish(batches[1].clone()).unwrap_err(),
        sink(&output).publish(batches[1].clone()).unwrap_err(),
    ];
    for error in errors {
        assert!(error.is_unavailable() && error.to_string().contains(&broker.address()), "{error}");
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
    use super::{assert_stops, settings::first_use};
    use crate::{Kafka, KafkaSink};

    let mut broker = Broker::new();
    let folder = broker.folder.path().display().to_string();
    let made = Command::new("openssl")
        .args("req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key -out cert".split(' '))
        .args(["-addext", "subjectAltName=IP:127.0.0.1"])
        .current_dir(&folder)
        .output();
    assert!(made.unwrap().status.success());
    let pem = ["key", "cert"].map(|name| std::fs::read(format!("{folder}/{name}")).unwrap());
    std::fs::write(format!("{folder}/both"), pem.concat()).unwrap();
    let module = "org.apache.kafka.common.security.plain.PlainLoginModule";
    let users = format!(r#"KafkaServer {{ {module} required user_job="open sesame"; }};"#);
    std::fs::write(format!("{folder}/users"), users).unwrap();

    let [plain, raft, secure] = broker.ports.map(|port| format!("127.0.0.1:{port}"));
    let overrides = [
        format!("listeners=PLAINTEXT://{plain},CONTROLLER://{raft},SASL_SSL://{secure}"),
        format!("ssl.keystore.location={folder}/both"),
        "ssl.keystore.type=PEM".into(),
        "sasl.enabled.mechanisms=PLAIN".into(),
    ];
    broker.environment = vec![
        ("STORMGLASS_KAFKA_ARGS", overrides.map(|line| format!("--override {line}")).join(" ")),
        ("JAVA_TOOL_OPTIONS", format!("-Djava.security.auth.login.config={folder}/users")),
    ];
    broker.run("start");
    let topic = TestTopic::on(&plain, 1, &[]);

    let untrusting = Kafka::new(&secure)
        .set("security.protocol", "sasl_ssl")
        .set("sasl.mechanism", "PLAIN")
        .set("sasl.username", "job")
        .set("sasl.password", "open sesame");
    let kafka = untrusting.clone().set("ssl.ca.location", format!("{folder}/cert"));
    let mut writer = KafkaSink::exactly_once(&kafka, &topic.name, "secure");
    let batch = prepare(&mut writer, 1, &numbers(0..3));
    publish(&mut writer, &batch);
    let mut job = Job::new(|| KafkaSpout::<Text>::new(&kafka, &topic.name)).unwrap();
    assert_eq!(values(job.take(3)), numbers(0..3));

    let wrong = kafka.set("sasl.password", "hunter2");
    for (kafka, cause) in [(wrong, "Invalid username or password"), (untrusting, "certificate")] {
        for outcome in first_use(&kafka.timeout(Duration::from_secs(2)), &topic.name) {
            assert!(!format!("{outcome:?}").contains("hunter2"));
            assert_stops(outcome, &[&secure, cause]);
        }
    }
}
