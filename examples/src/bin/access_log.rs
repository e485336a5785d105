//! Status counts and top paths for each minute of an nginx or Apache log.

use std::{cmp::Reverse, collections::BTreeMap, path::PathBuf, process::ExitCode, time::Duration};

use serde::Serialize;
use stormglass::prelude::*;

/// Prints a line of JSON for each minute of a web server's log, with its statuses and top paths
#[derive(clap::Args)]
struct Args {
    /// Logs in the common or the combined format, or - for stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How many paths to show
    #[arg(long, value_name = "N", default_value_t = 3)]
    top: usize,
    /// How far a request may be behind the newest before it
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    #[arg(default_value = "10s")]
    lag: Duration,
    /// Keep reading as the logs grow, until Ctrl-C
    #[arg(long)]
    follow: bool,
}

struct Request {
    time: Time,
    path: CompactString,
    status: u16,
    line: Line,
}

/// Reads `host - user [04/Mar/2026:10:00:00 +0000] "GET /path?query HTTP/1.1" 200 ...`.
fn request(line: &Line) -> Option<Request> {
    // A host or a user's name may have brackets too.
    let (time, rest) = line.match_indices("] \"").find_map(|(end, _)| {
        let time = line[..end].rsplit_once('[')?.1;
        let common = jiff::Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", time).map(Time::from);
        Some((common.ok().or_else(|| Spelling::new().time(time).ok())?, &line[end + 3..]))
    })?;
    // Apache puts a backslash before each quote and backslash within the request.
    let mut is_escaped = false;
    let end = rest.find(|letter| {
        let was_escaped = is_escaped;
        is_escaped = letter == '\\' && !was_escaped;
        letter == '"' && !was_escaped
    })?;
    let status = rest[end + 1..].split_ascii_whitespace().next()?.parse().ok()?;
    Some(Request {
        time,
        path: path(&rest[..end]).unwrap_or("-").into(),
        status,
        line: line.clone(),
    })
}

/// A client that hangs up, or speaks no HTTP, asks for no path.
fn path(request: &str) -> Option<&str> {
    let (method, rest) = request.split_once(' ')?;
    let target = rest.rsplit_once(" HTTP/").map_or(rest, |(target, _)| target).trim_ascii();
    let target = target.split('?').next()?;
    // A proxy is asked for a whole URL.
    let path = match target.split_once("://").filter(|_| !target.starts_with('/')) {
        Some((_, url)) => url.find('/').map_or("/", |start| &url[start..]),
        None => target,
    };
    let is_method = method.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'-');
    (is_method && (path.starts_with('/') || path == "*")).then_some(path)
}

fn bad(line: &Line, reason: &str) -> BadRow {
    BadRow::new(line.file(), line.number(), reason, line)
}

type Hits = Window<(String, u16), u64>;
type Counts = (BTreeMap<u16, u64>, BTreeMap<String, u64>);

/// Adds up a minute's hits by status, and by path.
#[derive(Default)]
struct Tally;

impl Aggregate for Tally {
    type In = Hits;
    type Value = Counts;

    fn init(&self, Window { key: (path, status), value, .. }: &Hits) -> Counts {
        ([(*status, *value)].into(), [(path.clone(), *value)].into())
    }

    fn combine(&self, (statuses, paths): &mut Counts, other: Counts) {
        other.0.into_iter().for_each(|(status, n)| *statuses.entry(status).or_default() += n);
        other.1.into_iter().for_each(|(path, n)| *paths.entry(path).or_default() += n);
    }
}

#[derive(Serialize)]
struct Minute {
    start: Time,
    statuses: BTreeMap<u16, u64>,
    top: Vec<(String, u64)>,
}

topology! {
    // At least once, since that also reads a pipe.
    #[semantics(at_least_once)]
    topology AccessLog(args: Args) {
        spout lines: Lines = Lines::new(&args.files)?.follow(args.follow);
        #[event_time(time, lag = args.lag, idle = "30s")]
        bolt parse(line: Line) -> Row<Request> {
            match request(&line) {
                Some(request) => emit!(Row::Good(request)),
                None if line.trim().is_empty() => {}
                None => emit!(Row::Bad(bad(&line, "not in the common or the combined log format"))),
            }
        }
        #[window("1m")]
        state hits: Opaque<(String, u16), Count>;
        #[window("1m")]
        state minutes: Opaque<(), Tally>;
        bolt rank(minute: Window<(), Counts>) -> Minute {
            let (statuses, paths) = minute.value;
            let mut top = Vec::from_iter(paths);
            top.sort_by_key(|(_, hits)| Reverse(*hits));
            top.truncate(args.top);
            emit!(Minute { start: minute.start, statuses, top });
        }
        sink output: JsonLinesSink<Minute>;
        bolt late(request: Request) -> BadRow {
            emit!(bad(&request.line, "late: its minute has closed (see --lag)"));
        }
        sink report: LineSink<BadRow> = LineSink::stderr();

        lines -> parse;
        parse.Good -> hits by fields(path, status) -> minutes by global -> rank by global -> output;
        parse.Bad -> report;
        hits.Late -> late -> report;
        // A window's output is never behind the watermark that closed it.
        minutes.Late -> _;
    }
}

fn main() -> ExitCode {
    AccessLog::main(|_| Ok(()))
}
