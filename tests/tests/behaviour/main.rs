//! What topologies do when they run: in the simulator, and on threads.

mod acking;
mod embedding;
mod exactness;
mod failures;
mod flow;
mod groupings;
mod holes;
mod kit;
mod stored;
mod timers;
mod windows;
mod windows_at_random;

use std::time::Duration;

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// The message of an error that must have come.
#[track_caller]
fn refusal<T>(result: stormglass::Result<T>) -> String {
    result.map(drop).expect_err("it was to fail").to_string()
}

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}
