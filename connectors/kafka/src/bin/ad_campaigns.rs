//! The job of the Yahoo streaming benchmark, from Kafka to Kafka, exactly once.

use std::{
    collections::HashMap,
    fmt, fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use serde::{Deserialize, Serialize};
use stormglass::prelude::*;
use stormglass_kafka::{BadRecord, Json, Kafka, KafkaSink, KafkaSpout, Message, Record};

/// Counts the views of each campaign's ads in windows of 10 s
#[derive(clap::Args)]
struct Args {
    /// A JSON object with each ad's campaign, as ad_events writes it
    campaigns: PathBuf,
    /// Kafka's addresses, separated by commas
    #[arg(long, default_value = "127.0.0.1:19092")]
    brokers: Kafka,
    /// The topic of the events
    #[arg(long, default_value = "ad-events")]
    input: String,
    /// The topic of the counts; also the name of the consumer group and of the transactions
    #[arg(long, default_value = "campaign-views")]
    output: String,
    /// Stop at the input's current end, and close all windows
    #[arg(long)]
    stop_at_end: bool,
}

#[derive(Deserialize)]
struct Event {
    ad_id: String,
    event_type: CompactString,
    event_time: Time,
}

struct View {
    campaign: String,
    time: Time,
}

/// Only a late one is printed.
impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "late: {} at {}", self.campaign, self.time)
    }
}

#[derive(Serialize)]
struct Views {
    campaign: String,
    start: Time,
    views: u64,
}

fn message(window: Window<String, u64>) -> Message<Views> {
    let views = Views { campaign: window.key.clone(), start: window.start, views: window.value };
    Message::new(views).key(window.key)
}

/// Joins an event to its ad's campaign.
struct Campaigns(HashMap<String, String>);

enum Lookup {
    Found(View),
    Unknown(String),
}

impl Campaigns {
    fn load(path: &Path) -> Result<Self> {
        let load = || Ok(Self(serde_json::from_slice(&fs::read(path)?)?));
        load().map_err(|error: Error| Error::permanent(error).context(path.display()))
    }
}

impl Bolt for Campaigns {
    type In = Record<Event>;
    type Out = Lookup;

    fn execute(&mut self, record: Record<Event>, out: &mut impl Emit<Lookup>) -> Result<()> {
        let Event { ad_id, event_time: time, .. } = record.value;
        out.emit(match self.0.get(&ad_id) {
            Some(campaign) => Lookup::Found(View { campaign: campaign.clone(), time }),
            None => Lookup::Unknown(format!("the ad {ad_id:?} is in no campaign")),
        });
        Ok(())
    }
}

topology! {
    #[semantics(exactly_once)]
    topology AdCampaigns(args: Args) {
        #[event_time(value.event_time, lag = "5s")]
        spout events: KafkaSpout<Json<Event>> =
            KafkaSpout::new(&args.brokers, &args.input).group(&args.output).stop_at_end(args.stop_at_end);
        bolt views: Filter<Record<Event>> = Filter::new(|e: &Record<Event>| e.value.event_type == "view");
        bolt join: Campaigns = Campaigns::load(&args.campaigns)?;
        #[window("10s")]
        state counts: Opaque<String, Count>;
        bolt messages: Map<Window<String, u64>, Message<Views>> = Map::new(message);
        sink output: KafkaSink<Json<Views>> = KafkaSink::exactly_once(&args.brokers, &args.output, &args.output);
        sink garbled: LineSink<BadRecord> = LineSink::stderr();
        sink unknown: LineSink<String> = LineSink::stderr();
        sink late: LineSink<View> = LineSink::stderr();

        events.Good -> views;
        views -> join;
        join.Found -> counts by fields(campaign);
        counts -> messages;
        messages -> output;
        events.Bad -> garbled;
        join.Unknown -> unknown;
        counts.Late -> late;
    }
}

fn main() -> ExitCode {
    AdCampaigns::main(|_| Ok(()))
}
