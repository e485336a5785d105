//! The command line of a generated binary. Results go to stdout, and all else to stderr.

#[cfg(feature = "cluster")]
mod cluster;
mod explain;
mod flags;
mod graph;
mod log;
mod margin;
mod process;
mod progress;

use std::{io::Write, process::ExitCode, sync::Arc};

pub use self::flags::{CommandLine, Program, args};
use self::{
    flags::{Diagram, Flags, Parsed},
    process::Signals,
    progress::Display,
};
use crate::{Done, Error, Result, engine::job::Job, run::Blueprint, unwind::guard};

/// The status when another process of the cluster is lost: `EX_TEMPFAIL`, since a restart may work.
const PEER_LOST: u8 = 75;

#[doc(hidden)]
pub fn main<A: CommandLine, S>(
    program: Program,
    blueprint: fn(Option<A>) -> Blueprint<S>,
    done: impl FnOnce(Done<S>) -> Result<()>,
) -> ExitCode {
    let mut parsed = flags::parse::<A>(program, blueprint(None).plan.codecs.is_some());
    process::quieten_panics();
    let outcome = guard(|| {
        log::start(parsed.flags.log_format)?;
        let blueprint = blueprint(parsed.args.take());
        if parsed.flags.explain || parsed.flags.graph.is_some() {
            return describe(blueprint, &parsed.flags);
        }
        let signals = Signals::catch();
        let ended = run(blueprint, program, &parsed, &signals)?;
        signals.exit_on_next();
        ended.map_or(Ok(()), done).map_err(Error::on_stdout)
    });
    match outcome.and_then(|outcome| outcome.map_err(|(_, error)| error)) {
        Err(error) if !error.is_stdout_closed() => {
            log::fatal(parsed.flags.log_format, &error);
            if error.is_peer_lost() { PEER_LOST.into() } else { ExitCode::FAILURE }
        }
        _ => ExitCode::SUCCESS,
    }
}

/// Gives the result, unless another process of a cluster has it.
#[cfg_attr(not(feature = "cluster"), expect(unused_variables))]
fn run<A, S>(
    blueprint: Blueprint<S>,
    program: Program,
    parsed: &Parsed<A>,
    signals: &Signals,
) -> Result<Option<Done<S>>> {
    #[cfg(feature = "cluster")]
    if let Some(request) = &parsed.cluster
        && let Some(place) = request.flags.place()?
    {
        return cluster::run(blueprint, place, (program, &parsed.flags, request), signals);
    }
    let running = blueprint.launch(parsed.flags.options(), false)?;
    signals.forward_to(running.interrupter());
    let _display = Display::start(&running.status, parsed.flags.quiet);
    running.wait().map(Some)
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
