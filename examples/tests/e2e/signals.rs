//! Ctrl-C, SIGTERM and SIGKILL in the middle of a run.

use std::{io::Read, process::Stdio, thread::sleep, time::Duration};

use fastrand::Rng;

use crate::{
    harness::{SEMANTICS, Scratch, assert_same},
    workloads::{READINGS, as_csv, counted, readings, windowed, words},
};

#[test]
fn a_signal_commits_exactly_what_was_read() {
    let text = words(&mut Rng::with_seed(6), 60_000, 300);
    let whole = counted(&text);
    for (semantics, signal) in SEMANTICS.into_iter().zip(["INT", "TERM", "INT"]) {
        let scratch = Scratch::new();
        scratch.write("a", &text);
        let line = format!("word_count --state state.db --batch 5ms --semantics {semantics} a");
        let mut process = scratch.start(&format!("{line} --follow"));
        process.run_until("some is stored", |_| scratch.position() > 0);
        let (printed, said) = process.stop(signal).ok();
        assert!(said.contains("stopping"), "{said}");
        assert_same(&printed, &counted(&text[..scratch.position()]), semantics);
        assert_same(&scratch.run(&line).quiet(), &whole, semantics);
    }
}

#[test]
fn a_second_signal_exits_at_once() {
    let scratch = Scratch::new();
    let rows = as_csv(&readings(&mut Rng::with_seed(7), 0..10_000));
    scratch.write("rows", READINGS.to_owned() + &rows);
    for signal in ["INT", "TERM"] {
        // Nobody takes the output, so the drain cannot end.
        let line = "window_stats --window 1s --lag 3m --follow rows";
        let mut process = scratch.start_with(line, |command| command.stdout(Stdio::piped()));
        process.child.stdout.as_mut().unwrap().read_exact(&mut [0; 100]).unwrap();
        process.signal(signal);
        process.run_until("it drains", |process| process.stderr().contains("stopping"));
        assert_eq!(process.stop(signal).status.code(), Some(130));
    }
}

/// Kills `line` until 20 kills have come after a commit of their run and before its last. Further
/// kills come during start-up. `more` gives input, which is appended to the files that it names.
/// A run's first commit closes no window, so every other kill waits for the `output` to grow.
pub fn kill_20_times<const N: usize>(
    scratch: &Scratch,
    (line, output): (&str, Option<&str>),
    mut more: impl FnMut() -> [(&'static str, String); N],
) {
    let (mut rng, mut length, mut mid_run) = (Rng::with_seed(8), 0, 0);
    let mut ahead = 1 << 20;
    let written = || output.map(|file| scratch.path(file).metadata().map_or(0, |it| it.len()));
    while mid_run < 20 {
        let before = scratch.position();
        while length < before + ahead {
            for (file, text) in more() {
                scratch.append(file, &text);
                length += text.len();
            }
        }
        // A followed file has no end, so no run can finish and close the last windows.
        let line = format!("{line} --follow --batch 2ms --workers {}", rng.u8(1..=4));
        let mut process = scratch.start(&line);
        process.run_until("it commits", |_| scratch.position() > before);
        if let Some(size) = written().filter(|_| mid_run % 2 == 1) {
            process
                .run_until("it writes", |_| written() > Some(size) || scratch.position() == length);
        }
        sleep(Duration::from_micros(rng.u64(..30_000)));
        drop(process);
        if scratch.position() < length {
            mid_run += 1;
        } else {
            ahead *= 2;
            assert!(ahead <= 64 << 20, "every run ends before its kill");
        }
        let starting = scratch.start(&line);
        sleep(Duration::from_micros(rng.u64(..15_000)));
        drop(starting);
    }
}

/// A field that no job reads. A run reads by bytes, so with it a debug build has fewer rows to get through.
pub fn ballast() -> String {
    "x".repeat(500)
}

/// The output of a last run after the kills, and what it would be without them.
fn count_through_kills(semantics: &str) -> (String, String) {
    let (scratch, rng) = (Scratch::new(), &mut Rng::with_seed(9));
    let line = format!("word_count --state state.db --semantics {semantics} input");
    let blocks = [(); 7].map(|()| words(rng, 1000, 500));
    kill_20_times(&scratch, (&line, None), || [("input", blocks[rng.usize(..7)].clone())]);
    (scratch.run(&line).quiet(), counted(&scratch.read("input")))
}

#[test]
fn word_count_is_exact_after_20_kills() {
    let (found, expected) = count_through_kills("exactly-once");
    assert_same(&found, &expected, "after the kills");
}

#[test]
fn at_least_once_loses_nothing_after_20_kills() {
    let (found, expected) = count_through_kills("at-least-once");
    let parse = |text: &str| -> std::collections::HashMap<String, u64> {
        let pairs = text.lines().map(|line| line.split_once('\t').unwrap());
        pairs.map(|(word, count)| (word.into(), count.parse().unwrap())).collect()
    };
    let (found, expected) = (parse(&found), parse(&expected));
    assert_eq!(found.len(), expected.len());
    for (word, count) in expected {
        assert!(found[&word] >= count, "{word}: {} of {count}", found[&word]);
    }
}

#[test]
fn window_stats_writes_each_window_once_after_20_kills() {
    let (scratch, rng, mut all) = (Scratch::new(), &mut Rng::with_seed(10), Vec::new());
    let line = "window_stats --window 60s --every 20s --lag 5s input";
    let durable = format!("{line} --state state.db --output out.csv --finish");
    kill_20_times(&scratch, (&durable, Some("out.csv")), || {
        let header = if all.is_empty() { "time,key,value,note\n" } else { "" };
        let more = readings(rng, all.len()..all.len() + 1000);
        let text = header.to_owned() + &as_csv(&more).replace('\n', &format!(",{}\n", ballast()));
        all.extend(more);
        [("input", text)]
    });
    assert!(scratch.read("out.csv").lines().count() > 200, "windows close between the kills");
    assert_eq!(scratch.run(&durable).ok().0, "");
    let clean = scratch.run(line).ok().0;
    assert_same(&scratch.read("out.csv"), &clean, "after the kills");
    assert_same(&clean, &windowed(&[all], [60, 20, 5]).0, "a clean run");
}
