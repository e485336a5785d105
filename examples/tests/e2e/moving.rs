//! Looking at a store, copying it, and what is refused when it and its output have come apart.

use std::fs;

use crate::{
    harness::{Scratch, sorted},
    workloads::STATS,
};

#[test]
fn a_state_is_printed_and_copied_while_its_job_runs() {
    let scratch = Scratch::new();
    scratch.write("log", "one two two\n");
    let mut job = scratch.start("word_count --state state.db --batch 10ms --follow log");
    job.run_until("the line is stored", |_| scratch.position() == 12);
    let printed = scratch.run("word_count --state state.db --print-state counts").quiet();
    assert_eq!(sorted(&printed), [r#"{"key":"one","value":1}"#, r#"{"key":"two","value":2}"#]);
    scratch.run("word_count --state state.db --copy-state copy.db").quiet();
    scratch.run("word_count --state state.db --reset-state counts").refused(&["in use"]);
    scratch.append("log", "one\n");
    job.run_until("the job goes on", |_| scratch.position() == 16);
    let counts = job.stop("INT").ok().0;
    assert_eq!(scratch.run("word_count --state copy.db log").quiet(), counts);

    scratch.run("word_count --state state.db --copy-state copy.db").refused(&["copy.db", "empty"]);
    scratch.run("word_count --state state.db --print-state count").refused(&["counts"]);
    scratch
        .run("word_count --state typo.db --print-state counts")
        .refused(&["no store at typo.db"]);
    assert!(!scratch.path("typo.db").exists());
}

#[test]
fn a_changed_window_goes_on_after_a_reset() {
    let scratch = Scratch::new();
    let line = |window| {
        format!("window_stats --window {window} --state state.db --batch 10ms --finish rows")
    };
    scratch.write("rows", "time,key,value\n1,a,1\n61,a,2\n");
    let mut job = scratch.start(&(line("60s") + " --follow"));
    job.run_until("a window closes", |job| job.stdout().contains(",a,"));
    job.stop("INT").ok();
    let open = scratch.run("window_stats --state state.db --print-state windows").quiet();
    assert!(open.contains(r#""value":[1,"2"]"#) && open.contains("00:02:00Z"), "{open}");

    scratch.append("rows", "62,a,4\n");
    scratch.run(&line("30s")).refused(&["--reset-state windows"]);
    scratch.run("window_stats --state state.db --reset-state windows").quiet();
    assert_eq!(scratch.run(&line("30s")).quiet(), format!("{STATS}1970-01-01T00:01:00Z,a,1,4\n"));
}

#[test]
fn a_store_and_an_output_that_disagree_are_refused() {
    let scratch = Scratch::new();
    let line =
        |state| format!("window_stats --window 60s --state {state} --output out.csv --finish rows");
    scratch.write("rows", "time,key,value\n1,a,1\n");
    scratch.run(&line("state.db")).quiet();
    scratch.run("window_stats --state state.db --copy-state older.db").quiet();
    scratch.append("rows", "61,a,2\n");
    scratch.run(&line("state.db")).quiet();
    let whole = scratch.read("out.csv");
    scratch.append("rows", "121,a,4\n");
    for (state, output) in [("older.db", &*whole), ("empty.db", &whole), ("state.db", STATS)] {
        scratch.write("out.csv", output);
        scratch.run(&line(state)).refused(&[state, "out.csv", "--accept-risk output"]);
        assert_eq!(scratch.read("out.csv"), output);
    }
    fs::remove_file(scratch.path("out.csv")).unwrap();
    scratch.run(&(line("state.db") + " --accept-risk output")).quiet();
    scratch.run(&line("state.db")).quiet();
    assert_eq!(scratch.read("out.csv"), format!("{STATS}1970-01-01T00:02:00Z,a,1,4\n"));
}

#[test]
fn a_guarantee_is_raised_only_after_a_clean_end() {
    let scratch = Scratch::new();
    let line =
        |semantics| format!("word_count --state state.db --batch 10ms --semantics {semantics} log");
    scratch.write("log", "one\n");
    let mut job = scratch.start(&(line("at-least-once") + " --follow"));
    job.run_until("the line is stored", |_| scratch.position() == 4);
    job.kill();
    let before = scratch.dump();
    scratch.run(&line("exactly-once")).refused(&["at least once", "did not end cleanly"]);
    assert_eq!(scratch.dump(), before);
    for semantics in ["at-least-once", "exactly-once"] {
        assert_eq!(scratch.run(&line(semantics)).quiet(), "one\t1\n");
    }
}
