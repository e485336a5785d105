//! Turns a case into table rows. A time is the median of its runs, and a peak their maximum.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::Result;
use stormglass_rig::{Kind as Store, Server};
use tempfile::TempDir;

use crate::cases::{DASHBOARD, HOSTS, Kind, Program};
use crate::process::{self, Usage};
use crate::servers;
use crate::setup::{Setup, output};
use crate::{cluster, scraper};

const IDLE_WORDS: u64 = 10_000;

/// The columns of the rows that a case of this kind gives.
pub fn header(kind: &Kind) -> &'static str {
    match kind {
        Kind::Pair(..) | Kind::OnServer(..) => {
            "A | B | A / B | Min to max | A time | B time | A peak RSS | B peak RSS"
        }
        Kind::Scale(_) | Kind::Sizes(..) | Kind::Restart(..) => "Run | Time | Peak RSS",
        Kind::Idle(_) => "Run | Share of a core",
        Kind::RoundTrips(_) => servers::HEADER,
    }
}

/// Runs a case.
pub fn rows(setup: &Setup, kind: &Kind) -> Result<Vec<String>> {
    match kind {
        Kind::Pair(a, b) => Ok(vec![pair(setup, a, b, None)?]),
        Kind::OnServer(store, a, b) => Ok(vec![pair(setup, a, b, Some(*store))?]),
        Kind::RoundTrips(program) => servers::round_trips(setup, program),
        Kind::Scale(programs) => at_sizes(setup, programs, |whole| [whole / 10, whole]),
        Kind::Sizes(programs, sizes) => at_sizes(setup, programs, |_| *sizes),
        Kind::Restart(program, reference) => restart(setup, program, reference),
        Kind::Idle(programs) => programs.iter().map(|program| idle(setup, program)).collect(),
    }
}

/// With a `store`, each run of `a` gets a new server of that kind.
fn pair(setup: &Setup, a: &Program, b: &Program, store: Option<Store>) -> Result<String> {
    let input = setup.input(a.workload, setup.size(a.workload))?;
    warm(&input)?;
    let mut runs = [Vec::new(), Vec::new()];
    for nth in 0..setup.options.pairs.get() {
        let scratch = [setup.scratch()?, setup.scratch()?];
        // The sides take turns to go first, so that drift favours neither.
        for side in [nth % 2, 1 - nth % 2] {
            let mut command = setup.command([a, b][side], &input, &scratch[side])?;
            let server = store.filter(|_| side == 0).map(Server::start);
            command.args(server.iter().map(|server| format!("--state={}", server.url())));
            runs[side].push(match [a, b][side].line.rsplit(' ').next() {
                Some(HOSTS) => cluster::run_two(&command, &output(&scratch[side]))?,
                Some(DASHBOARD) => scraper::run_scraped(&mut command)?,
                _ => process::run(&mut command)?,
            });
        }
        process::ensure_same_lines(&output(&scratch[0]), &output(&scratch[1]))?;
    }
    let ratios = runs[0].iter().zip(&runs[1]).map(|(a, b)| a.seconds / b.seconds);
    let [min, median, max] = min_median_max(ratios);
    let [(a_time, a_peak), (b_time, b_peak)] = runs.map(|runs| time_and_peak(&runs));
    Ok(format!(
        "{} | {} | {median:.2} | {min:.2} to {max:.2} | {a_time} | {b_time} | {a_peak} | {b_peak}",
        a.label, b.label
    ))
}

fn at_sizes(
    setup: &Setup,
    programs: &[Program],
    sizes: impl Fn(u64) -> [u64; 2],
) -> Result<Vec<String>> {
    let mut rows = Vec::new();
    for program in programs {
        for size in sizes(setup.size(program.workload)) {
            let input = setup.input(program.workload, size)?;
            warm(&input)?;
            let runs = (0..setup.options.runs.get())
                .map(|_| run(setup, program, &input, &setup.scratch()?))
                .collect::<Result<Vec<_>>>()?;
            let (unit, _) = program.workload.name_and_extension();
            rows.push(row(&format!("{}, {size} {unit}", program.label), &runs));
        }
    }
    Ok(rows)
}

/// The same append follows a long history and a short one, and should cost the same after both.
fn restart(setup: &Setup, program: &Program, reference: &Program) -> Result<Vec<String>> {
    let whole = setup.size(program.workload);
    let (unit, _) = program.workload.name_and_extension();
    let mut rows = Vec::new();
    for size in [whole, whole / 10] {
        let steps = [
            (format!("first run, {size} {unit}"), Some(size)),
            (format!("nothing new after {size}"), None),
            (format!("{} new after {size}", whole / 100), Some(whole / 100)),
        ];
        let mut runs = [Vec::new(), Vec::new(), Vec::new()];
        for _ in 0..setup.options.runs.get() {
            let (scratch, expected) = (setup.scratch()?, setup.scratch()?);
            let input = scratch.path().join("input");
            let mut growing = File::create(&input)?;
            for ((_, appended), runs) in steps.iter().zip(&mut runs) {
                if let Some(size) = *appended {
                    io::copy(&mut File::open(setup.input(program.workload, size)?)?, &mut growing)?;
                    // Otherwise the program's commits would wait for this copy to reach the disk.
                    growing.sync_all()?;
                    run(setup, reference, &input, &expected)?;
                }
                runs.push(run(setup, program, &input, &scratch)?);
                process::ensure_same_lines(&output(&scratch), &output(&expected))?;
            }
        }
        rows.extend(steps.iter().zip(&runs).map(|((label, _), runs)| row(label, runs)));
    }
    Ok(rows)
}

fn idle(setup: &Setup, program: &Program) -> Result<String> {
    let (input, scratch) = (setup.input(program.workload, IDLE_WORDS)?, setup.scratch()?);
    let share = process::idle_share(setup.command(program, &input, &scratch)?.arg("--follow"))?;
    Ok(format!("{} | {:.1}%", program.label, 100.0 * share))
}

fn run(setup: &Setup, program: &Program, input: &Path, scratch: &TempDir) -> Result<Usage> {
    process::run(&mut setup.command(program, input, scratch)?)
}

/// Brings `input` into the page cache, so that the first run does not pay for the disk.
fn warm(input: &Path) -> io::Result<u64> {
    io::copy(&mut File::open(input)?, &mut io::sink())
}

fn row(label: &str, runs: &[Usage]) -> String {
    let (time, peak) = time_and_peak(runs);
    format!("{label} | {time} | {peak}")
}

fn time_and_peak(runs: &[Usage]) -> (String, String) {
    let [_, seconds, _] = min_median_max(runs.iter().map(|run| run.seconds));
    let [_, _, peak_mib] = min_median_max(runs.iter().map(|run| run.peak_mib));
    (format!("{seconds:.2} s"), format!("{peak_mib:.1} MiB"))
}

/// Needs at least one value.
fn min_median_max(values: impl IntoIterator<Item = f64>) -> [f64; 3] {
    let mut sorted: Vec<_> = values.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    let last = sorted.len() - 1;
    [sorted[0], sorted[last / 2].midpoint(sorted[last.div_ceil(2)]), sorted[last]]
}

#[cfg(test)]
mod tests {
    use super::min_median_max;

    #[test]
    fn the_median_of_an_even_count_lies_between_the_middle_two() {
        assert_eq!(min_median_max([5.0]), [5.0, 5.0, 5.0]);
        assert_eq!(min_median_max([9.0, 1.0, 2.0]), [1.0, 2.0, 9.0]);
        assert_eq!(min_median_max([9.0, 1.0, 4.0, 2.0]), [1.0, 3.0, 9.0]);
    }
}
