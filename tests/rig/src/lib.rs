//! What the tests and benchmarks of services share: private servers, a relay that breaks their
//! connections, and child processes. Whatever goes wrong is a panic.
#![cfg(unix)]

mod outcome;
mod process;
mod proxy;
mod servers;

use std::{
    thread,
    time::{Duration, Instant},
};

pub use outcome::Outcome;
pub use process::{Adjust, Process, python, succeed};
pub use proxy::{Fault, Proxy};
pub use servers::{Kind, STORES, Server, deaf_listener, free_port, on_each};

/// How long any wait may last. It only ends a test that hangs, so it allows for a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `check` gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        // Quick at first, so that a test can catch a program in the middle of a short run.
        thread::sleep(
            (began.elapsed() / 50).clamp(Duration::from_millis(2), Duration::from_millis(20)),
        );
    }
}

#[track_caller]
pub fn assert_says(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}
