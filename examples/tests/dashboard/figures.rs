//! `/metrics`, `/healthz` and the JSON tell the truth.

use std::{fs::File, process::Command, sync::atomic::Ordering::Relaxed};

use serde_json::{Value, json};
use stormglass_rig::{Process, eventually, free_port, succeed};

use crate::{Counting, assert_says, get, open_shop};

/// The sum of the samples of `name` whose labels hold `labels`.
fn total(metrics: &str, name: &str, labels: &str) -> f64 {
    let samples = metrics
        .lines()
        .filter(|line| line.starts_with(&format!("stormglass_{name}{{")) && line.contains(labels));
    samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

fn json_at(address: &str, path: &str) -> Value {
    serde_json::from_str(&get(address, path).1).unwrap()
}

#[test]
fn counters_equal_the_true_counts_and_pass_promtool() {
    let shop = open_shop();
    let items =
        (0..500).map(|n| if n % 100 == 0 { "bad one".into() } else { format!("item {}", n % 10) });
    items.into_iter().try_for_each(|item| shop.feeder.send(item)).unwrap();
    shop.feeder.flush().unwrap();
    let (_, metrics) = get(&shop.address, "/metrics");
    for (name, labels, expected) in [
        ("emitted_total", r#"node="orders""#, 505),
        ("dead_letters_total", r#"node="orders""#, 5),
        ("executed_total", r#"node="check""#, 500),
        ("failed_total", r#"cause="error""#, 5),
        ("failed_total", "", 5),
        ("executed_total", r#"node="price""#, 495),
        ("execute_seconds_count", r#"node="price""#, 495),
        ("executed_total", r#"node="rejects""#, 5),
        ("edge_sent_total", r#"edge="check -> price""#, 495),
        ("custom_total", r#"name="letters \"in\"\n\\items""#, 495 * 6),
        ("pending_roots", "", 0),
    ] {
        assert_eq!(total(&metrics, name, labels), f64::from(expected), "{name} {labels}");
    }
    assert!(
        total(&metrics, "committed_txid", "") > 0.0
            && total(&metrics, "complete_seconds_count", "") > 0.0
    );
    let handle = shop.running.metrics();
    assert_eq!(
        (handle.node("price").unwrap().total.counters.executed, handle.edges[1].sent),
        (495, 495)
    );

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, metrics).unwrap();
    succeed(Command::new("promtool").args(["check", "metrics"]).stdin(File::open(&file).unwrap()));
}

#[test]
fn health_fails_while_work_makes_no_progress() {
    let shop = open_shop();
    let becomes = |status| {
        eventually("the health changes", || {
            (get(&shop.address, "/healthz").0 == status).then_some(())
        })
    };
    eventually("it has idled past the limit", || {
        (json_at(&shop.address, "/api/job")["history"].as_array()?.len() > 3).then_some(())
    });
    assert_eq!(get(&shop.address, "/healthz"), (200, "ok\n".into()));
    shop.switches.down.store(true, Relaxed);
    shop.feeder.send("item".into()).unwrap();
    becomes(503);
    shop.switches.down.store(false, Relaxed);
    becomes(200);
}

#[test]
fn a_key_of_a_windowed_state_shows_its_open_windows() {
    let job = Counting::new("time,key,value\n61,a,1.5\n62,a,2\n");
    let mut command = Command::new(env!("CARGO_BIN_EXE_window_stats"));
    command.arg(job.input.path()).args(["--window", "60s", "--every", "30s", "--follow"]);
    let _process = Process::start(
        command.args(["--dashboard", &job.address]).env_remove("STORMGLASS_DASHBOARD_TOKEN"),
    );
    let open = json!([
        { "start": "1970-01-01T00:00:30Z", "end": "1970-01-01T00:01:30Z", "value": [2, "3.5"] },
        { "start": "1970-01-01T00:01:00Z", "end": "1970-01-01T00:02:00Z", "value": [2, "3.5"] },
    ]);
    let look_up = || json_at(&job.address, "/api/state?node=windows&key=a");
    eventually("it commits", || (look_up()["value"] == open).then_some(()));
}

#[test]
fn word_count_shows_its_lag_and_its_state() {
    let job = Counting::new("a b a\n<b>\n");
    let _process = job.start();
    let look_up = |query| json_at(&job.address, &format!("/api/state?{query}"));
    eventually("it commits", || (look_up("node=counts&key=a")["value"] == 2).then_some(()));
    assert_eq!(
        look_up("node=counts&key=%3Cb%3E"),
        json!({ "key": "<b>", "text": "1", "value": 1, "timer": null })
    );
    assert_eq!(look_up("node=counts&key=c")["value"], Value::Null);
    assert_eq!(get(&job.address, "/api/state?node=split&key=a").0, 404);
    let lag = r#"stormglass_source_lag{topology="WordCount",node="lines"} 0"#;
    let metrics = eventually("it has no lag", || {
        Some(get(&job.address, "/metrics").1).filter(|text| text.contains(lag))
    });
    assert_eq!(
        [total(&metrics, "emitted_total", "lines"), total(&metrics, "emitted_total", "split")],
        [2.0, 4.0]
    );
}

#[test]
fn each_process_serves_its_own_metrics_and_the_first_shows_all() {
    let first = Counting::new(&"one two\n".repeat(100_000));
    let second =
        Counting { address: format!("127.0.0.1:{}", free_port()), input: first.input.clone() };
    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", free_port(), free_port());
    let _all = [(&first, "0"), (&second, "1")].map(|(job, process)| {
        Process::start(job.command().args(["--hosts", &hosts, "--process", process]))
    });
    let words = |job: &Value| job["nodes"][1]["counters"]["emitted"].as_u64();
    eventually("all is counted", || {
        (words(&json_at(&first.address, "/api/job")) == Some(200_000)).then_some(())
    });
    let shares = [&first, &second]
        .map(|job| total(&get(&job.address, "/metrics").1, "emitted_total", "split"));
    assert!(shares[0] > 0.0 && shares[1] > 0.0 && shares[0] + shares[1] == 200_000.0, "{shares:?}");
    assert_says(&get(&second.address, "/api/state?node=counts&key=one").1, &["ask process 0"]);
}
