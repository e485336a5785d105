//! The log, and the progress display on a terminal, which util-linux's `script` provides.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use serde_json::Value;

use stormglass_rig::Process;

use crate::harness::{Scratch, binary};

/// Starts an example on a terminal of 60 columns. Its stdout is all that the terminal gets.
#[cfg(target_os = "linux")]
fn on_terminal(scratch: &Scratch, line: &str) -> Process {
    let (program, flags) = line.split_once(' ').unwrap();
    let line = format!(r#"stty cols 60 rows 20; exec "$PROGRAM" {flags} >/dev/null"#);
    let mut script = Command::new("script");
    script.args(["-qec", &line, "/dev/null"]).env("PROGRAM", binary(program)).env("TERM", "xterm");
    scratch.spawn(&mut script, |command| command.stdin(Stdio::piped()))
}

#[test]
#[cfg(target_os = "linux")]
fn a_terminal_gets_a_summary_unless_it_is_to_be_quiet() {
    let scratch = Scratch::new();
    let lines = scratch.read("harbour.txt").lines().count();
    let shown = on_terminal(&scratch, "word_count harbour.txt").finish().quiet();
    assert!(shown.contains(&format!("done: {lines} read in ")));
    assert_eq!(on_terminal(&scratch, "word_count harbour.txt --quiet").finish().quiet(), "");
    scratch.write("rows", "time,key,value\n1,a,1\n2,b,1\n");
    let shown =
        on_terminal(&scratch, "window_stats --window 1m --state state.db rows").finish().quiet();
    assert!(
        shown.contains("keys of `windows` with open windows: 2; --finish closes them"),
        "{shown}"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn the_echo_of_ctrl_c_fits_on_the_progress_line() {
    let scratch = Scratch::new();
    let mut job = on_terminal(&scratch, "word_count harbour.txt --follow");
    job.run_until("it shows progress", |job| job.stdout().contains(" read, "));
    job.child.stdin.as_mut().unwrap().write_all(b"\x03").unwrap();
    let shown = job.finish().quiet();
    let line = shown.split(['\r', '\n']).find(|line| line.contains("^C")).unwrap();
    let line = line.replace("\x1b[2K", "");
    assert!(line.contains(" read, ") && line.chars().count() < 60, "{line:?}");
    assert!(shown.contains("stopped: "), "{shown:?}");
}

#[test]
fn the_log_names_node_and_task_and_sums_up_repeats() {
    let scratch = Scratch::new();
    let (_, log) = scratch.run("sentences --log-format json").ok();
    let lines =
        Vec::from_iter(log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert!((1..=4).contains(&lines.len()), "{log}");
    for line in lines {
        assert_eq!(
            (&line["level"], &line["span"]["task"]),
            (&"WARN".into(), &"0".into()),
            "{line}"
        );
        assert_eq!(line["span"]["node"], "sentences");
    }
    let with = |filter: &'static str| {
        scratch.start_with("sentences", move |c: &mut Command| c.env("RUST_LOG", filter)).finish()
    };
    with("error").quiet();
    with("stormglass=loud").refused(&["RUST_LOG"]);
}
