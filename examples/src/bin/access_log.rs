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
    let (time, rest) = line.split_once('[')?.1.split_once("] \"")?;
    let time = jiff::Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", time).ok()?.into();
    // Apache writes a quote within the request as \".
    let (end, _) = rest.match_indices("\" ").find(|(at, _)| !rest[..*at].ends_with('\\'))?;
    let status = rest[end + 2..].split(' ').next()?.parse().ok()?;
    // A client that hangs up, or speaks no HTTP, asks for no path.
    let path = rest[..end].split([' ', '?']).nth(1).unwrap_or("-").into();
    Some(Request { time, path, status, line: line.clone() })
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
