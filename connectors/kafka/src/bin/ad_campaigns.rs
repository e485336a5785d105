//! The job of the Yahoo streaming benchmark, from Kafka to Kafka, exactly once.

use std::{
    collections::HashMap,
    fs,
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
    brokers: String,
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

#[derive(Serialize)]
struct Views {
    campaign: String,
    start: Time,
    views: u64,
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
        spout events: KafkaSpout<Json<Event>> = KafkaSpout::new(&Kafka::new(&args.brokers), &args.input)
            .group(&args.output)
            .stop_at_end(args.stop_at_end);
        bolt views: Filter<Record<Event>> = Filter::new(|e: &Record<Event>| e.value.event_type == "view");
        bolt join: Campaigns = Campaigns::load(&args.campaigns)?;
        #[window("10s")]
        state counts: Opaque<String, Count>;
        bolt messages: Map<Window<String, u64>, Message<Views>> = Map::new(|w: Window<String, u64>| {
            Message::new(Views { campaign: w.key.clone(), start: w.start, views: w.value }).key(w.key)
        });
        sink output: KafkaSink<Json<Views>> =
            KafkaSink::exactly_once(&Kafka::new(&args.brokers), &args.output, &args.output);
        bolt late: Map<View, String> = Map::new(|View { campaign, time }| format!("late: {campaign} at {time}"));
        sink rejects: LineSink<String> = LineSink::stderr();
        sink garbled: LineSink<BadRecord> = LineSink::stderr();

        events.Good -> views;
        views -> join;
        join.Found -> counts by fields(campaign);
        counts -> messages;
        messages -> output;
        events.Bad -> garbled;
        join.Unknown -> rejects;
        counts.Late -> late;
        late -> rejects;
    }
}

fn main() -> ExitCode {
    AdCampaigns::main(|_| Ok(()))
}
