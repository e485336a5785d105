//! The page tells whether the answer can be trusted, in a real browser.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, SystemTime},
};

use serde_json::Value;
use stormglass::prelude::*;
use stormglass_rig::{Kind, Server, eventually};

use crate::{Counting, MARKUP, assert_says, browser::Browser, get, open_shop};

#[test]
fn bad_rows_are_counted_and_the_latest_shown() {
    let rows = (0..1234).map(|nth| format!("1772600400,a,{} {nth}\n", MARKUP.replace('"', "")));
    let job =
        Counting::new(&("time,key,value\n1772600400,a,1\n".to_owned() + &String::from_iter(rows)));
    let _process = job.other("window_stats FILE --window 1m --follow");
    let mut page = job.page();
    page.says("#verdict.bad", &["Most of the input is lost", "rows has had 1,234 bad"]);
    page.says("#losses", &["1234 of 1235 were bad", "line 1236", "`value`", "<img src=x", " 1233"]);
    assert_eq!(page.evaluate("document.images.length"), 0);
    let metrics = get(&job.address, "/metrics").1;
    let bad = metrics.lines().filter(|line| line.starts_with("stormglass_bad_total"));
    assert_eq!(
        bad.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum::<u64>(),
        1234
    );
}

#[test]
fn a_node_that_keeps_failing_is_named() {
    let job = Counting::new("");
    let _process = job.other("sentences --failures 100 --count 100000000");
    job.page().says("#verdict.bad", &["flaky is failing"]);
}

#[test]
fn a_backlog_has_its_unit_and_a_combined_edge_says_so() {
    let job = Counting::new(&"one two three\n".repeat(100_000));
    let _process = job.start();
    let mut page = job.page();
    page.says("#graph", &["/s combined"]);
    page.says("#nodes", &["lag 0 bytes", "takes its tuples combined"]);
    let more = "one two three four five six seven eight nine\n".repeat(1 << 20);
    let mut file = std::fs::File::options().append(true).open(job.input.path()).unwrap();
    (0..10).for_each(|_| std::io::Write::write_all(&mut file, more.as_bytes()).unwrap());
    page.says("#verdict.hot", &["lines is ", " MB behind"]);
    page.says("#nodes", &[" MB"]);
}

#[test]
fn percentiles_are_near_the_one_latency_that_there_is() {
    let job = Counting::new("a\n");
    let _process = job.other("word_count FILE --follow --batch 3s");
    let point = eventually("the range commits", || {
        let job: Value = serde_json::from_str(&get(&job.address, "/api/job").1).unwrap();
        job["history"].as_array()?.iter().find(|point| !point["p99"].is_null()).cloned()
    });
    let metrics = get(&job.address, "/metrics").1;
    let sample = |name| {
        metrics
            .lines()
            .find(|line| line.starts_with(name))
            .unwrap()
            .rsplit(' ')
            .next()
            .unwrap()
            .parse::<f64>()
            .unwrap()
    };
    assert_eq!(sample("stormglass_complete_seconds_count"), 1.0);
    for percentile in ["p50", "p99"] {
        assert!(
            (point[percentile].as_f64().unwrap() / sample("stormglass_complete_seconds_sum") - 1.0)
                .abs()
                < 0.1,
            "{point}"
        );
    }
    job.page().texts("#latency path.p99[d^=M]", |lines| lines.len() == 1);
}

#[test]
fn each_partition_shows_its_watermark() {
    let (now, year) = (Time::from(SystemTime::now()).as_secs(), 31_557_600);
    let rows = |times: &[i64]| {
        "time,key,value\n".to_owned()
            + &String::from_iter(times.iter().map(|time| format!("{time},a,1\n")))
    };
    let (slow, fast) = (
        Counting::new(&rows(&[now - 3 * 86_400, now - 3 * 86_400, 4_102_444_800])),
        Counting::new(&rows(&[now + 5 * year; 2])),
    );
    let [slow_name, fast_name] = [&slow, &fast].map(|it| it.input.path().to_str().unwrap());
    let _both = slow.other(&format!("window_stats FILE {fast_name} --window 1m --follow"));
    let mut page = slow.page();
    page.says(
        "#partitions li",
        &[slow_name, "3 days behind the clock", "has not gone on to 2100-01-01", "holds time back"],
    );
    assert!(
        !page
            .says("#partitions li + li", &[fast_name, "5 years ahead of the clock"])
            .contains("holds")
    );
    let _alone = fast.other("window_stats FILE --window 1m --follow");
    get(&fast.address, "/");
    page.go_to(&fast.address);
    page.says("#nodes", &["watermark 5 years ahead of the clock"]);
}

#[test]
fn a_stalled_job_says_so_with_its_503() {
    let shop = open_shop();
    let mut page = Browser::open(&shop.address);
    shop.switches.down.store(true, Relaxed);
    shop.feeder.send("item".into()).unwrap();
    page.says("#verdict.bad", &["Stalled", "price is failing"]);
    assert_eq!(get(&shop.address, "/healthz").0, 503);
    shop.switches.down.store(false, Relaxed);
    page.says("#verdict.good", &["Keeping up"]);
    assert_eq!(get(&shop.address, "/healthz").0, 200);
}

static HAS_FAILED: AtomicBool = AtomicBool::new(false);

topology! {
    #[semantics(exactly_once, batch = "100ms")]
    topology Replayed(input: Channel<u64>) {
        spout numbers: Channel<u64> = Channel::clone(&input);
        bolt once(number: u64) -> u64 {
            if !HAS_FAILED.swap(true, Relaxed) {
                return Err(Error::new("a passing fault"));
            }
            emit!(number);
        }
        state each: Opaque<u64, Count>;
        state all: Opaque<(), Count>;

        numbers -> once -> each by fields(self);
        once -> all by global;
    }
}

#[test]
fn replays_and_a_store_on_a_server_show_and_keys_are_checked() {
    let (server, (feeder, input)) = (Server::start(Kind::Redis), channel(10));
    let options = Options::new()
        .state(server.url())
        .dashboard("127.0.0.1:0")
        .stall_limit(Duration::from_secs(600));
    let running = Replayed::start(input, options).unwrap();
    let address = running.dashboard_address().unwrap().to_string();
    let mut page = Browser::open(&address);
    [7, 7, 8].into_iter().try_for_each(|number| feeder.send(number)).unwrap();
    feeder.flush().unwrap();
    page.says("#facts", &["exactly once", "1 taken back and replayed"]);
    page.says("#failures", &["once error ×1", "a passing fault"]);
    page.look_up(" 7 ");
    page.says("#found", &["7 \n2"]);
    page.look_up("seven");
    page.says("#found", &["not a valid key", "u64"]);
    assert_eq!(get(&address, "/api/state?node=each&key=seven").0, 400);
    page.evaluate("document.getElementById('state').value = 'all'");
    page.look_up("");
    page.says("#found", &["null\n3"]);
    server.run("kill");
    feeder.send(9).unwrap();
    assert_says(&page.says("#verdict.bad", &["Waiting for the store"]), &[&server.url()]);
    server.run("start");
    page.says("#found", &["null\n4"]);
}
