//! Runs a program with its dashboard, and reads `/metrics` as Prometheus would.

use std::io::{self, Write};
use std::net::TcpStream;
use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use stormglass_rig::free_port;

use crate::process::{self, Usage};
use crate::programs::DASHBOARD;

const INTERVAL: Duration = Duration::from_secs(1);

pub fn run_scraped(command: &mut Command) -> Result<Usage> {
    let address = format!("127.0.0.1:{}", free_port());
    let scrape = || {
        let mut stream = TcpStream::connect(&address)?;
        stream.write_all(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n")?;
        io::read_to_string(stream)
    };
    command.args([DASHBOARD, &address]);
    thread::scope(|scope| {
        let (run, mut scrapes) = (scope.spawn(|| process::run(command)), 0);
        while !run.is_finished() {
            thread::sleep(INTERVAL);
            scrapes += u32::from(scrape().is_ok_and(|text| text.contains("emitted_total")));
        }
        ensure!(scrapes > 0, "no scrape succeeded; give it more --words");
        run.join().expect("the thread only waits")
    })
}
