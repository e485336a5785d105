//! What compiles and what does not.
//!
//! Each file in `tests/compile/*/` makes a mistake, and the `.stderr` beside it is what rustc says.
//! `TRYBUILD=overwrite cargo test -p stormglass-tests --test compile` writes those anew.

mod legal;

use std::{fs, path::PathBuf};

#[test]
fn each_mistake_gives_its_message() {
    trybuild::TestCases::new().compile_fail("compile/*/*.rs");
}

fn snapshots() -> Vec<PathBuf> {
    let list = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let kinds = list(PathBuf::from("compile")).filter(|path| path.is_dir());
    kinds.flat_map(list).filter(|path| path.extension().is_some_and(|e| e == "stderr")).collect()
}

/// Overwriting the snapshots accepts any message. This does not.
#[test]
fn messages_come_once_and_point_at_the_user() {
    let snapshots = snapshots();
    assert!(snapshots.len() >= 60);
    for path in snapshots {
        let (name, text) =
            (path.file_stem().unwrap().to_str().unwrap(), fs::read_to_string(&path).unwrap());
        let mistakes = match name.split_once("_independent_") {
            Some(("two", _)) => 2,
            Some(("three", _)) => 3,
            _ => 1,
        };
        let messages =
            text.lines().filter(|line| line.starts_with("error") || line.starts_with("warning"));
        assert_eq!(messages.count(), mistakes, "{name} has a cascade:\n{text}");
        assert!(!text.contains("topology! {"), "{name} blames the whole macro:\n{text}");
        assert!(!text.contains("src/wiring"), "{name} points into the runtime:\n{text}");
    }
}
