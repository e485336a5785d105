//! `word_count --state` over several runs.

use std::{fs, os::unix::fs::symlink};

use fastrand::Rng;

use crate::{
    harness::{SEMANTICS, Scratch, assert_same},
    workloads::{counted, words},
};

#[test]
fn a_later_run_counts_only_what_is_new_on_any_workers() {
    for semantics in SEMANTICS {
        let (scratch, rng) = (Scratch::new(), &mut Rng::with_seed(3));
        let mut all = String::new();
        for (file, lines, workers) in
            [("a", 5000, 2), ("a", 0, 3), ("a", 100, 1), ("b", 100, 7), ("a", 0, 2)]
        {
            let text = words(rng, lines, 300);
            scratch.append(file, &text);
            all += &text;
            let line = format!(
                "word_count --state state.db --semantics {semantics} --workers {workers} {file}"
            );
            assert_same(&scratch.run(&line).quiet(), &counted(&all), &line);
        }
    }
}

#[test]
fn a_file_is_counted_once_under_every_spelling() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("sub")).unwrap();
    symlink("harbour.txt", scratch.path("soft")).unwrap();
    fs::hard_link(scratch.path("harbour.txt"), scratch.path("hard")).unwrap();
    let expected = counted(&scratch.read("harbour.txt"));
    for paths in ["harbour.txt ./harbour.txt", "sub/../harbour.txt", "soft", "hard", "soft hard"] {
        let found = scratch.run(&format!("word_count --state state.db {paths}")).quiet();
        assert_same(&found, &expected, paths);
    }
    let absolute = scratch.path("harbour.txt");
    let process = scratch.start_with("word_count --state ./state.db", |it| it.arg(absolute));
    assert_same(&process.finish().quiet(), &expected, "absolute");
}

#[test]
fn follow_waits_for_the_end_of_a_half_written_line() {
    let scratch = Scratch::new();
    let line = "word_count --state state.db --batch 10ms --follow log";
    scratch.write("log", "one two\nthr");
    let mut process = scratch.start(line);
    process.run_until("line 1 is stored", |_| scratch.position() == 8);
    scratch.append("log", "ee two\nfo");
    process.run_until("line 2 is stored", |_| scratch.position() == 18);
    assert_eq!(process.stop("INT").ok().0, "two\t2\none\t1\nthree\t1\n");
    scratch.append("log", "ur\n");
    let found = scratch.run("word_count --state state.db log").quiet();
    assert_eq!(found, "two\t2\nfour\t1\none\t1\nthree\t1\n");
}

#[test]
fn a_cache_far_below_the_keys_changes_nothing() {
    for semantics in SEMANTICS {
        let (scratch, rng) = (Scratch::new(), &mut Rng::with_seed(4));
        let line =
            format!("word_count --state state.db --cache 20 --batch 5ms --semantics {semantics} a");
        for _ in 0..2 {
            scratch.append("a", &words(rng, 6000, 5000));
            assert_same(&scratch.run(&line).quiet(), &counted(&scratch.read("a")), &line);
        }
    }
}

#[test]
fn the_state_can_be_read_with_plain_sql() {
    let scratch = Scratch::new();
    scratch.append("harbour.txt", "it's'); --\n");
    let printed = scratch.run("word_count --state state.db harbour.txt").quiet();
    let query =
        "SELECT group_concat(key || char(9) || value || char(10), '' ORDER BY value DESC, key)
                 FROM counts";
    let selected: String = scratch.sql().query_row(query, [], |row| row.get(0)).unwrap();
    assert_eq!(selected, printed);
    assert_eq!(selected, counted(&scratch.read("harbour.txt")));
}
