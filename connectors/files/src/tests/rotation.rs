//! A model of logrotate that takes one step at a time, between which the job cuts, reads and restarts.

use std::{
    collections::VecDeque,
    fs::File,
    io::Read,
    ops::Range,
    time::{Duration, SystemTime},
};

use fastrand::Rng;
use stormglass_core::Sink;

use super::*;
use crate::{CsvSink, Folder, Line, Lines, content::Stamp};

#[derive(Clone, Copy, Debug)]
enum Step {
    Shift,
    Rename,
    Create,
    Reopen,
    CopyHalf,
    CopyRest,
    Truncate,
    PackHalf,
    PackRest,
    Unlink,
}

struct Rotator {
    scratch: Scratch,
    copies: bool,
    is_dated: bool,
    /// Which old file is packed, from the newest.
    packs: Option<usize>,
    /// If it does not, a truncation leaves a hole.
    appends: bool,
    writer: File,
    written: Vec<String>,
    /// The names of the old files, from the newest.
    old: VecDeque<String>,
    steps: VecDeque<Step>,
    /// Files are dated long ago and a second apart, so that no test waits for the clock.
    clock: u64,
}

impl Rotator {
    fn new(rng: &mut Rng) -> Self {
        let (scratch, appends) = (Scratch::new(), rng.u8(..4) > 0);
        let writer =
            File::options().write(true).append(appends).open(scratch.write("app.log", "")).unwrap();
        let (copies, is_dated, packs) =
            (rng.bool(), rng.bool(), [None, Some(0), Some(1)][rng.usize(..3)]);
        let (written, old, steps) = Default::default();
        let mut rotator = Self {
            scratch,
            copies,
            is_dated,
            packs,
            appends,
            writer,
            written,
            old,
            steps,
            clock: 0,
        };
        rotator.touch(&rotator.writer.try_clone().unwrap());
        rotator
    }

    fn log(&self) -> PathBuf {
        self.scratch.path("app.log")
    }

    fn touch(&mut self, file: &File) {
        self.clock += 1;
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(self.clock)).unwrap();
    }

    /// What comes between a copy and its truncation is lost to any reader.
    fn is_between(&self) -> bool {
        matches!(self.steps.front(), Some(Step::Truncate))
    }

    fn write(&mut self, count: usize) {
        for _ in 0..if self.is_between() { 0 } else { count } {
            self.written.push(format!("2026-03-04 10:00:00 line {:05}", self.written.len()));
            writeln!(self.writer, "{}", self.written[self.written.len() - 1]).unwrap();
            self.touch(&self.writer.try_clone().unwrap());
        }
    }

    fn step(&mut self) {
        use Step::*;
        if self.steps.is_empty() {
            self.steps.push_back(Shift);
            self.steps.extend(if self.copies {
                [CopyHalf, CopyRest, Truncate]
            } else {
                [Rename, Create, Reopen]
            });
            self.steps.extend(
                self.packs
                    .filter(|nth| *nth <= self.old.len())
                    .map(|_| [PackHalf, PackRest, Unlink])
                    .into_iter()
                    .flatten(),
            );
        }
        let (log, folder) = (self.log(), self.scratch.path(""));
        let nth = |old: &VecDeque<String>, nth: usize, suffix: &str| {
            folder.join(format!("{}{suffix}", old[nth]))
        };
        let packed = self.packs.unwrap_or(0);
        match self.steps.pop_front().unwrap() {
            Shift if self.is_dated => {
                self.old.push_front(format!("app.log-{}", 20_260_101 + self.old.len()))
            }
            Shift => {
                for (place, name) in self.old.iter_mut().enumerate().rev() {
                    let next = format!(
                        "app.log.{}{}",
                        place + 2,
                        if name.ends_with("gz") { ".gz" } else { "" }
                    );
                    fs::rename(folder.join(&*name), folder.join(&next)).unwrap();
                    *name = next;
                }
                self.old.push_front("app.log.1".into());
            }
            Rename => fs::rename(&log, nth(&self.old, 0, "")).unwrap(),
            Create => self.touch(&File::options().append(true).create(true).open(&log).unwrap()),
            Reopen => self.writer = File::options().append(true).open(&log).unwrap(),
            step @ (CopyHalf | CopyRest) => {
                let bytes = fs::read(&log).unwrap();
                let mut copy =
                    File::options().append(true).create(true).open(nth(&self.old, 0, "")).unwrap();
                let (done, half) = (
                    copy.metadata().unwrap().len() as usize,
                    usize::from(matches!(step, CopyHalf)),
                );
                copy.write_all(&bytes[done..bytes.len() >> half]).unwrap();
                self.touch(&copy);
            }
            Truncate => {
                self.writer.set_len(0).unwrap();
                self.touch(&self.writer.try_clone().unwrap());
            }
            step @ (PackHalf | PackRest) => {
                let (plain, path) = (nth(&self.old, packed, ""), nth(&self.old, packed, ".gz"));
                let bytes = gzip(fs::read(&plain).unwrap());
                fs::write(&path, &bytes[..bytes.len() >> usize::from(matches!(step, PackHalf))])
                    .unwrap();
                File::open(path)
                    .unwrap()
                    .set_modified(fs::metadata(plain).unwrap().modified().unwrap())
                    .unwrap();
            }
            Unlink => {
                fs::remove_file(nth(&self.old, packed, "")).unwrap();
                self.old[packed] += ".gz";
            }
        }
    }

    fn finish(&mut self) {
        while !self.steps.is_empty() {
            self.step();
        }
    }

    fn describe(&self) -> String {
        let Self { copies, is_dated, packs, appends, .. } = self;
        format!("copies {copies}, dated {is_dated}, packs {packs:?}, appends {appends}")
    }
}

/// A job whose reader lags behind its cutter, and that keeps only what it has read when it restarts.
struct Job<S> {
    run: Run<S>,
    ends: Positions,
    unread: VecDeque<(String, Range<Position>)>,
    lines: Vec<Line>,
}

impl<S: PartitionedSpout<Position = Position, Out = Line>> Job<S> {
    /// Returns whether any partition has moved.
    fn cut(&mut self) -> bool {
        let before = self.unread.len();
        for name in self.run.cutter.partitions().unwrap() {
            let from = self.ends.get(&name).cloned().unwrap_or_default();
            if let Cut::Until(end) = self.run.cutter.cut(&name, &from).unwrap() {
                // As for a reader in another process.
                let start =
                    if from.generation == end.generation { from.clone() } else { end.at_start() };
                crate::shelf::take_over(&start, &end, &mut Vec::new());
                self.ends.insert(name.clone(), end.clone());
                self.unread.push_back((name, from..end));
            }
        }
        self.unread.len() > before
    }

    fn read(&mut self) {
        for (name, range) in self.unread.drain(..) {
            self.run.reader.read(&name, range.clone(), &mut self.lines).unwrap();
            self.run.positions.insert(
                name,
                serde_json::from_str(&serde_json::to_string(&range.end).unwrap()).unwrap(),
            );
        }
    }
}

fn lines_through_rotations<S>(seed: u64, build: impl Fn(&Rotator, usize) -> S) -> [Vec<String>; 2]
where
    S: PartitionedSpout<Position = Position, Out = Line>,
{
    let mut rng = Rng::with_seed(seed);
    let mut rotator = Rotator::new(&mut rng);
    let (slice, pace) = (rng.usize(30..300), rng.u8(6..16));
    println!("seed {seed}: {}", rotator.describe());
    let open =
        |rotator: &Rotator, saved: &Positions| Run::open(|| build(rotator, slice), saved).unwrap();
    let mut job = Job {
        run: open(&rotator, &Positions::new()),
        ends: Positions::new(),
        unread: VecDeque::new(),
        lines: Vec::new(),
    };
    job.cut();
    job.read();
    for _ in 0..150 {
        match rng.u8(..pace) {
            0..=2 => rotator.step(),
            3 => rotator.write(rng.usize(1..8)),
            4 if rng.u8(..3) == 0 => {
                job.run = open(&rotator, &job.run.positions);
                (job.ends, job.unread) = (job.run.positions.clone(), VecDeque::new());
            }
            4 | 5 => job.read(),
            _ => _ = job.cut(),
        }
    }
    rotator.finish();
    while job.cut() || job.cut() || job.cut() {
        job.read();
    }
    job.read();
    [job.lines.iter().map(Line::to_string).collect(), rotator.written]
}

#[track_caller]
fn assert_same(read: &[String], written: &[String], seed: u64) {
    let first = read.iter().zip(written).take_while(|(read, written)| read == written).count();
    assert_eq!(read.get(first), written.get(first), "seed {seed}");
}

fn seeds() -> Range<u64> {
    let given = std::env::var("STORMGLASS_SEEDS").ok();
    let range = given.as_ref().and_then(|it| it.split_once(".."));
    range.map_or(0..100, |(from, to)| from.parse().unwrap()..to.parse().unwrap())
}

pub(super) fn followed(paths: Vec<PathBuf>, slice: usize) -> Lines {
    let mut lines = Lines::new(paths).unwrap().follow(true);
    lines.source.cutter.slice = slice;
    lines
}

#[test]
fn a_named_log_gives_each_line_once_and_in_order() {
    for seed in seeds() {
        let [read, written] =
            lines_through_rotations(seed, |it, slice| followed(vec![it.log()], slice));
        assert_same(&read, &written, seed);
    }
}

#[test]
fn so_it_does_when_its_old_files_are_named_too() {
    for seed in seeds() {
        let [read, written] = lines_through_rotations(seed, |it, slice| {
            let all = fs::read_dir(it.scratch.path("")).unwrap().map(|entry| entry.unwrap().path());
            followed(all.chain([it.log()]).collect(), slice)
        });
        assert_same(&read, &written, seed);
    }
}

#[test]
fn a_folder_gives_each_line_once() {
    for seed in seeds() {
        let [mut read, written] = lines_through_rotations(seed, |it, slice| {
            let mut folder =
                Folder::new(it.scratch.path("")).unwrap().pattern("*.log").unwrap().follow(true);
            folder.0.source.cutter.slice = slice;
            folder
        });
        read.sort();
        assert_same(&read, &written, seed);
    }
}

#[test]
fn lines_that_a_copy_lacks_or_whose_file_is_deleted_are_left_out() {
    let mut rotator = Rotator::new(&mut Rng::with_seed(0));
    (rotator.copies, rotator.packs, rotator.is_dated) = (true, None, false);
    rotator.writer = File::options().append(true).open(rotator.log()).unwrap();
    let log = rotator.log();
    let mut run = Run::open(|| followed(vec![log.clone()], 99), &Positions::new()).unwrap();
    rotator.write(3);
    (0..3).for_each(|_| rotator.step());
    // The job reads this one, which no copy has.
    append(&log, "between\n");
    rotator.touch(&File::open(&log).unwrap());
    assert_eq!(run.drain().unwrap().len(), 4);
    rotator.finish();
    for _ in 0..2 {
        rotator.write(2);
        rotator.step();
        rotator.finish();
    }
    assert_eq!(
        run.drain().unwrap(),
        Vec::from_iter(rotator.written[3..].iter().map(String::as_str))
    );

    for _ in 0..2 {
        rotator.write(1);
        rotator.step();
        rotator.finish();
    }
    (3..=5)
        .for_each(|nth| fs::remove_file(rotator.scratch.path(&format!("app.log.{nth}"))).unwrap());
    rotator.write(1);
    let mut run = Run::open(|| Lines::new(&log).unwrap(), &run.positions).unwrap();
    assert_eq!(
        run.drain().unwrap(),
        Vec::from_iter(rotator.written[7..].iter().map(String::as_str))
    );
}

/// A sink with its store.
struct Writer {
    sink: CsvSink<(u32,)>,
    outbox: VecDeque<String>,
    /// How many of those it has published.
    published: usize,
    mark: Option<String>,
    /// In microseconds of the rotator's clock.
    last_write: u64,
}

impl Writer {
    fn build(rotator: &Rotator) -> CsvSink<(u32,)> {
        CsvSink::file(rotator.log()).unwrap().header(["row"])
    }

    /// Dates what the sink has written by the rotator's clock.
    fn backdate(&mut self, rotator: &mut Rotator) {
        if Stamp::at(&rotator.log()).unwrap().is_within(Duration::from_hours(1)) {
            rotator.touch(&File::open(rotator.log()).unwrap());
            self.last_write = rotator.clock * 1_000_000;
        }
    }

    fn commit(&mut self, rows: Range<u32>, rotator: &mut Rotator) {
        rows.for_each(|row| self.sink.write((row,)).unwrap());
        let batch = self.sink.prepare(1).unwrap();
        self.backdate(rotator);
        let Some(mut batch) = batch.map(|it| serde_json::to_value(it).unwrap()) else { return };
        let modified = &mut batch["anchor"]["modified"];
        if modified.as_u64().unwrap() > rotator.clock * 1_000_000 {
            *modified = self.last_write.into();
        }
        self.outbox.push_back(batch.to_string());
        self.mark = self.sink.mark(&serde_json::from_value(batch).unwrap());
    }

    fn publish(&mut self, most: usize, rotator: &mut Rotator) {
        for _ in 0..most.min(self.outbox.len() - self.published) {
            self.sink.publish(serde_json::from_str(&self.outbox[self.published]).unwrap()).unwrap();
            self.published += 1;
            self.backdate(rotator);
        }
    }
}

#[test]
fn a_sink_leaves_each_row_once_in_the_old_files_and_the_new() {
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let rotator = &mut Rotator::new(&mut rng);
        println!("seed {seed}: {}", rotator.describe());
        let (outbox, published, mark, last_write, mut rows) = Default::default();
        let mut writer =
            Writer { sink: Writer::build(rotator), outbox, published, mark, last_write };
        for _ in 0..80 {
            match rng.u8(..10) {
                0..=3 => {
                    rotator.step();
                    if matches!(rotator.steps.front(), Some(Step::Create)) {
                        rotator.step();
                    }
                }
                4 | 5 => {
                    writer.commit(rows..rows + 3, rotator);
                    rows += 3;
                }
                6 | 7 => writer.publish(1, rotator),
                8 if writer.published > 0 => {
                    writer.outbox.pop_front();
                    writer.published -= 1;
                }
                9 => {
                    // A kill loses what a truncation has just dropped.
                    rotator.finish();
                    writer.commit(0..0, rotator);
                    for _ in 0..rng.u8(..3) {
                        rotator.step();
                        rotator.finish();
                    }
                    (writer.sink, writer.published) = (Writer::build(rotator), 0);
                    writer.publish(usize::MAX, rotator);
                    let store = stormglass_core::Resuming::new("Job.out", writer.mark.clone());
                    assert_eq!(writer.sink.disagreement(&store).unwrap(), None);
                }
                _ => {}
            }
        }
        writer.publish(usize::MAX, rotator);
        rotator.finish();
        writer.commit(0..0, rotator);
        let mut found = Vec::new();
        for name in rotator.old.iter().rev().map(String::as_str).chain(["app.log"]) {
            let (bytes, mut text) = (fs::read(rotator.scratch.path(name)).unwrap(), String::new());
            match name.ends_with("gz") {
                true => {
                    _ = flate2::read::GzDecoder::new(&bytes[..]).read_to_string(&mut text).unwrap()
                }
                false => text = String::from_utf8(bytes).unwrap(),
            }
            assert!(
                text.is_empty() || text.starts_with("row\n"),
                "seed {seed}: {name} is {text:?}"
            );
            found.extend(text.lines().skip(1).map(String::from));
        }
        assert_same(&found, &Vec::from_iter((0..rows).map(|row| row.to_string())), seed);
    }
}
