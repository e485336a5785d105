use super::*;
use crate::{LINE_LIMIT, Line, Lines};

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
        assert_eq!(run.cutter.cut(&names[0], &Position::default()), Ok(expected));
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
    let latin = scratch.write("latin.txt", b"one\ntwo\ncaf\xE9\n");
    assert_refused(lines(latin), &["latin.txt", "line 3, column 4", "UTF-8"]);
    let lone_half = [encode("one\nt", 2), b"\x00\xD8\n\0".into()].concat();
    assert_refused(lines(scratch.write("a", lone_half)), &["line 2, column 2", "UTF-16LE"]);
    let odd = [encode("one\n", 3), vec![0]].concat();
    assert_refused(lines(scratch.write("b", odd)), &["line 2, column 1", "UTF-16BE"]);
    assert_refused(lines(scratch.write("c", b"\xFF\xFE\0\0a\0\0\0")), &["UTF-32"]);
}

#[test]
fn a_line_may_hold_the_limit_and_no_more() {
    let scratch = Scratch::new();
    let longest = "x".repeat(LINE_LIMIT);
    let path = scratch.write("long.txt", format!("a\n{longest}\r\nb"));
    let lines = read(|| Lines::new([&path]).unwrap()).unwrap();
    assert_eq!(Vec::from_iter(lines.iter().map(|line| line.len())), [1, LINE_LIMIT, 1]);
    for end in ["x", "x\n", "and on without an end"] {
        scratch.write("long.txt", format!("a\n{longest}{end}"));
        assert_refused(read(|| Lines::new([&path]).unwrap()), &["long.txt", "line 2", "16 MiB"]);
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
