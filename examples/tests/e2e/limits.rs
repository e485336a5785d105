//! A flag or an input just past its limit is refused, by a program whose memory is capped.

use std::process::Command;

use stormglass_rig::Outcome;

use crate::harness::{Scratch, binary};

/// Runs an example in 4 GiB of address space.
fn capped(scratch: &Scratch, line: &str) -> Outcome {
    let (program, arguments) = line.split_once(' ').unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -v 4194304 && exec "$@""#, "sh"]).arg(binary(program));
    // glibc reserves 64 MiB for each thread's arena.
    shell.args(arguments.split_whitespace()).env("MALLOC_ARENA_MAX", "2");
    scratch.spawn(&mut shell, |command| command).finish()
}

#[test]
fn a_flag_is_taken_at_its_limit_and_refused_past_it() {
    let scratch = Scratch::new();
    scratch.write("none.csv", "time,key,value\n");
    for (index, (flag, at, past, cause)) in [
        ("--window 1m --batch", "1ms", "999us", "from 1ms to 100 years"),
        ("--window 1m --batch", "100years", "100years1ms", "from 1ms to 100 years"),
        ("--window 1m --cache", "1", "0", "the least is 1"),
        ("--window 1m --cache", "9223372036854775807", "9223372036854775808", "the most is"),
        ("--window 1m --every", "1ms", "999us", "from 1ms to 100 years"),
        ("--every 1ms --window", "100s", "100s1ms", "each tuple in more than 100000"),
    ]
    .into_iter()
    .enumerate()
    {
        let line = format!("window_stats none.csv --workers 2 --state {index}.db {flag}");
        assert_eq!(capped(&scratch, &format!("{line} {at}")).quiet(), "start,key,count,sum\n");
        capped(&scratch, &format!("{line} {past}")).mistaken(&[cause]);
    }
}

#[test]
fn more_workers_than_the_limit() {
    let scratch = Scratch::new();
    let outcome = capped(&scratch, "word_count harbour.txt --workers 1025");
    assert!(outcome.status.code() == Some(2) && outcome.stderr.contains("1..=1024"), "{outcome:?}");
}

#[test]
fn a_header_is_sought_in_100_rows() {
    let (scratch, line) = (Scratch::new(), "window_stats --workers 2 --window 1m rows.csv");
    scratch.write("rows.csv", "title\n".repeat(99) + "time,key,value\n0,a,1\n");
    assert_eq!(capped(&scratch, line).quiet().lines().count(), 2);
    scratch.write("rows.csv", "title\n".repeat(100) + "time,key,value\n0,a,1\n");
    capped(&scratch, line).refused(&["rows.csv", "no header", "in its first 100 rows"]);
}

#[cfg(feature = "cluster")]
#[test]
fn the_flags_of_a_cluster() {
    let scratch = Scratch::new();
    let hosts = |count| (1..=count).map(|port| format!("127.0.0.1:{port}\n")).collect::<String>();
    for (count, flags, cause) in [
        (257, "--process 0", "257 hosts are given; the most is 256"),
        (1_000_000, "--process 0", "the most is 256"),
        (256, "--process 256", "from 0 to 255"),
        (2, "--process 0 --workers 513", "`workers` is 1026; the most is 1024"),
        (2, "--process 0 --heartbeat-limit 99ms", "from 100ms to 1day"),
        (2, "--process 0 --heartbeat-limit 1day1ms", "from 100ms to 1day"),
        (2, "--process 0 --join-timeout 99ms", "from 100ms to 1day"),
        (2, "--process 0 --join-timeout 1day1ms", "from 100ms to 1day"),
    ] {
        scratch.write("hosts", hosts(count));
        capped(&scratch, &format!("word_count harbour.txt --host-file hosts {flags}"))
            .mistaken(&[cause]);
    }
}

#[cfg(feature = "dashboard")]
#[test]
fn a_stall_limit_that_would_never_be_healthy() {
    capped(&Scratch::new(), "word_count harbour.txt --dashboard 127.0.0.1:0 --stall-limit 0s")
        .mistaken(&["`stall_limit` is 0s"]);
}
