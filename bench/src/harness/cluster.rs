//! Runs a program as a cluster of two processes on loopback.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::Command;
use std::thread;

use anyhow::Result;
use stormglass_rig::free_port;

use crate::process::{self, Usage};
use crate::programs::{HOSTS, SECRET};

/// Gives the longer time and the higher peak, and leaves what both print in `output`.
pub fn run_two(command: &Command, output: &Path) -> Result<Usage> {
    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", free_port(), free_port());
    let second_output = output.with_extension("second");
    let run = |process: &str, output: &Path| {
        let mut member = Command::new(command.get_program());
        member.env(
            "STORMGLASS_SECRET",
            if command.get_args().any(|word| word == SECRET) { SECRET } else { "" },
        );
        member.args(command.get_args().filter(|word| *word != SECRET)).args([
            HOSTS,
            &hosts,
            "--process",
            process,
        ]);
        process::run(member.stdout(File::create(output)?))
    };
    let (first, second) = thread::scope(|scope| {
        let second = scope.spawn(|| run("1", &second_output));
        (run("0", output), second.join().expect("the thread only waits"))
    });
    let (first, second) = (first?, second?);
    io::copy(&mut File::open(second_output)?, &mut File::options().append(true).open(output)?)?;
    let seconds = first.seconds.max(second.seconds);
    Ok(Usage { seconds, peak_mib: first.peak_mib.max(second.peak_mib) })
}
