//! Compares throughput with Flink or Storm. The peer's JVM stays up, and waits between its runs.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::measure::{Row, alternate, min_median_max, run, warm};
use crate::process;
use crate::programs::{Program, Workload};
use crate::setup::{Setup, output};

pub const HEADER: &str = "A | B | A's throughput / B's | Min to max | A input | B input | \
                          A per second | B per second";

const SHORTEST_RUN_SECONDS: f64 = 2.0;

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

/// Warms the peer up on one part in `parts` of the input, and then on more until a run is long
/// enough to time. Gives the size of that input.
fn warm_up(setup: &Setup, jvm: &mut Peer, workload: Workload, mut parts: u64) -> Result<u64> {
    let whole = setup.size(workload);
    let mut run = |parts| jvm.run(&setup.input(workload, whole / parts)?, &setup.scratch()?);
    run(parts)?;
    loop {
        let shortfall = SHORTEST_RUN_SECONDS / run(parts)?;
        if shortfall <= 1.0 || parts == 1 {
            return Ok(whole / parts);
        }
        parts = parts.div_ceil((shortfall.ceil() as u64).next_power_of_two());
    }
}

/// The peer may read a smaller input, and each of its timed outputs must be ours for that one.
pub fn compare(setup: &Setup, ours: &Program, peer: &Program, parts: u64) -> Result<Row> {
    let (workload, expected) = (ours.workload, setup.scratch()?);
    let mut command = setup.bare_command(peer, &expected);
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut jvm = Peer(child.with_context(|| format!("cannot start {command:?}"))?);
    let sizes @ [whole, less] = [setup.size(workload), warm_up(setup, &mut jvm, workload, parts)?];
    let (input, part) = (setup.input(workload, whole)?, setup.input(workload, less)?);
    run(setup, ours, &part, &expected)?;

    let mut run_peer = || -> Result<f64> {
        let scratch = setup.scratch()?;
        let seconds = jvm.run(&part, &scratch)?;
        process::ensure_same_lines(&output(&expected), &output(&scratch))?;
        Ok(seconds)
    };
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
        "{} | {} | {median:.2} | {min:.2} to {max:.2} | {whole} | {less} | {a:.2} M | {b:.2} M",
        ours.label, peer.label
    );
    Ok(Row::with_bar(cells, [ours, peer], speed))
}
