//! From Kafka to a PostgreSQL table that is always current, exactly once.

use stormglass::prelude::*;
use stormglass_kafka::{Json, Kafka, KafkaSpout};

/// Counts the events of each type of ad by the minute, in the table ad_minutes
#[derive(clap::Args)]
struct Args {
    brokers: Kafka,
    topic: String,
    database: String,
}

#[derive(serde::Deserialize)]
struct Event {
    ad_type: String,
    event_time: Time,
}

topology! {
    #[semantics(exactly_once)]
    topology AdMinutes(args: Args) {
        #[event_time(value.event_time, lag = "5s")]
        spout events: KafkaSpout<Json<Event>> = KafkaSpout::new(&args.brokers, &args.topic);
        #[window("1m", early = "1s")]
        state counts: Opaque<String, Count>;
        sink table: PostgresSink<Window<String, u64>> =
            PostgresSink::new(&args.database, "ad_minutes")?.upsert(["key", "start"])?;

        events.Good -> counts by fields(value.ad_type) -> table;
        counts.Early -> table;
        counts.Late -> _;
        events.Bad -> _;
    }
}

fn main() -> std::process::ExitCode {
    AdMinutes::main(|_| Ok(()))
}
