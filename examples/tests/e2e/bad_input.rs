//! Input that cannot be read ends the run with one message, and no result.

use std::fs;

use crate::harness::{SEMANTICS, Scratch};

fn refused_under_each_guarantee(scratch: &Scratch, file: &str, cause: &str) {
    for semantics in SEMANTICS {
        let line = format!("word_count --semantics {semantics} harbour.txt {file}");
        scratch.run(&line).refused(&[file, cause]);
    }
}

#[test]
fn a_missing_file_or_a_folder() {
    let scratch = Scratch::new();
    refused_under_each_guarantee(&scratch, "absent.txt", "No such file");
    fs::create_dir(scratch.path("logs")).unwrap();
    refused_under_each_guarantee(&scratch, "logs", "folder");
}

#[test]
fn an_empty_file_gives_an_empty_result() {
    let scratch = Scratch::new();
    scratch.write("empty", "");
    for semantics in SEMANTICS {
        assert_eq!(scratch.run(&format!("word_count --semantics {semantics} empty")).quiet(), "");
    }
    assert_eq!(scratch.run("window_stats --window 1m empty").quiet(), "start,key,count,sum\n");
}

#[test]
fn a_table_without_a_column() {
    let scratch = Scratch::new();
    scratch.write("two.csv", "time,key\n0,a\n");
    scratch.run("window_stats --window 1m two.csv").refused(&["two.csv", "no column `value`"]);
}

#[test]
fn an_output_that_cannot_be_written() {
    let line = "window_stats --window 1m readings.csv --output absent/out.csv";
    Scratch::new().run(line).refused(&["cannot write absent/out.csv"]);
}
