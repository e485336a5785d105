//! Feeds `ad_campaigns`.

mod common;

use std::{
    fs,
    path::PathBuf,
    thread,
    time::{Duration, UNIX_EPOCH},
};

use stormglass::prelude::{clap::Parser, *};

use common::Generator;

/// Events that wait for Kafka's answer at once.
const CHUNK: u64 = 1000;

/// Writes a table of 1,000 ads in 100 campaigns, creates the topics, and sends events of those ads
#[derive(Parser)]
struct Args {
    /// Where to write the table
    campaigns: PathBuf,
    /// Kafka's addresses, separated by commas
    #[arg(long, default_value = "127.0.0.1:19092")]
    brokers: String,
    /// The topic of the events
    #[arg(long, default_value = "ad-events")]
    input: String,
    /// The topic to create for the counts
    #[arg(long, default_value = "campaign-views")]
    output: String,
    /// Events a second
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
    /// Send this many seconds of the past at full speed and stop, instead of keeping to the clock
    #[arg(long, value_name = "SECONDS")]
    past: Option<u32>,
}

fn now() -> Result<Time> {
    Ok(Time::UNIX_EPOCH + UNIX_EPOCH.elapsed()?)
}

fn main() -> Result<()> {
    let (args, mut generator) = (Args::parse(), Generator::new());
    fs::write(&args.campaigns, serde_json::to_vec(&generator.campaigns)?)
        .map_err(|error| Error::from(error).context(args.campaigns.display()))?;
    common::create_topic(&args.brokers, &args.input)?;
    common::create_topic(&args.brokers, &args.output)?;

    let (producer, rate) = (common::producer(&args.brokers)?, u64::from(args.rate));
    let start = now()? - Duration::from_secs(args.past.unwrap_or(0).into());
    let time_of = |nth: u64| start + Duration::from_secs(nth) / args.rate;
    let total = args.past.map_or(u64::MAX, |seconds| u64::from(seconds) * rate);
    let chunk = if args.past.is_some() { CHUNK } else { CHUNK.min(rate.div_ceil(10)) };
    for first in (0..total).step_by(chunk as usize) {
        let end = total.min(first + chunk);
        thread::sleep(time_of(end).since(now()?));
        generator.send(&producer, &args.input, (first..end).map(time_of))?;
    }
    Ok(())
}
