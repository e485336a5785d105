//! Whole jobs on real servers, which each test starts for itself. A missing server fails the test:
//! `scripts/services install` brings them.

mod baskets;
mod embedded;
mod faults;
mod format_1;
mod logs;
mod meters;
mod moving;
mod parquet;
mod postgres_sink;
mod settings;
mod tables;
mod words;

use std::{
    env,
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use stormglass_rig::Process;

/// A program with an input file that grows, and a model of what it must make of it.
trait Job {
    /// Its topology's name.
    const NAME: &str;

    fn new() -> Self;
    /// Starts a process that follows the input, and so never ends by itself.
    fn follow(&self, url: &str) -> Process;
    /// Adds to the input.
    fn feed(&mut self);
    /// Runs to the end of the input, and compares the results with the model.
    fn finish(&self, url: &str);
}

fn append(path: &Path, text: &str) {
    let mut file = File::options().create(true).append(true).open(path).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

/// Runs an ignored test as a process of its own, which calls `as_child`.
fn start_child(test: &str, folder: &Path, url: &str) -> Process {
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", test, "--ignored", "--nocapture"]);
    Process::start(child.env("CHILD_FOLDER", folder).env("CHILD_STATE", url))
}

fn as_child<T>(run: impl FnOnce(&Path, &str) -> T) {
    if let (Some(folder), Ok(url)) = (env::var_os("CHILD_FOLDER"), env::var("CHILD_STATE")) {
        run(&PathBuf::from(folder), &url);
    }
}
