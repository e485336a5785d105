//! The `word_count` example, on seeded words.

use std::{collections::BTreeMap, process::Command};

use stormglass_rig::Process;
use tempfile::NamedTempFile;

use crate::{Job, append};

pub struct Words {
    input: NamedTempFile,
    random: fastrand::Rng,
    counts: BTreeMap<String, u64>,
}

impl Words {
    pub fn command(&self, url: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_word_count"));
        command.arg(self.input.path()).args(["--state", url, "--batch", "20ms", "--workers", "2"]);
        command
    }

    pub fn add(&mut self, words: impl Iterator<Item = String>) {
        let mut text = String::new();
        for (word, nth) in words.zip(1..) {
            text.extend([word.as_str(), if nth % 10 == 0 { "\n" } else { " " }]);
            *self.counts.entry(word).or_default() += 1;
        }
        append(self.input.path(), &(text + "\n"));
    }
}

impl Job for Words {
    const NAME: &str = "WordCount";

    fn new() -> Self {
        let (input, random) = (NamedTempFile::new().unwrap(), fastrand::Rng::with_seed(1));
        let mut words = Self { input, random, counts: BTreeMap::new() };
        // Memcached refuses such keys as they are, and PostgreSQL too.
        words.add(["é".repeat(3000), "nul\0".into(), "';--".into()].into_iter());
        words
    }

    fn follow(&self, url: &str) -> Process {
        Process::start(self.command(url).arg("--follow"))
    }

    fn feed(&mut self) {
        let mut random = self.random.fork();
        self.add((0..100).map(|_| format!("word{}", random.u32(..200))));
    }

    fn finish(&self, url: &str) {
        let printed = Process::start(&mut self.command(url)).succeeds();
        let rows = printed.lines().map(|line| line.split_once('\t').unwrap());
        let mut rows: Vec<_> =
            rows.map(|(word, n)| (word.to_owned(), n.parse().unwrap())).collect();
        rows.sort();
        assert_eq!(rows.len(), self.counts.len());
        rows.iter().zip(self.counts.clone()).for_each(|(row, expected)| assert_eq!(*row, expected));
    }
}
