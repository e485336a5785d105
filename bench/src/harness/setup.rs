//! Builds the programs, and finds or generates their input.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::Options;
use crate::cases::{Case, Kind};
use crate::process;
use crate::programs::{DASHBOARD, HOSTS, Home, JOB, Program, STATE, Workload};

pub struct Setup<'a> {
    pub options: &'a Options,
    bench: PathBuf,
    examples: PathBuf,
    jvm: PathBuf,
    data: PathBuf,
}

impl<'a> Setup<'a> {
    pub fn prepare(options: &'a Options, cases: &[&Case]) -> Result<Self> {
        let home = Path::new(env!("CARGO_MANIFEST_DIR"));
        let bench = options.bench_dir.clone().map_or_else(|| build(home, &["--bins"]), Ok)?;
        let jvm = home.join("jvm");
        if cases.iter().any(|case| matches!(case.kind, Kind::Jvm(..))) {
            let mut maven = Command::new("mvn");
            maven.current_dir(&jvm).args(["--batch-mode", "--quiet", "compile"]);
            process::run(maven.stdout(io::stderr()))
                .context("Flink and Storm need Java and Maven")?;
        }
        let needs_examples = cases.iter().any(|case| case.kind.needs_examples());
        let mut selection = vec!["-p", "stormglass-examples"];
        selection
            .extend(cases.iter().any(|c| c.kind.needs_all_features()).then_some("--all-features"));
        let examples = match &options.examples_dir {
            Some(folder) => folder.clone(),
            None if needs_examples => build(&home.join(".."), &selection)?,
            None => PathBuf::new(),
        };
        let data =
            env::var_os("STORMGLASS_BENCH_DATA").map_or(home.join("target/data"), PathBuf::from);
        fs::create_dir_all(&data).with_context(|| format!("cannot create {}", data.display()))?;
        Ok(Self { options, bench, examples, jvm, data })
    }

    /// The size of the whole input.
    pub fn size(&self, workload: Workload) -> u64 {
        match workload {
            Workload::Words => self.options.words,
            Workload::Rows => self.options.rows,
            Workload::Keys | Workload::Even => self.options.keys,
            Workload::Chain => self.options.numbers,
            Workload::Yahoo => self.options.ad_events,
            Workload::Q3 | Workload::Q5 | Workload::Q8 => self.options.auction_events,
        }
    }

    /// The input of this size, generated on first use.
    pub fn input(&self, workload: Workload, size: u64) -> Result<PathBuf> {
        let (name, extension) = workload.name_and_extension();
        let path = self.data.join(format!("{name}-{size}")).with_extension(extension);
        if !path.exists() {
            eprintln!("generating {}", path.display());
            // An interrupted run must not leave a short file under the final name.
            let partial = self.scratch()?;
            let mut generate = Command::new(self.bench.join("generate"));
            generate.args([name, &size.to_string()]);
            if extension.is_empty() {
                process::run(generate.arg(partial.path()))?;
                fs::rename(partial.keep(), &path)?;
            } else {
                let file = fs::File::create(output(&partial))?;
                process::run(generate.stdout(file.try_clone()?))?;
                file.sync_all()?;
                fs::rename(output(&partial), &path)?;
            }
        }
        Ok(path)
    }

    /// An empty folder for outputs and state. It lies beside the data because the system's
    /// temporary folder may be in memory, where commits cost nothing.
    pub fn scratch(&self) -> Result<TempDir> {
        Ok(TempDir::new_in(&self.data)?)
    }

    /// The command that runs `program` on `input`, with its state and its output in `scratch`.
    pub fn command(&self, program: &Program, input: &Path, scratch: &TempDir) -> Result<Command> {
        let mut command = self.bare_command(program, scratch);
        command.arg(input).stdout(fs::File::create(output(scratch))?);
        Ok(command)
    }

    /// The same without an input or an output.
    pub fn bare_command(&self, program: &Program, scratch: &TempDir) -> Command {
        let folder = match program.home {
            Home::Examples => &self.examples,
            Home::Bench => &self.bench,
            Home::Jvm => &self.jvm,
            Home::Scripts => Path::new(env!("CARGO_MANIFEST_DIR")),
        };
        let mut words = program.line.split(' ');
        let mut command = Command::new(folder.join(words.next().unwrap_or_default()));
        for word in words {
            match word {
                JOB => command.arg(program.workload.job_and_title().0),
                STATE => command.arg(scratch.path().join("state.db")),
                DASHBOARD | HOSTS => &mut command,
                _ => command.arg(word),
            };
        }
        command
    }
}

/// Where the last command run in `scratch` left its stdout.
pub fn output(scratch: &TempDir) -> PathBuf {
    scratch.path().join("output")
}

/// Makes a release build in `workspace`, and returns the folder of its binaries.
fn build(workspace: &Path, selection: &[&str]) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(workspace).args(["build", "--release", "--target-dir", "target"]);
    process::run(cargo.args(selection))?;
    Ok(workspace.join("target/release"))
}
