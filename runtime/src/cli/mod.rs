//! The command line of a generated binary. Results go to stdout, and all else to stderr.

mod explain;
mod graph;
mod process;

use std::{io::Write, process::ExitCode, sync::Arc, time::Duration};

use clap::{ArgMatches, Args, Command, FromArgMatches, ValueEnum, error::ErrorKind};

use crate::{
    Done, Error, Options, Result,
    engine::job::{Job, MAX_WORKERS},
    run::Blueprint,
    unwind::guard,
};

/// The arguments of a topology that has a `main`.
#[diagnostic::on_unimplemented(
    message = "`main` reads the topology's arguments from the command line, but `{Self}` does not say how",
    note = "add `#[derive(clap::Args)]` to `{Self}`, or pass the arguments to `run` or `start`"
)]
#[doc(hidden)]
pub trait CommandLine: Sized {
    fn augment(command: Command) -> Command;
    fn parse(matches: &ArgMatches) -> Result<Self, clap::Error>;
}

#[diagnostic::do_not_recommend]
impl<A: Args> CommandLine for A {
    fn augment(command: Command) -> Command {
        A::augment_args(command)
    }

    fn parse(matches: &ArgMatches) -> Result<Self, clap::Error> {
        A::from_arg_matches(matches)
    }
}

/// What the macro knows of the binary.
#[derive(Clone, Copy, Default)]
#[doc(hidden)]
pub struct Program {
    pub about: &'static str,
    pub version: Option<&'static str>,
}

#[derive(Args)]
#[command(next_help_heading = "Running", about = None, long_about = None)]
struct Flags {
    /// Worker threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_WORKERS as i64))]
    workers: Option<u16>,
    /// Keep state and positions in this SQLite file, or at a redis://, postgres:// or memcache:// URL
    #[arg(long, value_name = "PATH|URL", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    state: Option<String>,
    /// The time between commits, such as 500ms
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    batch: Option<Duration>,
    /// The keys of --state that each task keeps in memory [default: 1000000]
    #[arg(long, value_name = "KEYS", requires = "state")]
    cache: Option<usize>,
    /// Print the nodes, the edges and the guarantee at each end, and run nothing
    #[arg(long)]
    explain: bool,
    /// Print the topology as a diagram, and run nothing
    #[arg(long, value_name = "FORMAT", conflicts_with = "explain")]
    graph: Option<Diagram>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Diagram {
    Mermaid,
    Dot,
}

impl Flags {
    fn options(&self) -> Options {
        let options = self.workers.into_iter().fold(Options::new(), |o, n| o.workers(n.into()));
        let options = self.state.iter().fold(options, Options::state);
        self.cache
            .into_iter()
            .fold(self.batch.into_iter().fold(options, Options::batch), Options::cache)
    }
}

/// Exits on `--help`, `--version` or a mistake. A description does without required arguments.
fn parse<A: CommandLine>(program: Program) -> (Flags, Option<A>) {
    let name = std::env::args_os().next().map(std::path::PathBuf::from);
    let name = name.as_deref().and_then(|path| path.file_stem()).unwrap_or_default();
    let mut command = A::augment(Command::new(name.to_string_lossy().into_owned()));
    if !program.about.is_empty() {
        command = command.about(program.about).long_about(None);
    }
    let reserved = ["workers", "state", "batch", "cache", "explain", "graph", "version"];
    let mut names =
        command.get_arguments().flat_map(|arg| [Some(arg.get_id().as_str()), arg.get_long()]);
    if let Some(taken) = names.find_map(|name| name.filter(|name| reserved.contains(name))) {
        let message = format!(
            "the topology's argument `{taken}` has the name of a built-in flag; rename it\n"
        );
        clap::Error::raw(ErrorKind::ArgumentConflict, message).exit();
    }
    drop(names);
    let about = command.get_about().cloned().unwrap_or_default();
    let mut command =
        Flags::augment_args(command).about(about).version(program.version.unwrap_or("unknown"));
    let parsed = command.try_get_matches_from_mut(std::env::args_os());
    let parsed = parsed
        .and_then(|matches| Ok((Flags::from_arg_matches(&matches)?, Some(A::parse(&matches)?))));
    parsed.unwrap_or_else(|error| {
        let lacking = error.kind() == ErrorKind::MissingRequiredArgument;
        let matches = lacking.then(|| command.ignore_errors(true).try_get_matches().ok()).flatten();
        match matches.and_then(|matches| Flags::from_arg_matches(&matches).ok()) {
            Some(flags) if flags.explain || flags.graph.is_some() => (flags, None),
            _ => error.exit(),
        }
    })
}

/// Reads a topology's arguments from the command line, as its `main` will, so that a program can
/// pick one of several topologies. It gives `None` if they are incomplete or wrong, or ask for help:
/// any `main` then says what there is to say.
pub fn args<A: Args>() -> Option<A> {
    let command = Flags::augment_args(A::augment_args(Command::new("")));
    A::from_arg_matches(&command.try_get_matches().ok()?).ok()
}

#[doc(hidden)]
pub fn main<A: CommandLine, S>(
    program: Program,
    blueprint: fn(Option<A>) -> Blueprint<S>,
    done: impl FnOnce(Done<S>) -> Result<()>,
) -> ExitCode {
    let (flags, args) = parse::<A>(program);
    process::log_to_stderr();
    let outcome = guard(|| {
        let blueprint = blueprint(args);
        if flags.explain || flags.graph.is_some() {
            return describe(blueprint, &flags);
        }
        let signals = process::Signals::catch();
        let running = blueprint.launch(flags.options(), false)?;
        signals.forward_to(running.interrupter());
        let ended = running.wait()?;
        signals.exit_on_next();
        done(ended).map_err(Error::on_stdout)
    });
    match outcome.and_then(|outcome| outcome.map_err(|(_, error)| error)) {
        Err(error) if !error.is_stdout_closed() => {
            // With stderr closed too, the status is all that can be said.
            drop(writeln!(std::io::stderr(), "error: {error}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn describe<S>(blueprint: Blueprint<S>, flags: &Flags) -> Result<()> {
    let job = Job::new(Arc::new(blueprint.plan), flags.options().choices(false))?;
    let text = match flags.graph {
        Some(Diagram::Mermaid) => graph::mermaid(&job.plan),
        Some(Diagram::Dot) => graph::dot(&job.plan),
        None => explain::explain(&job),
    };
    std::io::stdout().write_all(text.as_bytes()).map_err(|error| Error::from(error).on_stdout())
}
