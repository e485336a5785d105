//! Tests against a real broker: `scripts/services start kafka`. Without one they fail.
//!
//! `spout`, `sink` and `faults` call the traits as the runtime does, so that each can place a crash
//! exactly. The others run under the runtime. Only `injected` uses
//! librdkafka's mock cluster.

mod ad_campaigns;
mod ad_minutes;
mod avro;
#[allow(dead_code, reason = "the rest is for the dashboard's own tests")]
#[path = "../../../../examples/tests/dashboard/browser.rs"]
mod browser;
mod faults;
mod injected;
mod job;
mod lag;
mod limits;
mod settings;
mod sink;
mod spout;
mod topic;
mod topologies;

use stormglass::Result;
use stormglass_rig::{PATIENCE, eventually};

/// Waits out an outage, as the runtime does.
fn patiently<T>(mut call: impl FnMut() -> Result<T>) -> Result<T> {
    eventually("Kafka is available", || match call() {
        Err(error) if error.is_unavailable() => {
            eprintln!("{error}");
            None
        }
        outcome => Some(outcome),
    })
}

#[track_caller]
fn assert_stops<T>(outcome: Result<T>, words: &[&str]) {
    let Err(error) = outcome else { panic!("no error with {words:?}") };
    assert!(error.is_permanent(), "not permanent: {error}");
    for word in words {
        assert!(error.to_string().contains(word), "no {word:?} in: {error}");
    }
}

fn numbers(range: std::ops::Range<u32>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}
