//! What a program that has ended left behind.

use std::process::ExitStatus;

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

    /// As [`ok`](Self::ok), without the warnings that sum up the run's losses.
    #[track_caller]
    pub fn reports(self) -> (String, String) {
        let (stdout, stderr) = self.ok();
        (stdout, stderr.split_inclusive('\n').filter(|line| !line.contains("  WARN `")).collect())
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
        self.ended_with(1, parts);
    }

    /// The same, for a mistake in its arguments.
    #[track_caller]
    pub fn mistaken(self, parts: &[&str]) {
        self.ended_with(2, parts);
    }

    #[track_caller]
    fn ended_with(self, status: i32, parts: &[&str]) {
        assert_eq!((self.status.code(), &*self.stdout), (Some(status), ""), "{}", self.stderr);
        assert!(self.stderr.starts_with("error: ") && self.stderr.lines().count() == 1, "{self:?}");
        assert!(parts.iter().all(|part| self.stderr.contains(part)), "{parts:?}: {}", self.stderr);
    }
}
