//! Files as other programs save them.

use std::{
    fs::File,
    process::{Command, Stdio},
};

use stormglass_rig::{assert_says, succeed};

use crate::harness::{SEMANTICS, Scratch};

#[test]
fn invalid_bytes_and_a_line_past_the_limit_are_reported_and_the_rest_is_read() {
    let scratch = Scratch::new();
    let long = "x".repeat((16 << 20) + 1);
    scratch.write(
        "in",
        [&b"good\n".repeat(40_000), &b"caf\xE9\n"[..], long.as_bytes(), b"\ngood\n"].concat(),
    );
    for semantics in SEMANTICS {
        let (counts, said) = scratch.run(&format!("word_count --semantics {semantics} in")).ok();
        assert!(
            counts.starts_with("good\t40001\ncaf\u{FFFD}\t1\nxxx")
                && counts.ends_with("x\u{FFFD}\t1\n")
        );
        assert_says(
            &said,
            &["in, line 40001", "not valid UTF-8", "--encoding", "line 40002", "16 MiB"],
        );
    }
}

#[test]
fn flags_give_the_encoding_and_the_spelling_of_times_and_numbers() {
    let scratch = Scratch::new();
    scratch.write("in", b"Umsatz\r\n\r\nTime;Key;Value\r\n04.03.2026_11:00;K\xF6ln;1.234,50\r\n");
    let flags = [
        ("--encoding", "latin1"),
        ("--time-format", "%d.%m.%Y_%H:%M"),
        ("--thousands", "."),
        ("--time-zone", "Europe/Berlin"),
    ];
    let run = |flags: &[(&str, &str)]| {
        let flags = String::from_iter(flags.iter().map(|(flag, value)| format!(" {flag} {value}")));
        scratch.run(&format!("window_stats --window 1m in {flags}"))
    };
    for given in 0..3 {
        assert_says(&run(&flags[..given]).stderr, &["in, line 4", flags[given].0]);
    }
    assert_eq!(run(&flags).quiet(), "start,key,count,sum\n2026-03-04T10:00:00Z,Köln,1,1234.5\n");
    for (flag, _) in flags {
        let outcome = run(&[(flag, "nonsense")]);
        assert!(outcome.status.code() == Some(2) && outcome.stderr.contains(flag), "{outcome:?}");
    }
}

#[test]
fn what_gzip_has_packed_is_read_from_a_file_and_from_a_pipe() {
    let scratch = Scratch::new();
    let counts = scratch.run("word_count harbour.txt").quiet();
    succeed(Command::new("gzip").arg(scratch.path("harbour.txt")));
    assert_eq!(scratch.run("word_count harbour.txt.gz").quiet(), counts);
    let packed = Stdio::from(File::open(scratch.path("harbour.txt.gz")).unwrap());
    assert_eq!(scratch.start_with("word_count -", |it| it.stdin(packed)).finish().quiet(), counts);
}
