//! Moves readings into each connector, and out of Parquet. `bench/connectors` runs it.

use std::{path::PathBuf, process::ExitCode};

use serde::{Deserialize, Serialize};
use stormglass::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Way {
    PostgresAppend,
    PostgresUpsert,
    SqliteUpsert,
    ParquetWrite,
    ParquetRead,
}

#[derive(clap::Args)]
struct Args {
    way: Way,
    from: PathBuf,
    to: String,
}

#[derive(Serialize, Deserialize)]
struct Reading {
    time: Time,
    key: CompactString,
    value: f64,
}

fn postgres(args: &Args) -> Result<PostgresSink<Reading>> {
    let sink = PostgresSink::new(&args.to, "readings")?;
    if args.way == Way::PostgresUpsert { sink.upsert(["key"]) } else { Ok(sink) }
}

topology! {
    #[semantics(exactly_once)]
    topology IntoPostgres(args: Args) {
        #[parallelism(1)]
        spout rows: Csv<Reading> = Csv::new(&args.from)?;
        sink table: PostgresSink<Reading> = postgres(&args)?;
        rows.Good -> table;
        rows.Bad -> _;
    }
}

topology! {
    #[semantics(exactly_once)]
    topology IntoSqlite(args: Args) {
        #[parallelism(1)]
        spout rows: Csv<Reading> = Csv::new(&args.from)?;
        sink table: SqliteSink<Reading> = SqliteSink::new(&args.to, "readings")?.upsert(["key"])?;
        rows.Good -> table;
        rows.Bad -> _;
    }
}

topology! {
    #[semantics(exactly_once)]
    topology IntoParquet(args: Args) {
        #[event_time(time)]
        spout rows: Csv<Reading> = Csv::new(&args.from)?;
        sink lake: ParquetSink<Reading> = ParquetSink::new(&args.to)?;
        rows.Good -> lake;
        rows.Bad -> _;
    }
}

topology! {
    #[semantics(exactly_once)]
    topology FromParquet(args: Args) {
        spout rows: Parquet<Reading> = Parquet::new(&args.from)?;
        state total: Transactional<(), (Count, Sum<Reading, value: f64>)>;
        rows.Good -> total by global;
        rows.Bad -> _;
    }
}

fn main() -> ExitCode {
    match stormglass::args::<Args>().map(|args| args.way) {
        Some(Way::PostgresAppend | Way::PostgresUpsert) => IntoPostgres::main(|_| Ok(())),
        Some(Way::SqliteUpsert) => IntoSqlite::main(|_| Ok(())),
        Some(Way::ParquetWrite) => IntoParquet::main(|_| Ok(())),
        _ => FromParquet::main(|done| {
            let (count, sum) = done.total.get(())?.unwrap_or_default();
            println!("{count},{sum:.0}");
            Ok(())
        }),
    }
}
