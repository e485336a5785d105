use super::*;
use crate::{Lines, shelf::take_over};

fn zstd(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    ::zstd::encode_all(bytes.as_ref(), 1).unwrap()
}

fn sliced(path: &Path, slice: usize) -> Lines {
    let mut lines = Lines::new([path]).unwrap();
    lines.source.cutter.slice = slice;
    lines
}

#[test]
fn a_packed_file_gives_the_lines_of_its_text_and_grows_by_whole_members() {
    let scratch = Scratch::new();
    for seed in 0..60 {
        let (mut rng, mut saved) = (fastrand::Rng::with_seed(seed), Positions::new());
        let is_gzip = rng.bool();
        let pack = |text: &str| if is_gzip { gzip(text) } else { zstd(text) };
        let texts = [(); 3]
            .map(|()| random_text(&mut rng, &["a", "word ", "é", "\n", "\r\n"], 3000) + "\n");
        let (path, slice) =
            (scratch.write("in", [pack(&texts[0]), pack(&texts[1])].concat()), rng.usize(50..3000));
        let mut lines = resume(|| sliced(&path, slice), &mut saved).unwrap();
        assert!(resume(|| sliced(&path, slice), &mut saved).unwrap().is_empty());
        append(&path, pack(&texts[2]));
        lines.extend(resume(|| sliced(&path, slice), &mut saved).unwrap());
        assert_eq!(lines, Vec::from_iter(texts.concat().lines()), "seed {seed}");
    }
}

#[test]
fn a_reader_in_another_process_unpacks_its_ranges_itself_in_any_order() {
    let scratch = Scratch::new();
    let text = String::from_iter((0..30_000).map(|nth| format!("{nth}\n")));
    let path = scratch.write("in.gz", gzip(&text));
    let Run { mut cutter, mut reader, .. } =
        Run::open(|| sliced(&path, 20_000), &Positions::new()).unwrap();
    let (name, mut ends) = (cutter.partitions().unwrap().remove(0), vec![Position::default()]);
    while let Cut::Until(end) = cutter.cut(&name, &ends[ends.len() - 1]).unwrap() {
        take_over(&ends[ends.len() - 1], &end, &mut Vec::new());
        ends.push(end);
    }
    let mut ranges = Vec::from_iter(ends.windows(2));
    fastrand::Rng::with_seed(1).shuffle(&mut ranges);
    let mut lines = Vec::new();
    ranges
        .iter()
        .for_each(|it| reader.read(&name, it[0].clone()..it[1].clone(), &mut lines).unwrap());
    lines.sort_by_key(crate::Line::number);
    assert_eq!(lines, Vec::from_iter(text.lines()));
}

#[test]
fn half_a_packed_file_is_refused_unless_it_is_followed() {
    let scratch = Scratch::new();
    let text = String::from_iter((0..5000).map(|nth| format!("{nth}\n")));
    for packed in [gzip(&text), zstd(&text)] {
        let (first, rest) = packed.split_at(packed.len() / 2);
        let path = scratch.write("in", first);
        assert_refused(read(|| sliced(&path, 999)), &["cut short"]);
        let mut run = Run::open(|| sliced(&path, 999).follow(true), &Positions::new()).unwrap();
        let mut lines = run.drain().unwrap();
        append(&path, rest);
        lines.extend(run.drain().unwrap());
        assert_eq!(lines, Vec::from_iter(text.lines()));
    }
    let mut damaged = gzip(&text);
    *damaged.iter_mut().nth_back(5).unwrap() ^= 1;
    assert_refused(read(|| sliced(&scratch.write("in", &damaged), 999)), &["damaged"]);
}
