//! Runs a program in a scratch folder.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use stormglass_rig::{Adjust, Outcome, Process};
use tempfile::TempDir;

pub const SEMANTICS: [&str; 3] = ["at-most-once", "at-least-once", "exactly-once"];

/// The path of an example's binary. Cargo builds them all into one folder.
pub fn binary(name: &str) -> PathBuf {
    Path::new(env!("CARGO_BIN_EXE_word_count")).with_file_name(name)
}

pub struct Scratch(TempDir);

impl Scratch {
    /// A folder with a copy of the sample data.
    pub fn new() -> Self {
        let scratch = Self(TempDir::new().unwrap());
        for sample in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/data")).unwrap() {
            let sample = sample.unwrap();
            fs::copy(sample.path(), scratch.path(sample.file_name())).unwrap();
        }
        scratch
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn append(&self, name: &str, text: &str) {
        let mut file = File::options().create(true).append(true).open(self.path(name)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// An example and its arguments, split at spaces.
    pub fn start(&self, line: &str) -> Process {
        self.start_with(line, |command| command)
    }

    pub fn start_with(&self, line: &str, adjust: impl Adjust) -> Process {
        let mut words = line.split_whitespace();
        self.spawn(Command::new(binary(words.next().unwrap())).args(words), adjust)
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Outcome {
        self.start(line).finish()
    }

    /// Runs an example with this text on a pipe to its stdin.
    pub fn feed(&self, line: &str, text: &str) -> Outcome {
        let mut process = self.start_with(line, |command| command.stdin(Stdio::piped()));
        // A program that refuses its stdin may be gone already.
        drop(process.child.stdin.take().unwrap().write_all(text.as_bytes()));
        process.finish()
    }

    pub fn spawn(&self, command: &mut Command, adjust: impl Adjust) -> Process {
        Process::start_with(command.current_dir(self.0.path()), adjust)
    }
}

pub fn sorted(text: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(text.lines());
    lines.sort_unstable();
    lines
}

/// As `assert_eq!`, but shows only the first line that differs.
#[track_caller]
pub fn assert_same(found: &str, expected: &str, case: &str) {
    let difference = found.lines().zip(expected.lines()).find(|(found, wanted)| found != wanted);
    assert_eq!(difference, None, "{case}");
    assert_eq!(found.len(), expected.len(), "the lengths differ: {case}");
}
