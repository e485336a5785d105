use serde::Deserialize;

use super::*;
use crate::{Csv, Folder, JsonLines, Row};

#[test]
fn a_folder_gives_what_its_files_have_now_and_forgets_those_that_have_left() {
    let (scratch, mut saved) = (Scratch::new(), Positions::new());
    let build = || Folder::new(scratch.path("")).unwrap();
    scratch.write("b", "2\n");
    scratch.write("a", "1\n");
    scratch.write(".hidden", "no\n");
    fs::create_dir(scratch.path("below")).unwrap();
    assert!(!build().is_endless());
    assert_eq!(resume(build, &mut saved).unwrap(), ["1", "2"]);
    fs::remove_file(scratch.path("a")).unwrap();
    // It may get the inode of the one that has left.
    scratch.write("c", "1\n");
    assert_eq!(resume(build, &mut saved).unwrap(), ["1"]);
    assert_eq!(saved.len(), 2);
    scratch.write("b", "two\n");
    assert_refused(resume(build, &mut saved), &["/b", "replaced"]);
    assert_refused(read(|| Folder::new(scratch.path("gone")).unwrap()), &["gone"]);
}

#[test]
fn a_pattern_picks_files_and_keeps_the_positions_of_the_others() {
    let (scratch, mut saved) = (Scratch::new(), Positions::new());
    fs::create_dir_all(scratch.path("2026/03")).unwrap();
    for name in ["a.log", "a.log.1", "b.txt", "2026/c.log", "2026/03/d.log"] {
        scratch.write(name, format!("{name}\n"));
    }
    scratch.write("e.log.gz", gzip("e.log.gz\n"));
    let folder = |pattern: &str, below| {
        Folder::new(scratch.path("")).unwrap().pattern(pattern).unwrap().subfolders(below)
    };
    assert_eq!(read(|| folder("2026/*.log", false)).unwrap(), ["2026/c.log"]);
    assert_eq!(read(|| folder("**/d.*", false)).unwrap(), ["2026/03/d.log"]);
    assert_eq!(
        resume(|| folder("*.log", false), &mut saved).unwrap(),
        ["a.log", "a.log.1", "e.log.gz"]
    );
    assert_eq!(resume(|| folder("*.txt", false), &mut saved).unwrap(), ["b.txt"]);
    assert_eq!(resume(|| folder("*", true), &mut saved).unwrap(), ["2026/03/d.log", "2026/c.log"]);
    assert_refused(Folder::new("in").unwrap().pattern("[a"), &["[a"]);
}

#[test]
fn a_folder_serves_rows() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Sale {
        cents: u32,
    }
    let scratch = Scratch::new();
    scratch.write("a.csv", "shop;cents\nx;1\n");
    scratch.write("b.csv.gz", gzip("cents,shop\n2,y\n"));
    scratch.write("c.jsonl", "{\"cents\":3}\n");
    let folder = |pattern| Folder::new(scratch.path("")).unwrap().pattern(pattern).unwrap();
    let sale = |cents| Row::Good(Sale { cents });
    assert_eq!(read::<Folder<Csv<Sale>>>(|| folder("*.csv").csv()).unwrap(), [sale(1), sale(2)]);
    assert_eq!(
        read::<Folder<JsonLines<Sale>>>(|| folder("*.jsonl").json_lines()).unwrap(),
        [sale(3)]
    );
}
