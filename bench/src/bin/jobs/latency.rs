//! Emits the lines of a file on a schedule, counts their words, and times each line to its ack.
//!
//! The clock starts when a line is due, so a spout that is held up cannot hide the wait.

use std::{
    fs,
    process::ExitCode,
    sync::Mutex,
    time::{Duration, Instant},
};

use stormglass::prelude::*;
use stormglass_bench::words::Counts;

use crate::Args;

/// 100,000 lines a second.
const INTERVAL: Duration = Duration::from_micros(10);

static LATENCIES: Mutex<Vec<Duration>> = Mutex::new(Vec::new());

struct Schedule {
    lines: std::vec::IntoIter<String>,
    due: Option<Instant>,
}

impl Schedule {
    fn new(text: &str) -> Self {
        Self { lines: Vec::from_iter(text.lines().map(String::from)).into_iter(), due: None }
    }
}

impl Spout for Schedule {
    type Out = String;
    type Id = Instant;

    fn next(&mut self, out: &mut SpoutOutput<Instant, String>) -> Result<Next> {
        let now = Instant::now();
        let due = self.due.get_or_insert(now);
        if *due > now {
            return Ok(Next::IdleFor(*due - now));
        }
        let Some(line) = self.lines.next() else { return Ok(Next::Exhausted) };
        out.emit(*due, line);
        *due += INTERVAL;
        Ok(Next::More)
    }

    fn ack(&mut self, due: Instant) {
        LATENCIES.lock().expect("no holder panics").push(due.elapsed());
    }
}

/// A bolt, since a state acks only with its batch's commit.
#[derive(Default)]
struct Counter(Counts);

impl Bolt for Counter {
    type In = CompactString;
    type Out = ();

    fn execute(&mut self, word: CompactString, _: &mut impl Emit<()>) -> Result<()> {
        *self.0.entry(word).or_default() += 1;
        Ok(())
    }
}

topology! {
    #[semantics(at_least_once)]
    topology Latency(args: Args) {
        spout lines: Schedule = Schedule::new(&fs::read_to_string(&args.input)?);
        bolt split(line: String) -> CompactString {
            for word in line.split_ascii_whitespace() {
                emit!(word.into());
            }
        }
        bolt count: Counter;

        lines -> split -> count by fields(self);
    }
}

/// Prints the lines that were acked, and p50, p99 and the maximum in microseconds.
pub fn main() -> ExitCode {
    Latency::main(|_| {
        let mut latencies = LATENCIES.lock().expect("no holder panics");
        latencies.sort_unstable();
        let last = latencies.len().checked_sub(1).ok_or(Error::permanent("no line was acked"))?;
        let [p50, p99, max] = [50, 99, 100].map(|nth| latencies[last * nth / 100].as_micros());
        println!("lines {} p50_us {p50} p99_us {p99} max_us {max}", latencies.len());
        Ok(())
    })
}
