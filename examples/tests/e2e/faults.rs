//! What can go wrong around a store. Each case names its cause, and leaves the store as it was.

use std::{
    fs::{self, Permissions},
    os::unix::{
        fs::{MetadataExt, PermissionsExt},
        process::CommandExt,
    },
    path::PathBuf,
    process::Command,
};

use fastrand::Rng;
use stormglass::prelude::*;

use crate::{
    harness::{Scratch, assert_same, binary},
    workloads::{counted, words},
};

const COUNT: &str = "word_count --state state.db harbour.txt";

fn with_a_store() -> Scratch {
    let scratch = Scratch::new();
    scratch.run(COUNT).quiet();
    scratch
}

#[track_caller]
fn refused_and_unchanged(scratch: &Scratch, line: &str, parts: &[&str]) {
    let before = scratch.dump();
    scratch.run(line).refused(parts);
    assert_eq!(scratch.dump(), before);
}

#[test]
fn an_input_that_was_truncated_or_replaced() {
    let scratch = with_a_store();
    let text = scratch.read("harbour.txt");
    let line = "word_count --state state.db sales.txt harbour.txt";
    scratch.write("harbour.txt", &text[..100]);
    refused_and_unchanged(&scratch, line, &["harbour.txt", "truncated"]);
    fs::remove_file(scratch.path("harbour.txt")).unwrap();
    scratch.write("harbour.txt", text.to_uppercase() + "more\n");
    refused_and_unchanged(&scratch, line, &["harbour.txt", "replaced"]);
    scratch.write("harbour.txt", &text);
    assert_eq!(scratch.run(COUNT).quiet(), counted(&text));
}

#[test]
fn a_store_of_another_topology() {
    let line = "window_stats --state state.db --window 1m readings.csv";
    refused_and_unchanged(&with_a_store(), line, &["`WordCount`", "`WindowStats`"]);
}

#[test]
fn a_store_of_a_newer_format() {
    for change in [
        r#"UPDATE "stormglass:head" SET head = json_set(head, '$.format', 99)"#,
        "PRAGMA user_version = 99",
    ] {
        let scratch = with_a_store();
        scratch.sql().execute_batch(change).unwrap();
        refused_and_unchanged(&scratch, COUNT, &["99", "newer"]);
    }
}

/// Checks that `word_count` refuses the store of an earlier version of itself, which had this state.
macro_rules! earlier_version {
    ($test:ident, $kind:ident<$key:ty>, $to_key:expr, $parts:expr) => {
        #[test]
        fn $test() {
            topology! {
                #[semantics(exactly_once)]
                topology WordCount(file: PathBuf) {
                    spout lines: Lines = Lines::new([&*file])?;
                    bolt split: Map<Line, $key> = Map::new($to_key);
                    state counts: $kind<$key, Count>;

                    lines -> split;
                    split -> counts by fields(self);
                }
            }
            let scratch = Scratch::new();
            let options = Options::new().state(scratch.path("state.db").to_str().unwrap());
            WordCount::run(scratch.path("sales.txt"), options).unwrap();
            refused_and_unchanged(&scratch, COUNT, &$parts);
        }
    };
}

earlier_version!(
    a_changed_state_kind,
    Opaque<String>,
    |line: Line| line.to_string(),
    ["`counts`", "stored as `Opaque`", "`Transactional`"]
);
earlier_version!(
    a_changed_key_type,
    Transactional<u64>,
    |line: Line| line.number(),
    ["`counts`", "u64", "text"]
);

#[test]
fn a_changed_window() {
    let scratch = Scratch::new();
    scratch.run("window_stats --state state.db --window 1m readings.csv").ok();
    let line = "window_stats --state state.db --window 5m readings.csv";
    refused_and_unchanged(&scratch, line, &["`windows`", "1m", "5m"]);
}

#[test]
fn a_file_that_is_no_database() {
    let scratch = Scratch::new();
    let text = scratch.read("sales.txt");
    let outcome = scratch.run("word_count --state sales.txt harbour.txt");
    outcome.refused(&["sales.txt", "not a SQLite database"]);
    assert_eq!(scratch.read("sales.txt"), text);
}

#[test]
fn a_read_only_folder() {
    const NOBODY: u32 = 65534;
    let scratch = with_a_store();
    scratch.append("harbour.txt", "more\n");
    let before = scratch.dump();
    // Root may write anywhere, so it runs as another user, who may not reach the build folder.
    let is_root = scratch.path("").metadata().unwrap().uid() == 0;
    scratch.spawn(Command::new("cp").arg(binary("word_count")).arg("."), |it| it).finish().quiet();
    let chmod = |name, mode| fs::set_permissions(scratch.path(name), Permissions::from_mode(mode));
    for (name, mode) in [("word_count", 0o555), ("state.db", 0o666), ("", 0o555)] {
        chmod(name, mode).unwrap();
    }
    let outcomes = ["state.db", "new.db"].map(|state| {
        let mut command = Command::new(scratch.path("word_count"));
        command.args(["--state", state, "harbour.txt"]);
        scratch.spawn(&mut command, |it| if is_root { it.uid(NOBODY) } else { it }).finish()
    });
    chmod("", 0o700).unwrap();
    let [old, new] = outcomes;
    old.refused(&["state.db", "read-only"]);
    new.refused(&["new.db", "Permission denied"]);
    assert_eq!(scratch.dump(), before);
}

#[test]
fn a_full_disk_stops_the_run_and_the_next_one_resumes() {
    let (scratch, rng) = (Scratch::new(), &mut Rng::with_seed(5));
    scratch.write("harbour.txt", words(rng, 100, 100));
    scratch.run(COUNT).quiet();
    scratch.append("harbour.txt", &words(rng, 6000, 1_000_000));
    // With its signal ignored, a write past the limit on a file's size fails as on a full disk.
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"trap '' XFSZ; ulimit -f 200; exec "$0" "$@""#]);
    limited.arg(binary("word_count")).args(COUNT.split(' ').skip(1));
    scratch.spawn(&mut limited, |it| it).finish().refused(&["state.db", "disk is full"]);
    assert_same(&scratch.run(COUNT).quiet(), &counted(&scratch.read("harbour.txt")), "resumed");
}

#[test]
fn a_second_process_on_one_state() {
    let scratch = Scratch::new();
    let text = scratch.read("harbour.txt");
    let mut first = scratch.start(&format!("{COUNT} --follow --batch 10ms"));
    first.run_until("the file is stored", |_| scratch.position() == text.len());
    let second = "word_count --state ./state.db sales.txt";
    refused_and_unchanged(&scratch, second, &["state.db", "another process"]);
    assert_eq!(first.stop("TERM").ok().0, counted(&text));
}
