//! Which files beside a log count as its old ones, case by case.

use std::{
    fs::File,
    time::{Duration, SystemTime},
};

use stormglass_core::Sink;

use super::{rotation::followed, *};
use crate::{CsvSink, Line, Lines};

/// Dates a file, so that no test waits for the clock.
fn dated(path: PathBuf, second: u64) -> PathBuf {
    File::open(&path)
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second))
        .unwrap();
    path
}

fn named(scratch: &Scratch, names: &[&str], saved: &mut Positions) -> Result<Vec<Line>> {
    resume(|| Lines::new(Vec::from_iter(names.iter().map(|it| scratch.path(it)))).unwrap(), saved)
}

#[test]
fn an_export_that_is_saved_again_beside_a_copy_is_no_rotated_log() {
    let text = String::from_iter((0..3000).map(|nth| format!("{nth}\n")));
    for (copy, bytes) in [("a.gz", gzip(&text)), ("a.20260304", text.clone().into())] {
        let (scratch, saved) = (Scratch::new(), &mut Positions::new());
        scratch.write("a", &text);
        named(&scratch, &["a"], saved).unwrap();
        scratch.write(copy, bytes);
        fs::rename(scratch.write("new", format!("{text}more\n")), scratch.path("a")).unwrap();
        assert_eq!(named(&scratch, &["a"], &mut saved.clone()).unwrap(), ["more"]);
        scratch.write("a", format!("1{text}"));
        assert_refused(named(&scratch, &["a"], saved), &["edited"]);
    }
    let (scratch, saved) = (Scratch::new(), &mut Positions::new());
    dated(scratch.write("a.gz", gzip("mon\n")), 1);
    named(&scratch, &["a.gz"], saved).unwrap();
    scratch.write("a.gz", gzip("tue\n"));
    assert_refused(named(&scratch, &["a.gz"], saved), &["replaced"]);
}

#[test]
fn files_with_the_names_of_a_log_are_read_if_they_are_named_and_once() {
    let (scratch, saved) = (Scratch::new(), &mut Positions::new());
    dated(scratch.write("a", ""), 1);
    dated(scratch.write("a.1", ""), 1);
    dated(scratch.write("a.2", "old\n"), 2);
    assert!(read(|| Lines::new(scratch.path("a.1")).unwrap()).unwrap().is_empty());
    assert_eq!(named(&scratch, &["a", "a.2"], saved).unwrap(), ["old"]);
    scratch.write("a", "old\n");
    assert_eq!(named(&scratch, &["a", "a.2"], saved).unwrap(), ["old"]);
    assert_eq!(named(&scratch, &["a", "a.2"], &mut Positions::new()).unwrap().len(), 2);
    fs::remove_file(scratch.path("a")).unwrap();
    dated(scratch.write("a-20260305", "new\n"), 1 << 32);
    assert_eq!(named(&scratch, &["a-20260305"], saved).unwrap(), ["new"]);
}

#[test]
fn old_files_follow_their_times_where_dates_start_with_the_day_and_a_backup_is_passed_over() {
    let (scratch, saved) = (Scratch::new(), &mut Positions::new());
    dated(scratch.write("a", "1\n"), 1);
    named(&scratch, &["a"], saved).unwrap();
    dated(scratch.write("a.20260330", "1\n2\n"), 2);
    dated(scratch.write("a-31-03-2026.gz", gzip("1\n2\n3\n")), 3);
    dated(scratch.write("a-01-04-2026", "4\n"), 4);
    fs::rename(scratch.write("new", "5\n"), scratch.path("a")).unwrap();
    assert_eq!(named(&scratch, &["a"], saved).unwrap(), ["2", "3", "4", "5"]);
}

#[test]
fn a_file_that_logrotate_has_found_in_its_way_is_read_in_its_place() {
    let (scratch, saved) = (Scratch::new(), &mut Positions::new());
    let log = dated(scratch.write("a", "1\n"), 1);
    named(&scratch, &["a"], saved).unwrap();
    fs::rename(log, scratch.path("a.2")).unwrap();
    dated(scratch.write("a-2026030410.backup", "2\n"), 2);
    dated(scratch.write("a.1", "3\n"), 3);
    scratch.write("a", "4\n");
    assert_eq!(named(&scratch, &["a"], saved).unwrap(), ["2", "3", "4"]);
}

#[test]
fn a_followed_link_leads_on_to_each_new_file() {
    let (scratch, saved) = (Scratch::new(), &mut Positions::new());
    let turn = |name: &str| {
        std::os::unix::fs::symlink(scratch.write(name, format!("{name}\n")), scratch.path("new"))
            .unwrap();
        fs::rename(scratch.path("new"), scratch.path("link")).unwrap();
    };
    let build = || followed(vec![scratch.path("link")], 99);
    turn("a");
    let mut run = Run::open(build, saved).unwrap();
    turn("b");
    assert_eq!(run.drain().unwrap(), ["a", "b"]);
    append(&scratch.path("b"), "more\n");
    turn("c");
    assert_eq!(resume(build, &mut run.positions).unwrap(), ["more", "c"]);
}

#[test]
fn a_sink_does_not_write_again_what_has_been_taken_away() {
    let (scratch, elsewhere) = (Scratch::new(), Scratch::new());
    let mut sink = CsvSink::file(scratch.path("out")).unwrap().header(["row"]);
    for row in 0..3 {
        (0..row).for_each(|_| sink.write((row,)).unwrap());
        let batch = sink.prepare(1).unwrap().unwrap();
        sink.publish(batch).unwrap();
        if row == 1 {
            fs::rename(scratch.path("out"), elsewhere.path("old")).unwrap();
        }
    }
    assert_eq!(fs::read_to_string(scratch.path("out")).unwrap(), "row\n2\n2\n");
}
