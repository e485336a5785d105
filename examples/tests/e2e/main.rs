//! The example programs, run as a user runs them.
#![cfg(unix)]

mod bad_input;
mod command_line;
mod counting;
mod enrich;
mod exports;
mod faults;
mod format_1;
mod harness;
#[cfg(target_os = "linux")]
mod limits;
mod logs;
mod losses;
mod moving;
mod orders;
mod resuming;
mod samples;
mod signals;
mod spending;
mod store;
mod terminal;
mod windows;
mod workloads;
