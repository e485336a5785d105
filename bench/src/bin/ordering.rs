//! What the order of event time costs: the same keyed logic with it, and `#[unordered]`.

use std::{ops::Range, path::PathBuf};

use clap::Parser;
use serde::{Deserialize, Serialize};
use stormglass::prelude::*;

/// Keeps each key's latest reading, and adds up the changes. Two partitions have 10,000 readings a
/// second each, up to a second out of order, of 10,000 keys.
#[derive(Parser)]
struct Args {
    count: u64,
    #[arg(long)]
    unordered: bool,
    /// The second partition begins where the first ends
    #[arg(long)]
    consecutive: bool,
    #[arg(long)]
    state: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Reading {
    time: Time,
    key: u64,
    value: u64,
}

struct Readings {
    each: u64,
    offset: u64,
}

impl PartitionedSpout for Readings {
    type Out = Reading;
    type Kind = TransactionalSpout;
    type Position = u64;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["0".into(), "1".into()])
    }

    fn cut(&mut self, _: &str, from: &u64) -> Result<Cut<u64>> {
        Ok(if *from < self.each { Cut::Until(self.each.min(from + 4096)) } else { Cut::Exhausted })
    }

    fn read(&mut self, name: &str, range: Range<u64>, out: &mut Vec<Reading>) -> Result<()> {
        let partition: u64 = name.parse()?;
        out.extend(range.map(|nth| {
            let value = (2 * nth + partition).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 24;
            let micros = (nth + partition * self.offset) * 100 + value % 1_000_000;
            Reading {
                time: Time::from_micros(micros.cast_signed()),
                key: (value >> 20) % 10_000,
                value,
            }
        }));
        Ok(())
    }
}

#[derive(Default)]
struct Changes;

impl Keyed for Changes {
    type In = Reading;
    type Value = (u64, u64);
    type Out = ();

    fn update(
        &mut self,
        reading: Reading,
        slot: &mut Slot<(u64, u64)>,
        _: &mut impl Emit<()>,
    ) -> Result<()> {
        let (latest, changes) = slot.or_default();
        (*latest, *changes) = (reading.value, changes.wrapping_add(latest.abs_diff(reading.value)));
        Ok(())
    }
}

macro_rules! run {
    ($args:ident $(, #[$unordered:ident])?) => {{
        topology! {
            #[semantics(exactly_once)]
            topology Ordering(args: Args) {
                #[event_time(time, lag = "1s")]
                spout readings: Readings = Readings { each: args.count / 2, offset: u64::from(args.consecutive) * args.count / 2 };
                $(#[$unordered])?
                state changes: Opaque<u64, Changes>;
                readings -> changes by fields(key);
            }
        }
        let mut options = Options::new().workers(2).finish(true);
        if let Some(state) = &$args.state {
            options = options.state(state.to_string_lossy().as_ref());
        }
        Ordering::run($args, options)?.changes.iter().collect::<Result<Vec<_>>>()?
    }};
}

fn main() -> Result<()> {
    let args = Args::parse();
    let keys = if args.unordered { run!(args, #[unordered]) } else { run!(args) };
    println!("{}", keys.iter().map(|(_, (_, changes))| *changes).fold(0, u64::wrapping_add));
    Ok(())
}
