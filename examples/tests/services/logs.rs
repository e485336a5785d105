//! Jobs that are killed again and again, while files are rotated by the real logrotate, or come and go.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use fastrand::Rng;
use stormglass::{prelude::*, store};
use stormglass_rig::{Process, succeed};
use tempfile::TempDir;

use crate::{append, as_child, start_child};

struct Args {
    folder: PathBuf,
    follow: bool,
}

topology! {
    #[semantics(exactly_once, batch = "10ms")]
    topology Named(args: Args) {
        spout lines: Lines = Lines::new(args.folder.join("in/app.log"))?.follow(args.follow);
        sink copy: LineSink<Line> = LineSink::file(args.folder.join("out/copy"))?;

        lines -> copy;
    }
}

topology! {
    #[semantics(exactly_once, batch = "10ms")]
    topology Gathered(args: Args) {
        spout lines: Folder = Folder::new(args.folder.join("in"))?.pattern("*.log")?.follow(args.follow);
        sink copy: LineSink<Line> = LineSink::rolling(args.folder.join("out/copy"), Roll::at_bytes(20_000))?;

        lines -> copy;
    }
}

/// The name of the store tells the topology.
fn run(folder: &Path, url: &str, follow: bool) {
    let (args, options) =
        (Args { folder: folder.into(), follow }, Options::new().state(url).finish(true));
    match url.ends_with("Named") {
        true => drop(Named::run(args, options).unwrap()),
        false => drop(Gathered::run(args, options).unwrap()),
    }
}

#[test]
#[ignore = "the body of `Site::start`"]
fn child() {
    as_child(|folder, url| run(folder, url, true));
}

struct Site {
    folder: TempDir,
    topology: &'static str,
}

impl Site {
    fn new(topology: &'static str) -> Self {
        let site = Self { folder: TempDir::new().unwrap(), topology };
        ["in", "out"].iter().for_each(|name| fs::create_dir(site.path(name)).unwrap());
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn url(&self) -> String {
        self.path(self.topology).to_str().unwrap().into()
    }

    fn start(&self) -> Process {
        start_child("logs::child", self.folder.path(), &self.url())
    }

    fn head(&self) -> Option<String> {
        store::open(&self.url()).and_then(|mut store| store.peek(self.topology)).ok()?
    }

    fn files(&self, folder: &str) -> Vec<PathBuf> {
        fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    /// The numbers of the whole lines in a folder's files, in order.
    fn numbers(&self, folder: &str) -> Vec<u32> {
        let text = |path| succeed(Command::new("gzip").arg("-cdf").arg(path)) + "\n";
        let text = String::from_iter(self.files(folder).iter().map(text));
        let number = |line: &str| line.strip_prefix("GET /")?.strip_suffix(" 200")?.parse().ok();
        stormglass_tests::sorted(text.lines().filter_map(number))
    }

    /// It refuses a second rotation under one date, so its status says little.
    fn rotate(&self) {
        let mut logrotate = Command::new("/usr/sbin/logrotate");
        logrotate.arg("--force").arg("--state").args([self.path("status"), self.path("config")]);
        logrotate.output().unwrap();
    }
}

struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

fn each_line_comes_once(topology: &'static str, mode: &str) {
    let (site, rng, is_over) =
        (Site::new(topology), &mut Rng::with_seed(1), AtomicBool::new(false));
    let (log, directives) = (site.path("in/app.log"), mode.replace(", ", "\n"));
    // After a kill, nobody has the rows that `copytruncate` has just dropped.
    let is_output_rotated = topology == "Named" && !mode.contains("copytruncate");
    let output = site.path(if is_output_rotated { "out/copy" } else { "none" });
    let config = format!("{log:?} {output:?} {{\nrotate 999\nmissingok\n{directives}\n}}\n");
    fs::write(site.path("config"), config).unwrap();
    append(&log, "");
    let written = thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let numbers = (0..).take_while(|_| !is_over.load(Relaxed));
            let write = |number: &u32| {
                append(&log, &format!("GET /{number} 200\n"));
                thread::sleep(Duration::from_millis(1));
            };
            numbers.inspect(write).count()
        });
        let stop = Stop(&is_over);
        for kill in 0..20 {
            let (before, mut job) = (site.head(), site.start());
            job.run_until("it commits", |_| {
                site.head().is_some_and(|it| it.contains("offset") && Some(it) != before)
            });
            site.rotate();
            thread::sleep(Duration::from_millis(rng.u64(..60)));
            job.kill();
            (0..kill % 3).for_each(|_| site.rotate());
        }
        drop(stop);
        writer.join().unwrap()
    });
    run(site.folder.path(), &site.url(), false);

    let (kept, copied) = (site.numbers("in"), site.numbers("out"));
    let case = format!("{topology}, {mode}: {} files, {written} lines", site.files("in").len());
    println!("{case}, {} kept by logrotate, {} copied", kept.len(), copied.len());
    assert!(site.files("in").len() > 3 && kept.len() > written / 2, "{case}");
    assert_eq!(copied.windows(2).find(|pair| pair[0] == pair[1]), None, "{case}");
    // logrotate itself drops what comes between a copy and its truncation. The job may have seen that.
    let copied = BTreeSet::from_iter(copied);
    assert_eq!(kept.iter().find(|number| !copied.contains(number)), None, "{case}");
    assert!(
        mode.contains("copytruncate") || mode.ends_with(" compress") || copied.len() == written,
        "{case}"
    );
}

const MODES: [&str; 7] = [
    "create",
    "nocreate",
    "copytruncate",
    "create, compress",
    "create, compress, delaycompress",
    "create, dateext, dateformat -%Y%m%d-%s",
    "copytruncate, dateext, dateformat -%Y%m%d-%s, compress",
];

#[test]
fn a_log_gives_each_line_once_in_each_mode_of_logrotate_through_twenty_kills() {
    thread::scope(|scope| {
        for (topology, mode) in MODES.iter().flat_map(|mode| [("Named", mode), ("Gathered", mode)])
        {
            scope.spawn(move || each_line_comes_once(topology, mode));
        }
    });
}

/// `STORMGLASS_FILES` sets how many.
#[test]
fn the_head_and_the_descriptors_follow_the_files_that_are_there() {
    let files: u32 = std::env::var("STORMGLASS_FILES").map_or(1500, |it| it.parse().unwrap());
    let size = (files / 20).max(500);
    let (site, mut figures) = (Site::new("Gathered"), Vec::new());
    let mut job = site.start();
    let positions = || site.head().map(|head| head.matches("\"tail\"").count() as u32);
    for wave in 0..files / size {
        let (numbers, started) = (wave * size..(wave + 1) * size, std::time::Instant::now());
        numbers.for_each(|it| {
            append(&site.path(&format!("in/{it}.log")), &format!("GET /{it} 200\n"))
        });
        job.run_until("it has read them", |_| positions() == Some(size));
        let took = started.elapsed();
        site.files("in").iter().for_each(|file| fs::remove_file(file).unwrap());
        job.run_until("it has forgotten them", |_| positions() == Some(0));
        figures.push((site.head().unwrap().len(), job.descriptors(), took));
    }
    job.kill();
    run(site.folder.path(), &site.url(), false);
    assert_eq!(site.numbers("out"), Vec::from_iter(0..files));
    let (first, last) = (figures[0], figures[figures.len() - 1]);
    println!("head, descriptors and time of the first wave: {first:?}; of the last: {last:?}");
    assert!(last.0 < first.0 + 200 && last.1 < first.1 + 8, "{figures:?}");
}
