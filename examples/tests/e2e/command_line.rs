//! The flags that every generated binary has.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use fastrand::Rng;

use crate::{
    harness::Scratch,
    workloads::{READINGS, as_csv, readings, words},
};

const PROGRAMS: [&str; 7] =
    ["access_log", "orders", "quick_start", "sentences", "trending", "window_stats", "word_count"];

#[test]
fn help_and_version() {
    let scratch = Scratch::new();
    for program in PROGRAMS {
        let help = scratch.run(&format!("{program} --help")).quiet();
        assert!(
            help.contains(&format!("Usage: {program} ")) && help.contains("--workers"),
            "{help}"
        );
        let version = scratch.run(&format!("{program} --version")).quiet();
        assert_eq!(version, format!("{program} {}\n", env!("CARGO_PKG_VERSION")));
    }
}

#[test]
fn a_bad_option_is_refused_by_name() {
    let scratch = Scratch::new();
    for (line, name) in [
        ("word_count", "<FILE>"),
        ("word_count harbour.txt --workers 0", "--workers"),
        ("word_count harbour.txt --batch soon", "--batch"),
        ("word_count harbour.txt --batch 0s", "batch"),
        ("word_count harbour.txt --semantics twice", "--semantics"),
        ("word_count harbour.txt --cache 10", "--state"),
        ("quick_start harbour.txt --hosts a:1,b:1", "`#[distributed]`"),
        ("window_stats readings.csv --window 60", "--window"),
        ("window_stats readings.csv --window 0s", "window"),
        ("window_stats readings.csv --window 1m --every 0s", "every"),
        ("window_stats readings.csv --window 1m --every 2m", "every"),
    ] {
        let outcome = scratch.run(line);
        assert!(matches!(outcome.status.code(), Some(1 | 2)), "{line}: {outcome:?}");
        assert!(outcome.stdout.is_empty() && outcome.stderr.contains(name), "{line}: {outcome:?}");
    }
}

#[test]
fn a_topology_describes_itself_without_input() {
    let scratch = Scratch::new();
    for program in PROGRAMS {
        for (flag, start) in [
            ("--explain", "topology "),
            ("--graph dot", "digraph"),
            ("--graph mermaid", "flowchart"),
        ] {
            let text = scratch.run(&format!("{program} {flag}")).quiet();
            assert!(text.starts_with(start), "{program} {flag}: {text}");
        }
    }
    for (line, part) in [
        ("word_count", "split -> counts by fields(word)"),
        ("word_count", "exactly once"),
        ("word_count --semantics at-most-once", "at most once"),
        ("window_stats --window 1m --every 20s absent.csv", "1m every 20s"),
    ] {
        let text = scratch.run(&format!("{line} --explain --state state.db")).quiet();
        assert!(text.contains(part), "{line}: {text}");
    }
    assert!(!scratch.path("state.db").exists());
}

#[test]
fn a_reader_that_has_enough_ends_the_run_quietly() {
    let (scratch, rng) = (Scratch::new(), &mut Rng::with_seed(2));
    // Both results are larger than a pipe holds.
    scratch.write("words", words(rng, 8000, 1_000_000));
    scratch.write("rows", READINGS.to_owned() + &as_csv(&readings(rng, 0..10_000)));
    for line in ["word_count words", "window_stats --window 1s --lag 5m rows"] {
        let mut process = scratch.start_with(line, |command| command.stdout(Stdio::piped()));
        let first = BufReader::new(process.child.stdout.take().unwrap()).lines().next();
        assert!(first.is_some_and(|line| line.is_ok()));
        process.finish().quiet();
    }
}

#[test]
fn semantics_chooses_among_the_declared_guarantees() {
    let scratch = Scratch::new();
    for (flag, words) in [("", "exactly once"), ("--semantics at-most-once", "at most once")] {
        let explained = scratch.run(&format!("window_stats --explain {flag}")).quiet();
        assert!(explained.starts_with(&format!("topology WindowStats: {words} (")), "{explained}");
        assert!(
            explained.contains("bolt stats: fn(Window<String, (u64, Decimal)>) -> ("),
            "{explained}"
        );
    }
    let refused = scratch.run("window_stats --semantics twice --window 1m readings.csv");
    assert_eq!(refused.status.code(), Some(2));
}
