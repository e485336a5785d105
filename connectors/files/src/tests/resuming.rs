use super::*;
use crate::{Line, Lines};

const NOTHING: [&str; 0] = [];

fn lines(paths: &[&PathBuf], positions: &mut Positions) -> Result<Vec<Line>> {
    resume(|| Lines::new(paths).unwrap(), positions)
}

#[test]
fn a_rerun_reads_only_what_is_new() {
    let (scratch, mut saved) = (Scratch::new(), Positions::new());
    let (first, second) = (scratch.write("first", "a\nb\n"), scratch.write("second", "a\nb\n"));
    assert_eq!(lines(&[&first], &mut saved).unwrap(), ["a", "b"]);
    assert_eq!(lines(&[&first], &mut saved).unwrap(), NOTHING);
    append(&first, "c\n");
    assert_eq!(lines(&[&second, &first], &mut saved).unwrap(), ["a", "b", "c"]);
}

#[test]
fn a_line_that_was_read_without_its_end_may_only_be_ended() {
    let scratch = Scratch::new();
    for encoding in 0..4 {
        let mut saved = Positions::new();
        let path = scratch.write("in", encode("a\nb", encoding));
        assert_eq!(lines(&[&path], &mut saved).unwrap(), ["a", "b"]);
        scratch.write("in", encode("a\nbc\n", encoding));
        assert_refused(Run::open(|| Lines::new([&path]).unwrap(), &saved), &["line 2", "grown"]);
        scratch.write("in", encode("a\nb\r\n\nc\n", encoding));
        let added = lines(&[&path], &mut saved).unwrap();
        assert_eq!(added, ["", "c"]);
        assert_eq!(added[1].number(), 4);
    }
}

#[test]
fn an_edited_file_is_refused_at_the_start_and_while_following() {
    let scratch = Scratch::new();
    let text = "some line\n".repeat(30_000);
    let changes = [
        (text[..text.len() - 10].to_owned(), "truncated"),
        (format!("S{}more\n", &text[1..]), "replaced"),
        (format!("{}SOME LINE\nmore\n", &text[..text.len() - 10]), "replaced"),
    ];
    for (changed, cause) in changes {
        let path = scratch.write("log.txt", &text);
        let build = || Lines::new([&path]).unwrap().follow(true);
        let mut run = Run::open(build, &Positions::new()).unwrap();
        assert_eq!(run.drain().unwrap().len(), 30_000);
        scratch.write("log.txt", changed);
        assert_refused(run.drain(), &["log.txt", cause]);
        assert_refused(Run::open(build, &run.positions), &["log.txt", cause]);
    }
}

#[test]
fn an_export_that_was_saved_again_is_not_taken_for_a_rotated_log() {
    let (scratch, mut saved) = (Scratch::new(), Positions::new());
    let path = scratch.write("export", "a\nb\n");
    lines(&[&path], &mut saved).unwrap();
    for (text, cause) in [("", "truncated"), ("A\nb\nc\n", "replaced")] {
        scratch.write("export", text);
        assert_refused(lines(&[&path], &mut saved), &["export", cause]);
    }
    let mut run = Run::open(|| Lines::new([&path]).unwrap().follow(true), &saved).unwrap();
    assert_eq!(run.drain().unwrap(), ["A", "b", "c"]);
}

#[test]
fn an_old_range_gives_the_same_lines_or_is_refused() {
    let (scratch, mut saved) = (Scratch::new(), Positions::new());
    let path = scratch.write("in", "a\nb");
    lines(&[&path], &mut saved).unwrap();
    let (name, end) = saved.pop_first().unwrap();
    let replay = || {
        let mut out = Vec::new();
        Lines::new([&path])?.read(&name, Position::default()..end.clone(), &mut out).map(|()| out)
    };
    append(&path, "\nc\n");
    assert_eq!(replay().unwrap(), ["a", "b"]);
    scratch.write("in", "x\ny\n");
    assert_refused(replay(), &["replaced"]);
    scratch.write("in", "a");
    assert_refused(replay(), &["truncated"]);
}

#[test]
fn a_copy_in_the_place_of_a_file_goes_on_from_its_position() {
    let (scratch, mut saved) = (Scratch::new(), Positions::new());
    let path = scratch.write("in", "a\n");
    lines(&[&path], &mut saved).unwrap();
    fs::rename(scratch.write("copy", "a\nb\n"), &path).unwrap();
    assert_eq!(lines(&[&path], &mut saved).unwrap(), ["b"]);
}

#[cfg(unix)]
#[test]
fn a_file_is_read_once_under_all_its_names() {
    let (scratch, mut saved) = (Scratch::new(), Positions::new());
    let path = scratch.write("in", "a\n");
    let (dotted, soft, hard) = (scratch.path("./in"), scratch.path("soft"), scratch.path("hard"));
    std::os::unix::fs::symlink(&path, &soft).unwrap();
    fs::hard_link(&path, &hard).unwrap();
    assert_eq!(lines(&[&path, &dotted, &soft, &hard], &mut saved).unwrap(), ["a"]);
    for other in [&dotted, &soft, &hard] {
        assert_eq!(lines(&[other], &mut saved).unwrap(), NOTHING);
    }
    fs::remove_file(&path).unwrap();
    append(&hard, "b\n");
    assert_eq!(lines(&[&hard], &mut saved).unwrap(), ["b"]);
    assert_eq!(saved.len(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn paths_need_not_be_text() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};
    let (scratch, mut saved) = (Scratch::new(), Positions::new());
    let [one, two] = [b"\xE8", b"\xE9"].map(|name| scratch.0.path().join(OsStr::from_bytes(name)));
    fs::write(&one, "a\n").unwrap();
    fs::write(&two, "b\n").unwrap();
    assert_eq!(lines(&[&one, &two], &mut saved).unwrap(), ["a", "b"]);
    assert_eq!(lines(&[&two, &one], &mut saved).unwrap(), NOTHING);
}
