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
#[cfg(feature = "files")]
mod spelling;
mod tools;

use std::{io::Write, process::ExitCode};

use stormglass_core::internal::{
    api::guard, protocol::Job, status::Status, task::Topology, threads::elapsed,
};

pub use self::flags::{CommandLine, Program, args};
use self::{
    flags::{Diagram, Flags, Parsed},
    process::Signals,
    progress::Display,
};
use crate::{
    Done, Error, Result, Semantics,
    metrics::{Metrics, Monitor},
    run::{Blueprint, Ended, Run},
};

/// The status after a mistake in the arguments, as clap has it.
const USAGE: u8 = 2;
/// The status when most of the input was bad or late: `EX_DATAERR`.
const LOST_MOST: u8 = 65;
/// The status when another process of the cluster is lost: `EX_TEMPFAIL`, since a restart may work.
const PEER_LOST: u8 = 75;

#[doc(hidden)]
pub fn main<A: CommandLine, S>(
    program: Program,
    blueprint: fn(Option<A>, Option<Semantics>) -> Blueprint<S>,
    done: impl FnOnce(Done<S>) -> Result<()>,
) -> ExitCode {
    let parsed = flags::parse(program, A::augment);
    let args = parsed.own.as_ref().map(|own| A::parse(own).unwrap_or_else(|error| error.exit()));
    let mut rest = Some((args, done));
    report(&parsed, &mut || {
        let Some((args, done)) = rest.take() else { return Ok(ExitCode::SUCCESS) };
        let Blueprint { topology, states } = blueprint(args, parsed.semantics);
        let Some(ended) = run(&topology, program, &parsed)? else { return Ok(ExitCode::SUCCESS) };
        // Whatever the arguments hold is released before the program goes on.
        drop(topology);
        let metrics = ended.status.metrics();
        done(Done::new(ended, states)).map_err(Error::on_stdout)?;
        Ok(judge(&metrics, &parsed.flags))
    })
}

/// Says what the answer lacks. It comes after the results, where it is seen.
fn judge(metrics: &Metrics, flags: &Flags) -> ExitCode {
    metrics.losses.iter().for_each(|loss| tracing::warn!("{loss}"));
    if flags.accept_loss || !metrics.has_lost_most() {
        return ExitCode::SUCCESS;
    }
    let message = "most of the input was bad or late, so the results cannot be trusted; if that is expected, pass --accept-loss";
    log::fatal(flags.log_format, &Error::new(message));
    LOST_MOST.into()
}

/// Makes the one call of `work`, and turns its outcome into a message and a status.
fn report(parsed: &Parsed, work: &mut dyn FnMut() -> Result<ExitCode>) -> ExitCode {
    process::quieten_panics();
    let outcome = guard(|| log::start(parsed.flags.log_format).and_then(|()| work()));
    match outcome.and_then(|outcome| outcome.map_err(|(_, error)| error)) {
        Err(error) if !error.is_stdout_closed() => {
            log::fatal(parsed.flags.log_format, &error);
            match error {
                _ if error.is_peer_lost() => PEER_LOST.into(),
                _ if error.is_usage() => USAGE.into(),
                _ => ExitCode::FAILURE,
            }
        }
        outcome => outcome.unwrap_or(ExitCode::SUCCESS),
    }
}

/// Gives the result, unless the flags ask for no run or another process of a cluster has it.
#[cfg_attr(not(feature = "cluster"), expect(unused_variables))]
fn run(topology: &Topology, program: Program, parsed: &Parsed) -> Result<Option<Ended>> {
    if parsed.flags.explain || parsed.flags.graph.is_some() {
        return describe(topology, &parsed.flags).map(|()| None);
    }
    if let Some(location) = parsed.flags.state.as_ref().filter(|_| parsed.flags.tool.is_asked()) {
        return parsed.flags.tool.apply(location, &topology.plan).map(|()| None);
    }
    let signals = Signals::catch();
    #[cfg(feature = "cluster")]
    if let Some(request) = &parsed.cluster
        && let Some(place) = request.flags.place()?
    {
        return cluster::run(topology, place, (program, &parsed.flags, request), &signals);
    }
    let run = Run::start(topology, parsed.flags.options(), false)?;
    signals.forward_to(run.interrupter());
    let display = Display::start(&run.status, parsed.flags.quiet);
    let ended = run.wait()?;
    display.map_or(Ok(()), |display| display.end(&ended))?;
    Ok(Some(ended))
}

fn describe(topology: &Topology, flags: &Flags) -> Result<()> {
    let job = Job::new(topology.plan.clone(), flags.options().choices(false))?;
    let status = Status::new(job, elapsed);
    let outline = Monitor::new(status.clone(), 0).outline();
    let text = match flags.graph {
        Some(Diagram::Mermaid) => graph::mermaid(&outline),
        Some(Diagram::Dot) => graph::dot(&outline),
        None => explain::explain(&status.job, &outline),
    };
    std::io::stdout().write_all(text.as_bytes()).map_err(stdout_failed)
}

fn stdout_failed(error: std::io::Error) -> Error {
    Error::from(error).on_stdout().context("cannot write stdout")
}
