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
