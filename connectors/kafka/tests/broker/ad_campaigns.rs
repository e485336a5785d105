//! The `ad_campaigns` example as a process, from Kafka to Kafka.

use std::{collections::BTreeMap, fs, process::Command};

use rdkafka::{Message, Offset, message::OwnedMessage};
use serde_json::{Value, json};
use stormglass::Time;
use stormglass_rig::{Fault, Kind, Process, Proxy, Server, free_port, succeed};
use tempfile::TempDir;

use crate::topic::{TestTopic, shared_broker};

/// A campaign and the start of a window in seconds, with its views.
type Counts = Vec<((String, i64), u64)>;

/// The API keys of Kafka's protocol.
const PRODUCE: u8 = 0;
const FETCH: u8 = 1;
const END_TXN: u8 = 26;
const TXN_OFFSET_COMMIT: u8 = 28;

struct Ads {
    input: TestTopic,
    output: TestTopic,
    folder: TempDir,
}

impl Ads {
    fn on(broker: &str) -> Self {
        let [input, output] = [2, 1].map(|partitions| TestTopic::on(broker, partitions, &[]));
        let folder = TempDir::new().unwrap();
        let table = (0..30).map(|ad| (format!("ad {ad}"), json!(format!("campaign {}", ad % 7))));
        fs::write(folder.path().join("table"), Value::from_iter(table).to_string()).unwrap();
        Self { input, output, folder }
    }

    fn command(&self, program: &str, broker: &str, [input, output]: [&str; 2]) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).args(["table", "--brokers", broker]);
        command.args(["--input", input, "--output", output]);
        command
    }

    fn topics(&self) -> [&str; 2] {
        [&self.input.name, &self.output.name]
    }

    fn job(&self, broker: &str, topics: [&str; 2]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_ad_campaigns"), broker, topics);
        command.args(["--state", "state.db", "--batch", "50ms", "--finish"]);
        command
    }

    /// What the input topic calls for.
    fn expected(&self) -> Counts {
        let table = fs::read(self.folder.path().join("table")).unwrap();
        let table: BTreeMap<String, String> = serde_json::from_slice(&table).unwrap();
        let mut counts = BTreeMap::new();
        for event in [0, 1].iter().flat_map(|&partition| self.input.messages(partition)) {
            let event = value(&event);
            if event["event_type"] == "view" {
                let millis: i64 = event["event_time"].as_str().unwrap().parse().unwrap();
                let campaign = table[event["ad_id"].as_str().unwrap()].clone();
                *counts.entry((campaign, millis / 10_000 * 10)).or_insert(0) += 1;
            }
        }
        counts.into_iter().collect()
    }

    /// What a `read_committed` consumer sees, repeats included.
    fn results(&self) -> Counts {
        let row = |text: &String| {
            let row: Value = serde_json::from_str(text).unwrap();
            let start: Time = row["start"].as_str().unwrap().parse().unwrap();
            let campaign = row["campaign"].as_str().unwrap().to_owned();
            ((campaign, start.as_secs()), row["views"].as_u64().unwrap())
        };
        let mut results: Counts = self.output.values().iter().map(row).collect();
        results.sort();
        results
    }
}

fn value(message: &OwnedMessage) -> Value {
    serde_json::from_slice(message.payload().unwrap()).unwrap()
}

fn event(ad: u32, kind: &str, second: i64) -> String {
    let time = (1_700_000_000 + second) * 1000;
    json!({"ad_id": format!("ad {ad}"), "event_type": kind, "event_time": time.to_string()})
        .to_string()
}

/// A relay between the job and the broker stops each process at one request of a transaction, so
/// every kill lands where it is meant to. After `Hold` the broker still gets that request.
#[test]
fn results_show_once_after_twenty_kills_and_a_crash_of_the_broker() {
    let port = free_port();
    let proxy = Proxy::to(port);
    let broker = Server::kafka_with("PLAINTEXT", port, proxy.port, &[]).started();
    let (ads, relayed) = (Ads::on(&broker.url()), Kind::Kafka.url(proxy.port));
    let producer = ads.input.producer(&[("enable.idempotence", "true")]);
    let (mut random, mut clock) = (fastrand::Rng::with_seed(6), 0);
    let mut strike = |process: &mut Process, fault, api_key, nth| {
        let is_call = move |request: &[u8]| {
            request.get(4..6) == Some(&[0, api_key]) && request.get(14..24) == Some(b"stormglass")
        };
        proxy.plan_at(fault, nth, is_call, 0);
        process.run_until("the fault strikes", |_| {
            clock += 2;
            let kinds = ["view", "click"].iter().cycle().take(12);
            let events = kinds.map(|kind| event(random.u32(..30), kind, clock - random.i64(0..4)));
            let events: Vec<_> = events.collect();
            let records = (0..).zip(&events).map(|(nth, event)| {
                ads.input.record().partition(nth / 6).payload(event.as_bytes())
            });
            ads.input.send_with(&producer, records);
            proxy.has_struck()
        });
        proxy.wait_for_hold();
    };

    for life in 0..20 {
        let workers = (1 + life % 3).to_string();
        let mut process =
            Process::start(ads.job(&relayed, ads.topics()).args(["--workers", &workers]));
        if life == 10 {
            strike(&mut process, Fault::Swallow, END_TXN, 2);
            broker.run("kill");
            process.run_until("it names the outage", |process| process.stderr().contains(&relayed));
            broker.run("start");
            proxy.release();
        }
        let api_key = [PRODUCE, TXN_OFFSET_COMMIT, END_TXN, FETCH, END_TXN][life % 5];
        strike(&mut process, [Fault::Hold, Fault::Swallow][life % 2], api_key, 2 + life / 10);
        assert!(!process.stderr().contains("late:"));
        process.kill();
        proxy.release();
    }
    let before = ads.output.messages(0).len();
    Process::start(ads.job(&relayed, ads.topics()).arg("--stop-at-end")).succeeds();

    let results = ads.results();
    assert_eq!(results, ads.expected());
    assert!(before > results.len() / 2, "{before} of {} came before the end", results.len());
    assert!(ads.output.read(0, "read_uncommitted").len() > results.len(), "nothing was aborted");
    let read = ads.input.messages(0).len() as i64;
    assert_eq!(ads.input.offset_of(&ads.output.name), Offset::Offset(read));
}

#[test]
fn it_counts_what_its_generator_sends() {
    let (broker, ads) = (shared_broker(), Ads::on(&shared_broker()));
    let mut generator = ads.command(env!("CARGO_BIN_EXE_ad_events"), &broker, ads.topics());
    succeed(generator.args(["--past", "30", "--rate", "100"]));
    for _ in 0..2 {
        Process::start(ads.job(&broker, ads.topics()).arg("--stop-at-end")).succeeds();
    }
    let results = ads.results();
    assert_eq!(results, ads.expected());
    assert!((900..1100).contains(&results.iter().map(|(_, views)| views).sum::<u64>()));
}

#[test]
fn every_event_that_is_not_counted_is_reported() {
    let ads = Ads::on(&shared_broker());
    ads.input
        .fill(0, &[event(1, "view", 60), event(1, "view", 0), event(99, "view", 60), "{".into()]);
    let mut process = Process::start(&mut ads.job(&shared_broker(), ads.topics()));
    let reports = ["late: campaign 1", "\"ad 99\" is in no campaign", "offset 3: EOF"];
    process.run_until("it reports them", |job| reports.iter().all(|r| job.stderr().contains(r)));
    process.signal("TERM");
    process.succeeds();
    assert_eq!(ads.results(), []);
    Process::start(ads.job(&shared_broker(), ads.topics()).arg("--stop-at-end")).succeeds();
    assert_eq!(ads.results(), [(("campaign 1".into(), 1_700_000_060), 1)]);
}

#[test]
fn a_wrong_address_or_topic_is_named() {
    let (broker, ads) = (shared_broker(), Ads::on(&shared_broker()));
    let ([input, output], nobody) = (ads.topics(), Kind::Kafka.url(free_port()));
    for (broker, topics, words) in [
        (&nobody, [input, output], [nobody.as_str(), "refused"]),
        (&broker, ["no-input", output], ["`no-input`", "does not exist"]),
        (&broker, [input, "no-output"], ["`no-output`", "does not exist"]),
    ] {
        let log = Process::start(&mut ads.job(broker, topics)).fails();
        assert!(words.iter().all(|word| log.contains(word)), "{log}");
        assert_eq!(log.lines().count(), 1, "{log}");
    }
}
