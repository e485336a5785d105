//! Compares throughput with Flink or Storm. The peer's JVM stays up, and waits between its runs.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::measure::{Row, alternate, min_median_max, run, warm};
use crate::process;
use crate::programs::Program;
use crate::setup::{Setup, output};

pub const HEADER: &str = "A | B | A's throughput / B's | Min to max | A input | B input | \
                          A per second | B per second";

/// Follows the protocol of `Peer.java`.
struct Peer(Child);

impl Peer {
    /// Gives the seconds from the first tuple to the last result.
    fn run(&mut self, input: &Path, scratch: &TempDir) -> Result<f64> {
        let (requests, replies) = self.0.stdin.as_mut().zip(self.0.stdout.as_mut()).expect("piped");
        writeln!(requests, "{}\t{}", input.display(), scratch.path().display())?;
        let reply = BufReader::new(replies).lines().next().context("the JVM has ended")??;
        let seconds = reply.parse().with_context(|| format!("the JVM replied {reply:?}"))?;
        ensure!(seconds > 0.0, "the JVM gave no result");
        Ok(seconds)
    }
}

impl Drop for Peer {
    /// Waiting closes its stdin, which ends it.
    fn drop(&mut self) {
        _ = self.0.wait();
    }
}

/// The peer reads one part in `parts` of the input, and each of its outputs must be ours for that.
pub fn compare(setup: &Setup, ours: &Program, peer: &Program, parts: u64) -> Result<Row> {
    let whole = setup.size(ours.workload);
    let sizes = [whole, whole / parts];
    let (input, part) = (setup.input(ours.workload, whole)?, setup.input(ours.workload, sizes[1])?);
    let expected = setup.scratch()?;
    run(setup, ours, &part, &expected)?;

    let mut command = setup.bare_command(peer, &expected);
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut jvm = Peer(child.with_context(|| format!("cannot start {command:?}"))?);
    let mut run_peer = || -> Result<f64> {
        let scratch = setup.scratch()?;
        let seconds = jvm.run(&part, &scratch)?;
        process::ensure_same_lines(&output(&expected), &output(&scratch))?;
        Ok(seconds)
    };
    // The first run warms the JVM up.
    run_peer()?;
    warm(&input)?;
    let rates = alternate(setup, |side| {
        let seconds = match side {
            0 => run(setup, ours, &input, &setup.scratch()?)?.seconds,
            _ => run_peer()?,
        };
        Ok(sizes[side] as f64 / seconds)
    })?;

    let speed @ [min, median, max] = min_median_max(rates.iter().map(|[a, b]| a / b));
    let [a, b] = [0, 1].map(|side| min_median_max(rates.iter().map(|pair| pair[side]))[1] / 1e6);
    let cells = format!(
        "{} | {} | {median:.2} | {min:.2} to {max:.2} | {whole} | {} | {a:.2} M | {b:.2} M",
        ours.label, peer.label, sizes[1]
    );
    Ok(Row::with_bar(cells, [ours, peer], speed))
}
