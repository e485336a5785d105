//! What topologies do when they run: in the simulator, and on threads.
#![cfg(unix)]

mod acking;
mod broadcast;
mod changes;
mod collections;
mod combining;
mod deferring;
mod embedding;
mod emits;
mod exactness;
mod expiry;
mod failures;
mod flow;
mod fusion;
mod groupings;
mod holes;
mod kit;
mod layout;
mod library;
mod limits;
mod order;
mod panics;
mod relay;
mod rolling;
mod shorthand;
mod sketches;
#[cfg(target_os = "linux")]
mod soak;
mod spelling;
mod spouts;
mod steps;
mod stored;
mod timers;
mod undoing;
mod values;
mod watermarks;
mod windows;
mod windows_at_random;

use std::time::Duration;

use stormglass_rig::assert_says;

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// The message of an error that must have come.
#[track_caller]
fn refusal<T>(result: stormglass::Result<T>) -> String {
    result.map(drop).expect_err("it was to fail").to_string()
}
