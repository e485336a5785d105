//! Runs child processes, measures what they use, and compares what they print.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use wait4::Wait4;

const SETTLE: Duration = Duration::from_secs(2);
const WATCH: Duration = Duration::from_secs(10);
const DRAIN_LIMIT: Duration = Duration::from_secs(30);

/// What one whole process took.
#[derive(Clone, Copy)]
pub struct Usage {
    pub seconds: f64,
    pub peak_mib: f64,
}

fn spawn(command: &mut Command) -> Result<Child> {
    command.stdin(Stdio::null()).spawn().with_context(|| format!("cannot start {command:?}"))
}

/// Runs `command` to its end, which must be a success.
pub fn run(command: &mut Command) -> Result<Usage> {
    let start = Instant::now();
    let end = spawn(command)?.wait4()?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(end.status.success(), "{command:?} ended with {}", end.status);
    Ok(Usage { seconds, peak_mib: end.rusage.maxrss as f64 / f64::from(1 << 20) })
}

/// The share of one core that `command` uses once it has settled. SIGTERM then ends it.
pub fn idle_share(command: &mut Command) -> Result<f64> {
    let mut child = spawn(command)?;
    sleep(SETTLE);
    let (start, before) = (Instant::now(), cpu_seconds(&child));
    sleep(WATCH);
    let (watched, after) = (start.elapsed(), cpu_seconds(&child));
    if let Some(status) = child.try_wait()? {
        bail!("{command:?} ended by itself with {status}");
    }

    kill_process(Pid::from_child(&child), Signal::TERM)?;
    let signalled = Instant::now();
    while child.try_wait()?.is_none() {
        if signalled.elapsed() > DRAIN_LIMIT {
            child.kill()?;
            child.wait()?;
            bail!("{command:?} still ran {DRAIN_LIMIT:?} after SIGTERM");
        }
        sleep(Duration::from_millis(10));
    }
    Ok((after? - before?) / watched.as_secs_f64())
}

/// User and system time of all threads: fields 14 and 15 of `/proc/PID/stat`.
fn cpu_seconds(child: &Child) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{}/stat", child.id()))?;
    // Field 2 is the program's name in parentheses, and may hold spaces.
    let (_, from_field_3) = stat.rsplit_once(") ").context("no name in /proc/PID/stat")?;
    let times = from_field_3.split(' ').skip(11).take(2);
    let ticks = times.map(str::parse::<u64>).sum::<Result<u64, _>>()?;
    Ok(ticks as f64 / rustix::param::clock_ticks_per_second() as f64)
}

/// Sorts both files in place, and fails unless they hold the same lines, and at least one.
pub fn ensure_same_lines(first: &Path, second: &Path) -> Result<()> {
    let sorted = |path: &Path| -> Result<_> {
        run(Command::new("sort").env("LC_ALL", "C").arg("-o").args([path, path]))?;
        Ok(BufReader::new(File::open(path)?).lines())
    };
    let (mut first, mut second) = (sorted(first)?.peekable(), sorted(second)?.peekable());
    ensure!(first.peek().is_some() || second.peek().is_some(), "both outputs are empty");
    loop {
        match (first.next().transpose()?, second.next().transpose()?) {
            (None, None) => return Ok(()),
            (a, b) => ensure!(a == b, "the sorted outputs differ: {a:?} against {b:?}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outputs_agree_only_with_the_same_lines() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let (first, second) = (folder.path().join("first"), folder.path().join("second"));
        for (a, b, agree) in [
            ("a\t1\nb\t2\n", "b\t2\na\t1\n", true),
            ("a\t1\n", "a\t2\n", false),
            ("a\t1\n", "a\t1\na\t1\n", false),
            ("a\t1\n", "", false),
            ("", "", false),
        ] {
            fs::write(&first, a)?;
            fs::write(&second, b)?;
            assert_eq!(ensure_same_lines(&first, &second).is_ok(), agree, "{a:?} and {b:?}");
        }
        Ok(())
    }
}
