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

/// The traits and types that exist only for generated code.
fn wiring_names() -> Vec<String> {
    let files = fs::read_dir("../runtime/src/wiring").unwrap();
    let source: String = files.map(|f| fs::read_to_string(f.unwrap().path()).unwrap()).collect();
    let declared = source.lines().filter_map(|line| {
        ["pub trait ", "pub struct ", "pub type "].iter().find_map(|kind| line.strip_prefix(kind))
    });
    declared.filter_map(|rest| words(rest).next()).map(String::from).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

#[test]
fn no_message_shows_an_internal_name() {
    let wiring = wiring_names();
    assert!(wiring.iter().any(|name| name == "Passed"), "{wiring:?}");
    for path in snapshots() {
        let text = fs::read_to_string(&path).unwrap();
        let is_internal = |word: &&str| word.starts_with("__") || wiring.iter().any(|w| w == word);
        let anonymous_scope = ["`_::", "{closure#"].into_iter().find(|part| text.contains(part));
        // The public names stand at the crate's root. Any other trait may be a check's own.
        let module = text.split("stormglass::").skip(1).find(|r| r.starts_with(char::is_lowercase));
        let is_public = |rest: &&str| rest.starts_with("stormglass::") || rest.starts_with("std::");
        let other_trait = text.split("trait `").skip(1).find(|rest| !is_public(rest));
        let shown = words(&text).find(is_internal).or(anonymous_scope).or(module).or(other_trait);
        assert_eq!(shown, None, "{} shows an internal name:\n{text}", path.display());
    }
}
