//! Runs a program in a scratch folder, and sees to it that none hangs or outlives its test.

use std::{
    fs::{self, File},
    io::{Read, Seek, Write},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
};

use tempfile::TempDir;

pub const SEMANTICS: [&str; 3] = ["at-most-once", "at-least-once", "exactly-once"];

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    stormglass_rig::eventually(what, || holds().then_some(()));
}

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
        let [stdout, stderr] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        let streams = [stdout.reopen().unwrap(), stderr.reopen().unwrap()];
        command.current_dir(self.0.path()).stdin(Stdio::null());
        command.stdout(stdout.into_file()).stderr(stderr.into_file());
        Process { child: adjust(command).spawn().unwrap(), streams }
    }
}

pub trait Adjust: FnOnce(&mut Command) -> &mut Command {}

impl<F: FnOnce(&mut Command) -> &mut Command> Adjust for F {}

/// Dropping it sends SIGKILL.
pub struct Process {
    pub child: Child,
    streams: [File; 2],
}

impl Process {
    fn stream(&self, index: usize) -> String {
        let (mut file, mut bytes) = (&self.streams[index], Vec::new());
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
        String::from_utf8_lossy(&bytes).into()
    }

    pub fn stdout(&self) -> String {
        self.stream(0)
    }

    pub fn stderr(&self) -> String {
        self.stream(1)
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for something that must happen while the program runs.
    #[track_caller]
    pub fn runs_until(&mut self, what: &str, mut holds: impl FnMut(&Self) -> bool) {
        wait_until(what, || self.has_ended() || holds(self));
        assert!(!self.has_ended(), "it ended before {what}: {}", self.stderr());
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    #[track_caller]
    pub fn stop(self, signal: &str) -> Outcome {
        self.signal(signal);
        self.finish()
    }

    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        wait_until("the program ends", || self.has_ended());
        Outcome { status: self.child.wait().unwrap(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// The stdout and stderr of a run that succeeded.
    #[track_caller]
    pub fn ok(self) -> (String, String) {
        assert!(self.status.success(), "{}: {}", self.status, self.stderr);
        (self.stdout, self.stderr)
    }

    /// The stdout of a run that succeeded and had nothing to report.
    #[track_caller]
    pub fn quiet(self) -> String {
        let (stdout, stderr) = self.ok();
        assert_eq!(stderr, "");
        stdout
    }

    /// Checks that it failed with no result, and with one message that holds all of `parts`.
    #[track_caller]
    pub fn refused(self, parts: &[&str]) {
        assert_eq!((self.status.code(), &*self.stdout), (Some(1), ""), "{}", self.stderr);
        assert!(self.stderr.starts_with("error: ") && self.stderr.lines().count() == 1, "{self:?}");
        assert!(parts.iter().all(|part| self.stderr.contains(part)), "{parts:?}: {}", self.stderr);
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
