//! The flags that every generated binary has, beside the topology's own arguments.

use std::{any::TypeId, time::Duration};

use clap::{
    Arg, ArgMatches, Args, Command, FromArgMatches, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
    error::{ContextKind, ErrorKind},
};
use stormglass_core::internal::protocol::MAX_WORKERS;

use super::{log::LogFormat, tools::Tool};
use crate::{Options, Semantics};

const SEMANTICS: &str = "semantics";

/// The arguments of a topology that has a `main`. Every type that derives `clap::Args` has it.
#[diagnostic::on_unimplemented(
    message = "`main` reads the topology's arguments from the command line, but `{Self}` does not say how",
    label = "needs a parser for the arguments",
    note = "add `#[derive(clap::Args)]` to `{Self}`, or pass the arguments to `run` or `start`"
)]
pub trait CommandLine: Sized {
    #[doc(hidden)]
    fn augment(command: Command) -> Command;
    #[doc(hidden)]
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
    pub distributed: bool,
    pub semantics: &'static [Semantics],
}

#[derive(Args)]
#[command(next_help_heading = "Running", about = None, long_about = None)]
pub(super) struct Flags {
    /// Worker threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_WORKERS as i64))]
    workers: Option<u16>,
    /// Keep state and positions in this SQLite file, or at a redis://, postgres:// or memcache:// URL
    #[arg(long, value_name = "PATH|URL", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub state: Option<String>,
    /// The time between commits, such as 500ms
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    batch: Option<Duration>,
    /// The keys of --state that each task keeps in memory [default: 1000000]
    #[arg(long, value_name = "KEYS", requires = "state")]
    cache: Option<usize>,
    /// Close all windows at the end of the input, for good. With --state they otherwise stay open
    #[arg(long)]
    pub finish: bool,
    /// Run in spite of the risks with these names, which a refusal gives
    #[arg(long, value_name = "NAME,..", value_delimiter = ',', requires = "state")]
    accept_risk: Vec<String>,
    /// Exit with 0, not 65, when most of the input was bad or late
    #[arg(long)]
    pub accept_loss: bool,
    /// Serve a live page, /metrics and /healthz on this address, such as 127.0.0.1:8080
    #[cfg(feature = "dashboard")]
    #[arg(long, value_name = "ADDR")]
    dashboard: Option<String>,
    /// Fail /healthz when the job has work and makes no progress for this long [default: 30s]
    #[cfg(feature = "dashboard")]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, requires = "dashboard")]
    stall_limit: Option<Duration>,
    /// Show no progress and no summary on a terminal
    #[arg(long)]
    pub quiet: bool,
    /// The format of the log on stderr. RUST_LOG sets its level
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    /// Print the nodes, the edges and the guarantee at each end, and run nothing
    #[arg(long)]
    pub explain: bool,
    /// Print the topology as a diagram, and run nothing
    #[arg(long, value_name = "FORMAT", conflicts_with = "explain")]
    pub graph: Option<Diagram>,
    #[command(flatten)]
    pub tool: Tool,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Diagram {
    Mermaid,
    Dot,
}

impl Flags {
    pub fn options(&self) -> Options {
        let options = self.workers.into_iter().fold(Options::new(), |o, n| o.workers(n.into()));
        let options = self.state.iter().fold(options, Options::state).finish(self.finish);
        let options = self.accept_risk.iter().fold(options, Options::accept_risk);
        #[cfg(feature = "dashboard")]
        let options = self
            .stall_limit
            .into_iter()
            .fold(self.dashboard.iter().fold(options, Options::dashboard), Options::stall_limit);
        self.cache
            .into_iter()
            .fold(self.batch.into_iter().fold(options, Options::batch), Options::cache)
    }
}

pub(super) struct Parsed {
    pub flags: Flags,
    pub semantics: Option<Semantics>,
    /// The topology's own arguments. Only a run needs those that are required.
    pub own: Option<ArgMatches>,
    #[cfg(feature = "cluster")]
    pub cluster: Option<super::cluster::Request>,
}

/// Adds the built-in flags.
#[cfg_attr(not(feature = "cluster"), expect(unused_variables))]
fn built_in(command: Command, distributed: bool) -> Command {
    let command = Flags::augment_args(command);
    #[cfg(feature = "cluster")]
    if distributed {
        return super::cluster::ClusterFlags::augment_args(command);
    }
    command
}

fn with_spelling(command: Command) -> Command {
    #[cfg(feature = "files")]
    let command = super::spelling::with_flags(command);
    command
}

/// Adds `--semantics` if there is a choice, unless the topology's arguments have it with a default of their own.
fn with_semantics(command: Command, declared: &[Semantics]) -> Command {
    let is_fit = |arg: &Arg| {
        arg.get_id() == SEMANTICS && arg.get_value_parser().type_id() == TypeId::of::<Semantics>()
    };
    if declared.len() < 2 || command.get_arguments().any(is_fit) {
        return command;
    }
    if names(&command).any(|name| name == SEMANTICS) {
        let message = "an argument `semantics` chooses the guarantee, so declare it as `semantics: Semantics`, or rename it\n";
        clap::Error::raw(ErrorKind::ArgumentConflict, message).exit();
    }
    let values = Vec::from_iter(declared.iter().filter_map(ValueEnum::to_possible_value));
    let arg = Arg::new(SEMANTICS)
        .long(SEMANTICS)
        .value_name("SEMANTICS")
        .help("The guarantee when something fails");
    let default = values[0].get_name().to_owned();
    let parser =
        PossibleValuesParser::new(values).try_map(|name| Semantics::from_str(&name, false));
    command.arg(arg.default_value(default).value_parser(parser))
}

fn names(command: &Command) -> impl Iterator<Item = &str> {
    command.get_arguments().flat_map(|arg| [Some(arg.get_id().as_str()), arg.get_long()]).flatten()
}

/// Exits on `--help`, `--version` or a mistake.
pub(super) fn parse(program: Program, augment: fn(Command) -> Command) -> Parsed {
    let distributed = program.distributed;
    let name = std::env::args_os().next().map(std::path::PathBuf::from);
    let name = name.as_deref().and_then(|path| path.file_stem()).unwrap_or_default();
    let own = with_semantics(
        augment(Command::new(name.to_string_lossy().into_owned())),
        program.semantics,
    );
    let semantics = |matches: &ArgMatches| {
        matches.try_get_one(SEMANTICS).ok()?.copied().filter(|_| program.semantics.len() > 1)
    };
    let reserved = built_in(Command::new(""), distributed);
    if let Some(taken) =
        names(&own).find(|&own| names(&reserved).chain(["version"]).any(|name| name == own))
    {
        let message = format!(
            "the topology's argument `{taken}` has the name of a built-in flag; rename it\n"
        );
        clap::Error::raw(ErrorKind::ArgumentConflict, message).exit();
    }
    let about = match program.about {
        "" => own.get_about().cloned().unwrap_or_default(),
        about => about.into(),
    };
    let version = program.version.unwrap_or("unknown");
    let mut command =
        built_in(with_spelling(own.clone()), distributed).about(about).version(version);
    let parsed = command.try_get_matches_from_mut(std::env::args_os()).and_then(|matches| {
        #[cfg(feature = "files")]
        super::spelling::give(&matches)
            .map_err(|it| clap::Error::raw(ErrorKind::ArgumentConflict, format!("{it}\n")))?;
        Ok(Parsed {
            flags: Flags::from_arg_matches(&matches)?,
            semantics: semantics(&matches),
            #[cfg(feature = "cluster")]
            cluster: distributed
                .then(|| super::cluster::Request::new(&own, &matches))
                .transpose()?,
            own: Some(matches),
        })
    });
    parsed.unwrap_or_else(|error| {
        let lacking = error.kind() == ErrorKind::MissingRequiredArgument;
        let matches = lacking.then(|| command.ignore_errors(true).try_get_matches().ok()).flatten();
        match matches.as_ref().and_then(|matches| Flags::from_arg_matches(matches).ok()) {
            Some(flags)
                if flags.explain
                    || flags.graph.is_some()
                    || flags.tool.is_asked() && flags.state.is_some() =>
            {
                Parsed {
                    flags,
                    semantics: matches.as_ref().and_then(semantics),
                    own: None,
                    #[cfg(feature = "cluster")]
                    cluster: None,
                }
            }
            _ => lacking_feature(&error).unwrap_or(error).exit(),
        }
    })
}

/// The error for a built-in flag that this binary was built without.
fn lacking_feature(error: &clap::Error) -> Option<clap::Error> {
    let flag = error.get(ContextKind::InvalidArg)?.to_string();
    let needs = match &*flag {
        _ if error.kind() != ErrorKind::UnknownArgument => return None,
        "--dashboard" | "--stall-limit" => "the `dashboard` feature of `stormglass`",
        "--hosts" | "--host-file" | "--process" => {
            "`#[distributed]` on the topology, and the `cluster` feature of `stormglass`"
        }
        _ => return None,
    };
    Some(clap::Error::raw(ErrorKind::UnknownArgument, format!("{flag} needs {needs}\n")))
}

/// Reads a topology's arguments from the command line, as its `main` will, so that a program can
/// pick one of several topologies. It gives `None` if they are incomplete or wrong, or ask for help:
/// any `main` then says what there is to say.
pub fn args<A: Args>() -> Option<A> {
    A::from_arg_matches(&matches_of(A::augment_args)?).ok()
}

fn matches_of(augment: fn(Command) -> Command) -> Option<ArgMatches> {
    let mut own = augment(Command::new(""));
    if !names(&own).any(|name| name == SEMANTICS) {
        own = with_semantics(own, Semantics::value_variants());
    }
    built_in(with_spelling(own), true).try_get_matches().ok()
}
