//! The flags of a `#[distributed]` topology, and what its processes must agree on.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use clap::{ArgMatches, Args, Command, FromArgMatches};
use sha2::{Digest, Sha256};
use stormglass_cluster::{Fingerprint, Membership};
use stormglass_core::internal::{
    protocol::{Choices, Job},
    status::Status,
    task::{Source, Topology},
    threads::elapsed,
};
use stormglass_kit::redact;

use super::{Flags, Program, explain::explain, process::Signals, progress::Display};
use crate::{
    Error, Result,
    metrics::Monitor,
    run::{Ended, Views},
};

const SECRET: &str = "STORMGLASS_SECRET";
const SHORTEST_SECRET: usize = 16;
const MAX_PROCESSES: usize = 256;

#[derive(Args)]
#[command(next_help_heading = "Cluster", about = None, long_about = None)]
pub(super) struct ClusterFlags {
    /// Run as a cluster of these processes. Off loopback, set STORMGLASS_SECRET too
    #[arg(long, value_name = "HOST:PORT,..", value_delimiter = ',', env = "STORMGLASS_HOSTS")]
    hosts: Vec<String>,
    /// Read the hosts from this file, one on each line
    #[arg(long, value_name = "FILE", env = "STORMGLASS_HOST_FILE", conflicts_with = "hosts")]
    host_file: Option<PathBuf>,
    /// Which of the hosts this is, from 0. Process 0 prints the result
    #[arg(long, value_name = "I", env = "STORMGLASS_PROCESS")]
    process: Option<usize>,
    /// Stop when another process is silent for this long
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, default_value = "20s")]
    heartbeat_limit: Duration,
    /// Stop when the other processes have not started within this time
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, default_value = "5m")]
    join_timeout: Duration,
}

impl ClusterFlags {
    /// The hosts and this one's number, if a cluster is asked for.
    pub fn place(&self) -> Result<Option<(Vec<String>, usize)>> {
        let listed = self.host_file.as_ref().map(|path| {
            let text = std::fs::read_to_string(path);
            text.map_err(|error| {
                Error::from(error).context(format_args!("cannot read {}", path.display()))
            })
        });
        let listed = listed.transpose()?.unwrap_or_default();
        let lines =
            listed.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('#').next());
        let hosts =
            lines.flat_map(|line| line.split(',')).chain(self.hosts.iter().map(String::as_str));
        let hosts: Vec<String> =
            hosts.map(|host| host.trim().to_lowercase()).filter(|host| !host.is_empty()).collect();
        let has_port = |host: &str| {
            host.rsplit_once(':').is_some_and(|(name, port)| {
                !name.is_empty()
                    && !name.contains(char::is_whitespace)
                    && port.parse::<u16>().is_ok_and(|port| port > 0)
            })
        };
        // Quadratic, so it waits for the check of the count.
        let repeated =
            || hosts.iter().enumerate().find(|(index, host)| hosts[..*index].contains(host));
        let limits = Duration::from_millis(100)..=Duration::from_secs(86_400);
        let fault = match (hosts.len(), self.process) {
            (0, None) if self.host_file.is_none() => return Ok(None),
            (0, _) => "no hosts are given; list them with --hosts or --host-file".into(),
            (count, _) if count > MAX_PROCESSES => {
                format!("{count} hosts are given; the most is {MAX_PROCESSES}")
            }
            _ if let Some(host) = hosts.iter().find(|host| !has_port(host)) => {
                format!("{host:?} is no HOST:PORT, such as node-1:2101")
            }
            _ if let Some((_, host)) = repeated() => format!("the host {host} is given twice"),
            _ if !limits.contains(&self.heartbeat_limit) => {
                "--heartbeat-limit must be from 100ms to 1day".into()
            }
            _ if !limits.contains(&self.join_timeout) => {
                "--join-timeout must be from 100ms to 1day".into()
            }
            (count, Some(process)) if process < count => return Ok(Some((hosts, process))),
            (count, _) => {
                format!("--process must say which of the hosts this is, from 0 to {}", count - 1)
            }
        };
        Err(Error::usage(fault))
    }
}

/// What the command line says of a cluster.
pub(super) struct Request {
    pub flags: ClusterFlags,
    /// The topology's own arguments, hashed, since they may hold a password.
    arguments: Fingerprint,
}

impl Request {
    pub fn new(own: &Command, matches: &ArgMatches) -> Result<Self, clap::Error> {
        let arguments = own.get_arguments().map(|argument| {
            let id = argument.get_id().as_str();
            let values = matches.get_raw(id).into_iter().flatten();
            let hash = values.fold(Sha256::new(), |hash, value| {
                hash.chain_update(value.as_encoded_bytes()).chain_update([0])
            });
            let hex = hash.finalize()[..4].iter().map(|byte| format!("{byte:02x}")).collect();
            (format!("the hash of the argument `{id}`"), hex)
        });
        Ok(Self { flags: ClusterFlags::from_arg_matches(matches)?, arguments: arguments.collect() })
    }
}

fn secret(hosts: &[String]) -> Result<Vec<u8>> {
    let secret = std::env::var_os(SECRET).unwrap_or_default().into_encoded_bytes();
    let is_loopback = |host: &&String| {
        host.starts_with("localhost:")
            || host.parse::<SocketAddr>().is_ok_and(|it| it.ip().is_loopback())
    };
    match hosts.iter().find(|host| !is_loopback(host)) {
        Some(host) if secret.len() < SHORTEST_SECRET => Err(Error::permanent(format_args!(
            "{host} is not on loopback, so set {SECRET} to the same {SHORTEST_SECRET} or more \
             characters for every process"
        ))),
        _ => Ok(secret),
    }
}

/// Gives the result in process 0.
pub(super) fn run(
    Topology { plan, recipes }: &Topology,
    (hosts, process): (Vec<String>, usize),
    (program, flags, request): (Program, &Flags, &Request),
    signals: &Signals,
) -> Result<Option<Ended>> {
    if let Some(path) = flags.state.as_ref().filter(|state| !state.contains("://")) {
        return Err(Error::usage(format_args!(
            "the SQLite file {path} would be another file on each host; a cluster needs a \
             redis://, postgres:// or memcache:// URL in --state, or no --state"
        )));
    }
    let (plan, options, secret) = (plan.clone(), flags.options(), secret(&hosts)?);
    // Process 0 may have a dashboard that looks keys up, whether or not this one has.
    let choices = Choices { processes: hosts.len(), ..options.choices(true) };
    let (silence, join_timeout) = (request.flags.heartbeat_limit, request.flags.join_timeout);
    let settings = [
        ("the version of Stormglass", env!("CARGO_PKG_VERSION").into()),
        ("the program's version", program.version.unwrap_or_default().into()),
        ("--hosts", hosts.join(",")),
        ("--workers", choices.workers.to_string()),
        ("--state", flags.state.as_deref().map(redact).unwrap_or_default()),
        ("--finish", flags.finish.to_string()),
        ("--cache", choices.sizes.cache.to_string()),
        ("--heartbeat-limit", humantime::format_duration(silence).to_string()),
    ];
    let status = Status::new(Job::new(plan.clone(), choices)?, elapsed);
    let monitor = Monitor::new(status.clone(), process);
    let mut fingerprint = Fingerprint::from(settings.map(|(name, value)| (name.into(), value)));
    fingerprint.push(("the topology".into(), explain(&status.job, &monitor.outline())));
    for (index, node) in plan.nodes.iter().enumerate() {
        let (source, layout) = (&recipes[index].source, &status.job.layout);
        if let (Some(Source::Partitioned(make)), Some(cutter)) = (source, layout.cutter_of(index)) {
            let name = node.spec.name;
            let input = make(layout.placed(cutter).task).and_then(|mut spout| spout.fingerprint());
            let input = input.map_err(|error| error.context(format_args!("`{name}` failed")))?;
            fingerprint.push((format!("the input of `{name}`"), input));
        }
    }
    fingerprint.extend(request.arguments.iter().cloned());

    let membership = Membership { hosts, process, secret, fingerprint, silence, join_timeout };
    let (mut ledger, mut display) = (None, None);
    #[cfg(feature = "dashboard")]
    let _dashboard = options.serve(&monitor)?;
    let open = || {
        let ledger = ledger.insert(options.open_ledger(plan.clone())?);
        monitor.look_up_in(ledger);
        Ok(ledger.clone())
    };
    let interrupted = stormglass_cluster::run(recipes, membership, &status, open, |threads| {
        signals.forward_to(threads.interrupter());
        display = Display::start(&status, flags.quiet);
    })?;
    let ended = ledger.map(|ledger| Ended { views: Views { plan, ledger }, status, interrupted });
    display.zip(ended.as_ref()).map_or(Ok(()), |(display, ended)| display.end(ended))?;
    Ok(ended)
}
