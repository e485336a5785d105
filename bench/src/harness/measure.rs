//! Turns a case into table rows. A time is the median of its runs, and a peak their maximum.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use stormglass_rig::{Kind as Store, Server};
use tempfile::TempDir;

use crate::cases::Kind;
use crate::chart::Bar;
use crate::process::{self, Usage};
use crate::programs::{DASHBOARD, HOSTS, Program};
use crate::servers;
use crate::setup::{Setup, output};
use crate::{cluster, jvm, scraper};

const IDLE_WORDS: u64 = 10_000;

pub struct Row {
    pub cells: String,
    pub bar: Option<Bar>,
}

impl From<String> for Row {
    fn from(cells: String) -> Self {
        Self { cells, bar: None }
    }
}

impl Row {
    pub fn with_bar(cells: String, [a, b]: [&Program; 2], speed: [f64; 3]) -> Self {
        let label = format!("{}: {} against {}", a.workload.job_and_title().1, a.label, b.label);
        Self { cells, bar: Some(Bar { label, speed }) }
    }
}

/// The columns of the rows that a case of this kind gives.
pub fn header(kind: &Kind) -> &'static str {
    match kind {
        Kind::Pair(..) | Kind::OnServer(..) | Kind::Scale(_) => {
            "A | B | A / B | Min to max | A time | B time | A peak RSS | B peak RSS"
        }
        Kind::Jvm(..) => jvm::HEADER,
        Kind::Latency(_) => "Run | p50 | p99 | Maximum",
        Kind::Sizes(..) | Kind::Restart(..) => "Run | Time | Peak RSS",
        Kind::Idle(_) => "Run | Share of a core",
        Kind::RoundTrips(_) => servers::HEADER,
    }
}

/// Runs a case.
pub fn rows(setup: &Setup, kind: &Kind) -> Result<Vec<Row>> {
    match kind {
        Kind::Pair(a, b) => Ok(vec![pair(setup, a, b, None)?]),
        Kind::OnServer(store, a, b) => Ok(vec![pair(setup, a, b, Some(*store))?]),
        Kind::RoundTrips(program) => servers::round_trips(setup, program),
        Kind::Jvm(a, b, parts) => Ok(vec![jvm::compare(setup, a, b, *parts)?]),
        Kind::Latency(program) => Ok(vec![latency(setup, program)?]),
        Kind::Scale(programs) => programs.iter().map(|program| scale(setup, program)).collect(),
        Kind::Sizes(programs, sizes) => at_sizes(setup, programs, *sizes),
        Kind::Restart(program, reference) => restart(setup, program, reference),
        Kind::Idle(programs) => programs.iter().map(|program| idle(setup, program)).collect(),
    }
}

/// Measures side 0 and side 1 in pairs. They take turns to go first, so that drift favours neither.
pub fn alternate<T>(
    setup: &Setup,
    mut measure: impl FnMut(usize) -> Result<T>,
) -> Result<Vec<[T; 2]>> {
    let pair = |nth: usize| {
        let mut pair = [measure(nth % 2)?, measure(1 - nth % 2)?];
        pair.rotate_left(nth % 2);
        Ok(pair)
    };
    (0..setup.options.pairs.get()).map(pair).collect()
}

/// With a `store`, each run of `a` gets a new server of that kind.
fn pair(setup: &Setup, a: &Program, b: &Program, store: Option<Store>) -> Result<Row> {
    let input = setup.input(a.workload, setup.size(a.workload))?;
    warm(&input)?;
    let mut unchecked = None;
    let pairs = alternate(setup, |side| {
        let scratch = setup.scratch()?;
        let mut command = setup.command([a, b][side], &input, &scratch)?;
        let server = store.filter(|_| side == 0).map(Server::start);
        command.args(server.iter().map(|server| format!("--state={}", server.url())));
        let usage = match [a, b][side].line.rsplit(' ').next() {
            Some(HOSTS) => cluster::run_two(&command, &output(&scratch))?,
            Some(DASHBOARD) => scraper::run_scraped(&mut command)?,
            _ => process::run(&mut command)?,
        };
        match unchecked.take() {
            Some(other) => process::ensure_same_lines(&output(&other), &output(&scratch))?,
            None => unchecked = Some(scratch),
        }
        Ok(usage)
    })?;
    let speed = min_median_max(pairs.iter().map(|[a, b]| b.seconds / a.seconds));
    Ok(Row::with_bar(ratio_cells([a.label, b.label], &pairs), [a, b], speed))
}

fn ratio_cells([a, b]: [&str; 2], pairs: &[[Usage; 2]]) -> String {
    let [min, median, max] = min_median_max(pairs.iter().map(|[a, b]| a.seconds / b.seconds));
    let [(a_time, a_peak), (b_time, b_peak)] =
        [0, 1].map(|side| time_and_peak(&Vec::from_iter(pairs.iter().map(|pair| pair[side]))));
    format!(
        "{a} | {b} | {median:.2} | {min:.2} to {max:.2} | {a_time} | {b_time} | {a_peak} | {b_peak}"
    )
}

fn scale(setup: &Setup, program: &Program) -> Result<Row> {
    let (workload, whole) = (program.workload, setup.size(program.workload));
    let inputs = [setup.input(workload, whole)?, setup.input(workload, whole / 10)?];
    inputs.iter().try_for_each(|input| warm(input))?;
    let pairs = alternate(setup, |side| run(setup, program, &inputs[side], &setup.scratch()?))?;
    Ok(ratio_cells([program.label, "a tenth of the input"], &pairs).into())
}

/// Each figure is the median of the runs, with their range. By default a run takes 5 s.
fn latency(setup: &Setup, program: &Program) -> Result<Row> {
    let input = setup.input(program.workload, setup.size(program.workload) / 20)?;
    let lines = io::BufRead::lines(io::BufReader::new(File::open(&input)?)).count();
    let mut runs = Vec::new();
    for _ in 0..setup.options.runs.get() {
        let scratch = setup.scratch()?;
        run(setup, program, &input, &scratch)?;
        let text = fs::read_to_string(output(&scratch))?;
        let numbers = text.split_whitespace().filter_map(|word| word.parse::<f64>().ok());
        let [acked, p50, p99, max] =
            *Vec::from_iter(numbers).as_array().with_context(|| format!("it printed {text:?}"))?;
        ensure!(acked == lines as f64, "{acked} of {lines} lines were acked");
        runs.push([p50, p99, max]);
    }
    let figures = [0, 1, 2].map(|nth| {
        let [min, median, max] = min_median_max(runs.iter().map(|run| run[nth]));
        format!("{median} µs ({min} to {max})")
    });
    Ok(format!("{} | {}", program.label, figures.join(" | ")).into())
}

fn at_sizes(setup: &Setup, programs: &[Program], sizes: [u64; 2]) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for program in programs {
        for size in sizes {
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
fn restart(setup: &Setup, program: &Program, reference: &Program) -> Result<Vec<Row>> {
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

fn idle(setup: &Setup, program: &Program) -> Result<Row> {
    let (input, scratch) = (setup.input(program.workload, IDLE_WORDS)?, setup.scratch()?);
    let share = process::idle_share(setup.command(program, &input, &scratch)?.arg("--follow"))?;
    Ok(format!("{} | {:.1}%", program.label, 100.0 * share).into())
}

pub fn run(setup: &Setup, program: &Program, input: &Path, scratch: &TempDir) -> Result<Usage> {
    process::run(&mut setup.command(program, input, scratch)?)
}

/// Brings `input` into the page cache, so that the first run does not pay for the disk.
pub fn warm(input: &Path) -> io::Result<()> {
    match input.is_dir() {
        true => input.read_dir()?.try_for_each(|entry| warm(&entry?.path())),
        false => io::copy(&mut File::open(input)?, &mut io::sink()).map(drop),
    }
}

fn row(label: &str, runs: &[Usage]) -> Row {
    let (time, peak) = time_and_peak(runs);
    format!("{label} | {time} | {peak}").into()
}

fn time_and_peak(runs: &[Usage]) -> (String, String) {
    let [_, seconds, _] = min_median_max(runs.iter().map(|run| run.seconds));
    let [_, _, peak_mib] = min_median_max(runs.iter().map(|run| run.peak_mib));
    (format!("{seconds:.2} s"), format!("{peak_mib:.1} MiB"))
}

/// Needs at least one value.
pub fn min_median_max(values: impl IntoIterator<Item = f64>) -> [f64; 3] {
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
