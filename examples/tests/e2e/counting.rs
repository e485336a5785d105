//! `word_count` without a store.

use std::fs;

use fastrand::Rng;

use crate::{
    harness::{SEMANTICS, Scratch, assert_same},
    workloads::{counted, words},
};

#[test]
fn real_text_is_counted_alike_on_any_workers_under_each_guarantee() {
    let scratch = Scratch::new();
    let (mut names, mut all) = ("harbour.txt".to_owned(), scratch.read("harbour.txt"));
    let licences = fs::read_dir("/usr/share/common-licenses").into_iter().flatten();
    for (nth, licence) in licences.enumerate() {
        let text = fs::read_to_string(licence.unwrap().path()).unwrap();
        scratch.write(&format!("licence{nth}"), &text);
        names += &format!(" licence{nth}");
        all += &format!("\n{text}");
    }
    // Large enough to be read in several ranges.
    let large = all.repeat(1 + 300_000 / all.len());
    scratch.write("large", &large);
    let expected = counted(&format!("{all}\n{large}"));
    for semantics in SEMANTICS {
        for workers in [1, 2, 7] {
            let line = format!("word_count --semantics {semantics} --workers {workers} large");
            assert_same(&scratch.run(&format!("{line} {names}")).quiet(), &expected, &line);
        }
    }
}

#[test]
fn line_ends_and_encodings_do_not_change_the_count() {
    let scratch = Scratch::new();
    let text = scratch.read("harbour.txt");
    let marked = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    for (name, bytes) in [
        ("unended", Vec::from(text.trim_end())),
        ("marked", marked.clone().into()),
        ("little", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("big", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
    ] {
        scratch.write(name, bytes);
        assert_same(&scratch.run(&format!("word_count {name}")).quiet(), &counted(&text), name);
    }
}

#[test]
fn stdin_is_counted_beside_files() {
    let (scratch, text) = (Scratch::new(), words(&mut Rng::with_seed(1), 10_000, 500));
    let expected = counted(&(scratch.read("harbour.txt") + &text));
    for flag in ["", "--semantics at-most-once", "--semantics at-least-once --state state.db"] {
        let found = scratch.feed(&format!("word_count {flag} harbour.txt -"), &text).quiet();
        assert_same(&found, &expected, flag);
    }
}

#[test]
fn stdin_does_not_pass_for_exactly_once() {
    for flag in ["--semantics exactly-once", "--state state.db"] {
        let outcome = Scratch::new().feed(&format!("word_count {flag} -"), "a b\n");
        outcome.refused(&["stdin", "--semantics at-least-once"]);
    }
}
