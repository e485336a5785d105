//! A child process that cannot outlive its test.

use std::{
    fs,
    os::unix::process::ExitStatusExt,
    process::{Child, Command, ExitStatus, Stdio},
};

use tempfile::NamedTempFile;

use crate::{Outcome, eventually};

/// Dropping it sends SIGKILL.
pub struct Process {
    pub child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

pub trait Adjust: FnOnce(&mut Command) -> &mut Command {}

impl<F: FnOnce(&mut Command) -> &mut Command> Adjust for F {}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        Self::start_with(command, |command| command)
    }

    /// `adjust` may redirect its streams.
    pub fn start_with(command: &mut Command, adjust: impl Adjust) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let child = adjust(command.stdin(Stdio::null())).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("{command:?}: {error}")), stdout, stderr }
    }

    pub fn stdout(&self) -> String {
        text(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        text(&self.stderr)
    }

    /// Polls until `check` holds. The process must not end before.
    #[track_caller]
    pub fn run_until(&mut self, what: &str, mut check: impl FnMut(&Self) -> bool) {
        eventually(what, || {
            if let Some(status) = self.child.try_wait().unwrap() {
                panic!("it ended with {status} before {what}");
            }
            check(self).then_some(())
        });
    }

    /// Sends a signal, such as `STOP`.
    pub fn signal(&self, name: &str) {
        let script = ["-c", r#"kill -s "$0" "$1""#, name, &self.child.id().to_string()];
        succeed(Command::new("sh").args(script));
    }

    /// Sends SIGKILL, which must find it still running.
    #[track_caller]
    pub fn kill(mut self) {
        self.child.kill().unwrap();
        assert_eq!(self.wait().signal(), Some(9), "it had ended by itself");
    }

    #[track_caller]
    pub fn stop(self, signal: &str) -> Outcome {
        self.signal(signal);
        self.finish()
    }

    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        Outcome { status: self.wait(), stdout: self.stdout(), stderr: self.stderr() }
    }

    /// Waits for a success, and returns stdout.
    #[track_caller]
    pub fn succeeds(mut self) -> String {
        assert_eq!(self.wait().code(), Some(0));
        self.stdout()
    }

    /// Waits for an error, and returns stderr.
    #[track_caller]
    pub fn fails(self) -> String {
        self.exits_with(1)
    }

    /// Waits for this status, and returns stderr.
    #[track_caller]
    pub fn exits_with(mut self, status: i32) -> String {
        assert_eq!(self.wait().code(), Some(status));
        self.stderr()
    }

    /// Waits for the end. `None` means that a signal ended it.
    pub fn status(mut self) -> Option<i32> {
        self.wait().code()
    }

    /// Whether the name of one of its threads starts so.
    pub fn has_thread(&self, name: &str) -> bool {
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap().flatten();
        let mut names = threads.flat_map(|thread| fs::read_to_string(thread.path().join("comm")));
        names.any(|other| other.starts_with(name))
    }

    /// A number that Linux keeps in `/proc/PID/file`, such as `VmHWM` in `status`.
    pub fn gauge(&self, file: &str, name: &str) -> u64 {
        let text = fs::read_to_string(format!("/proc/{}/{file}", self.child.id())).unwrap();
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        value.and_then(|value| value.split_whitespace().next()?.parse().ok()).unwrap()
    }

    /// How many files it has open.
    pub fn descriptors(&self) -> u64 {
        fs::read_dir(format!("/proc/{}/fd", self.child.id())).unwrap().count() as u64
    }

    fn wait(&mut self) -> ExitStatus {
        eventually("the process ends", || self.child.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() {
            eprintln!("stderr of the child process:\n{}", self.stderr());
        }
    }
}

/// The process may be in the middle of a character.
fn text(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into()
}

/// Runs a command, and returns what it printed.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// Runs a script in this folder with the readers that `scripts/install-readers` brings, and returns what it printed.
pub fn python(folder: &std::path::Path, script: &str) -> String {
    let python = std::env::home_dir().unwrap().join(".cache/stormglass/readers/bin/python");
    succeed(Command::new(python).current_dir(folder).args(["-X", "utf8", "-c", script]))
}
