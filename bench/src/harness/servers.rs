//! Counts a program's round trips to each server, at a relay between the two.

use std::fs::File;
use std::io::Write;

use anyhow::{Result, ensure};
use stormglass_rig::{Proxy, STORES, Server};

use crate::measure::Row;
use crate::process;
use crate::programs::Program;
use crate::setup::{Setup, output};

pub const HEADER: &str = "Store | Keys | First run | Same keys again";

/// Both inputs have this many words, and fit in one batch.
const WORDS: usize = 100_000;
const KEYS: [usize; 2] = [100, WORDS];

/// The counts are of whole runs: connecting, recovery, one batch, and reading the results back.
pub fn round_trips(setup: &Setup, program: &Program) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (store, keys) in STORES.into_iter().flat_map(|store| KEYS.map(|keys| (store, keys))) {
        let (server, scratch) = (Server::start(store), setup.scratch()?);
        let (proxy, input) = (Proxy::to(server.port), scratch.path().join("input"));
        let text: String = (0..WORDS).map(|nth| format!("word{}\n", nth % keys)).collect();
        let mut growing = File::create(&input)?;
        let mut run = |nth: usize| {
            growing.write_all(text.as_bytes())?;
            let mut command = setup.command(program, &input, &scratch)?;
            command.args(["--batch", "1m", "--state", &store.url(proxy.port)]);
            let mut outcome = Ok(());
            let (_, trips) = proxy.measure(|| outcome = process::run(&mut command).map(drop));
            outcome?;
            let count = format!("\t{}\n", nth * WORDS / keys);
            let right = std::fs::read_to_string(output(&scratch))?.matches(&count).count();
            ensure!(right == keys, "only {right} of {keys} counts are right");
            Ok(trips)
        };
        rows.push(format!("{store:?} | {keys} | {} | {}", run(1)?, run(2)?).into());
    }
    Ok(rows)
}
