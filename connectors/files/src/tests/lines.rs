use super::*;
use crate::{LINE_LIMIT, Line, Lines, Spelling};

// In UTF-16, two of these hold the byte of a line feed.
const PIECES: &[&str] = &["a", "word ", "é", "\u{10A}", "\u{A0A}", "😀", "\n", "\n", "\r\n", "\""];

fn sliced(path: &Path, slice: usize) -> Lines {
    let mut lines = Lines::new([path]).unwrap();
    lines.source.cutter.slice = slice;
    lines
}

fn numbered(lines: &[Line]) -> Vec<(u64, &str)> {
    lines.iter().map(|line| (line.number(), line.as_str())).collect()
}

#[test]
fn any_slice_size_gives_the_lines_of_the_text() {
    let scratch = Scratch::new();
    for seed in 0..400 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let text = random_text(&mut rng, PIECES, 60);
        let path = scratch.write("in", encode(&text, rng.usize(..4)));
        let slice = rng.usize(1..40);
        let lines = read(|| sliced(&path, slice)).unwrap();
        assert_eq!(numbered(&lines), Vec::from_iter((1..).zip(text.lines())), "seed {seed}");
    }
}

#[test]
fn following_gives_whole_lines_wherever_the_writer_pauses() {
    let scratch = Scratch::new();
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let text = random_text(&mut rng, PIECES, 40) + "\n";
        let path = scratch.write("in", "");
        let slice = rng.usize(1..40);
        let build = || sliced(&path, slice).follow(true);
        let mut run = Run::open(build, &Positions::new()).unwrap();
        let mut lines = Vec::new();
        for piece in encode(&text, rng.usize(..4)).chunks(rng.usize(1..9)) {
            append(&path, piece);
            lines.extend(run.drain().unwrap());
            if rng.u8(..5) == 0 {
                run = Run::open(build, &run.positions).unwrap();
            }
        }
        assert_eq!(numbered(&lines), Vec::from_iter((1..).zip(text.lines())), "seed {seed}");
    }
}

#[test]
fn a_lone_cr_ends_lines_only_in_a_file_without_lf() {
    let scratch = Scratch::new();
    let lines = |text: &str| {
        let path = scratch.write("in", text);
        read(|| sliced(&path, 4)).unwrap()
    };
    assert_eq!(numbered(&lines("one\r\rtwo\r")), [(1, "one"), (2, ""), (3, "two")]);
    assert_eq!(lines("10%\r20%\ndone\r"), ["10%\r20%", "done"]);
    let large = lines(&format!("{}\r", "x".repeat(LINE_LIMIT / 2)).repeat(3));
    assert_eq!(Vec::from_iter(large.iter().map(Line::number)), [1, 2, 3]);
}

#[test]
fn a_file_is_exhausted_at_its_end_unless_it_is_followed() {
    let scratch = Scratch::new();
    let path = scratch.write("in", "");
    for (follow, expected) in [(false, Cut::Exhausted), (true, Cut::Idle)] {
        let mut run = Run::open(|| sliced(&path, 9).follow(follow), &Positions::new()).unwrap();
        let names = run.cutter.partitions().unwrap();
        assert_eq!(names, [fs::canonicalize(&path).unwrap().to_str().unwrap()]);
        assert!(run.drain().unwrap().is_empty());
        assert_eq!(run.cutter.cut(&names[0], &run.positions[&names[0]]), Ok(expected));
    }
}

#[test]
fn bad_input_is_refused_by_name_and_place() {
    let scratch = Scratch::new();
    let lines = |path: PathBuf| read(|| sliced(&path, 6));
    assert_refused(Lines::new(Vec::<PathBuf>::new()), &["no input files"]);
    assert_refused(lines(scratch.path("gone.txt")), &["cannot read", "gone.txt"]);
    #[cfg(unix)]
    assert_refused(lines(scratch.path("")), &["is a folder"]);
    assert_refused(lines(scratch.write("c", b"\xFF\xFE\0\0a\0\0\0")), &["UTF-32"]);
    assert_refused(lines(scratch.write("d", b"PK\x03\x04..")), &["a spreadsheet"]);
}

#[test]
fn invalid_bytes_spoil_their_line_alone() {
    let scratch = Scratch::new();
    for (bytes, expected) in [
        (b"one\ncaf\xE9\n\xEF\xBF\xBD\n".to_vec(), ["one", "caf\u{FFFD}", "\u{FFFD}"]),
        ([encode("one\nt", 2), b"\x00\xD8\n\0x\0".into()].concat(), ["one", "t\u{FFFD}", "x"]),
        ([encode("one\ntwo\nx", 3), vec![7]].concat(), ["one", "two", "x\u{FFFD}"]),
    ] {
        let path = scratch.write("in", bytes);
        assert_eq!(read(|| sliced(&path, 6)).unwrap(), expected);
        let mut run = Run::open(|| sliced(&path, 99), &Positions::new()).unwrap();
        run.drain().unwrap();
        assert_eq!(run.reader.bad().len(), 1);
    }
}

#[test]
fn a_named_encoding_is_read_unless_a_mark_says_otherwise() {
    let scratch = Scratch::new();
    for (label, bytes, text) in [
        ("latin1", &b"caf\xE9 \x80\n"[..], "café €"),
        ("Shift_JIS", b"\x93\xFA\x96\x7B\r\n", "日本"),
        ("utf-16be", b"\0a\0\n", "a"),
        ("latin1", "\u{FEFF}café\n".as_bytes(), "café"),
    ] {
        let (path, spelling) =
            (scratch.write("in", bytes), Spelling::new().encoding(label).unwrap());
        assert_eq!(read(|| sliced(&path, 2).spelling(spelling.clone())).unwrap(), [text]);
    }
    assert_refused(Spelling::new().encoding("ebcdic"), &["ebcdic", "latin1"]);
}

#[test]
fn a_line_over_the_limit_is_cut_short_and_spoils_no_other() {
    let scratch = Scratch::new();
    let longest = "x".repeat(LINE_LIMIT);
    let lengths = |text: String| {
        let path = scratch.write("long.txt", text);
        let lines = read(|| Lines::new([&path]).unwrap()).unwrap();
        Vec::from_iter(lines.iter().map(|it| (it.number(), it.len(), it.ends_with('\u{FFFD}'))))
    };
    let (first, spoilt) = ((1, 1, false), (2, (64 << 10) + 3, true));
    assert_eq!(
        lengths(format!("a\n{longest}\r\nb")),
        [first, (2, LINE_LIMIT, false), (3, 1, false)]
    );
    assert_eq!(lengths(format!("a\n{longest}x\r\nb")), [first, spoilt, (3, 1, false)]);
    assert_eq!(lengths(format!("a\n{longest} and on without an end")), [first, spoilt]);
}

#[test]
fn a_hole_of_nuls_is_no_text() {
    let scratch = Scratch::new();
    for size in [1, 4096, LINE_LIMIT + 4096] {
        let hole = "\0".repeat(size);
        let path = scratch.write("in", format!("{hole}a\n{hole}b\n\0\0"));
        assert_eq!(numbered(&read(|| Lines::new([&path]).unwrap()).unwrap()), [(1, "a"), (2, "b")]);
    }
}

#[test]
fn a_line_keeps_its_place_through_serde() {
    let scratch = Scratch::new();
    let path = scratch.write("in", "a\nb \"c\"\n");
    let lines = read(|| sliced(&path, 99)).unwrap();
    let line: Line = serde_json::from_str(&serde_json::to_string(&lines[1]).unwrap()).unwrap();
    assert_eq!((line.file(), line.number(), &*line), (path.to_str().unwrap(), 2, "b \"c\""));
}
