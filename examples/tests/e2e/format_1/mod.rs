//! Stores that the released examples wrote. Each must go on in its example, so never write one again.

use std::fs;

use crate::harness::{Scratch, sorted};

fn loaded(fixture: &str) -> Scratch {
    let scratch = Scratch::new();
    let folder = fs::canonicalize(scratch.path("")).unwrap();
    scratch.sql().execute_batch(&fixture.replace("{folder}", folder.to_str().unwrap())).unwrap();
    scratch
}

#[test]
fn word_count_goes_on() {
    let scratch = loaded(include_str!("word_count.sql"));
    // The store has read the first line, and also a file with `gale gale rain` that is gone.
    scratch.write("log.txt", "calm café calm\nrain calm\n");
    let found = scratch.run("word_count --state state.db log.txt").quiet();
    assert_eq!(found, "calm\t3\ngale\t2\nrain\t2\ncafé\t1\n");
}

/// Each had read the start of its sample. Its comments are the command, and what that had printed.
#[test]
fn open_windows_and_timers_go_on() {
    for fixture in [
        include_str!("window_stats.sql"),
        include_str!("orders.sql"),
        include_str!("access_log.sql"),
    ] {
        let (scratch, mut comments) =
            (loaded(fixture), fixture.lines().map_while(|it| it.strip_prefix("-- ")));
        let line = comments.next().unwrap();
        let rest = scratch.run(&format!("{line} --state state.db --finish")).ok().0;
        let has_header = !rest.starts_with('{');
        let mut found = Vec::from_iter(comments.chain(rest.lines().skip(has_header.into())));
        found.sort_unstable();
        assert_eq!(found, sorted(&scratch.run(line).ok().0), "{line}");
    }
}
