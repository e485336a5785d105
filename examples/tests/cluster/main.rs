//! The examples as clusters of real processes on loopback. Some tests start a Redis server:
//! `scripts/services install` brings it.

mod failures;
mod forming;
mod results;
mod secrecy;
#[path = "../e2e/spending.rs"]
mod spending;
#[path = "../e2e/workloads.rs"]
mod workloads;

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use stormglass_rig::{Process, assert_says, free_port};
use tempfile::TempDir;

const PEER_LOST: i32 = 75;

struct Cluster {
    folder: TempDir,
    hosts: Vec<String>,
}

impl Cluster {
    fn of(processes: usize) -> Self {
        let mut cluster = Self { folder: TempDir::new().unwrap(), hosts: Vec::new() };
        cluster.resize(processes);
        cluster
    }

    fn resize(&mut self, processes: usize) {
        self.hosts.resize_with(processes, || format!("127.0.0.1:{}", free_port()));
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn append(&self, name: &str, text: &str) {
        let mut file = File::options().create(true).append(true).open(self.path(name)).unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    /// An example and its arguments, split at spaces, with no word of the cluster.
    fn alone(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let binary =
            Path::new(env!("CARGO_BIN_EXE_word_count")).with_file_name(words.next().unwrap());
        let mut command = Command::new(binary);
        command.args(words).current_dir(&self.folder).env_remove("STORMGLASS_SECRET");
        command
    }

    fn command(&self, line: &str, process: usize) -> Command {
        self.alone(&format!("{line} --hosts {} --process {process}", self.hosts.join(",")))
    }

    fn member(&self, line: &str, process: usize) -> Process {
        Process::start(&mut self.command(line, process))
    }

    /// Starts the last process first, and gives them in order.
    fn start(&self, line: &str) -> Vec<Process> {
        let mut all =
            Vec::from_iter((0..self.hosts.len()).rev().map(|process| self.member(line, process)));
        all.reverse();
        all
    }

    fn run(&self, line: &str) -> String {
        result(self.start(line))
    }
}

/// What process 0 prints. The others must succeed in silence.
#[track_caller]
fn result(all: Vec<Process>) -> String {
    let mut outputs = Vec::from_iter(all.into_iter().map(Process::succeeds));
    assert!(outputs[1..].iter().all(String::is_empty));
    outputs.swap_remove(0)
}
