//! One job that writes to PostgreSQL, SQLite and Parquet, killed 20 times. Other programs read each output.

use std::{collections::BTreeMap, fs, path::Path, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stormglass::prelude::*;
use stormglass_rig::{Fault, Kind, Proxy, Server, python};
use tempfile::TempDir;

use crate::{append, as_child, start_child};

#[derive(Clone, Serialize, Deserialize)]
struct Sale {
    id: u64,
    time: Time,
    shop: String,
    amount: Decimal,
    share: f64,
    paid: bool,
    note: Option<String>,
    tags: Vec<String>,
    seal: Vec<u8>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Total {
    shop: String,
    sales: u64,
}

type Hour = Window<String, u64>;

topology! {
    #[semantics(exactly_once)]
    topology Tables(args: (String, bool)) {
        #[event_time(time, lag = "10m")]
        spout sales: JsonLines<Sale> = JsonLines::new("sales")?.follow(args.1);
        state totals: Opaque<String, Count>;
        #[window("1h", early = "10ms")]
        state hours: Opaque<String, Count>;
        bolt name(total: (String, u64)) -> Total {
            emit!(Total { shop: total.0, sales: total.1 });
        }
        sink all: PostgresSink<Sale> = PostgresSink::new(&args.0, "sales")?;
        sink current: PostgresSink<Total> = PostgresSink::new(&args.0, "public.totals")?.upsert(["shop"])?;
        sink hourly: PostgresSink<Hour> = PostgresSink::new(&args.0, "hours")?.upsert(["key", "start"])?;
        sink lite: SqliteSink<Hour> = SqliteSink::new("out.db", "hours")?.upsert(["key", "start"])?;
        sink lake: ParquetSink<Sale> = ParquetSink::new("lake")?.every(Duration::from_secs(3600))?;

        sales.Good -> all;
        sales.Good -> lake;
        sales.Good -> totals by fields(shop);
        sales.Good -> hours by fields(shop);
        totals.Changed -> name -> current;
        hours -> hourly;
        hours.Early -> hourly;
        hours -> lite;
        hours.Early -> lite;
        hours.Late -> _;
        sales.Bad -> _;
    }
}

#[test]
#[ignore = "the body of a process"]
fn child() {
    as_child(|folder, url| {
        std::env::set_current_dir(folder).unwrap();
        let life: u64 = fs::read_to_string("life").unwrap().parse().unwrap();
        let options = Options::new().state("state.db").finish(true).workers(1 + life as usize % 3);
        Tables::run(
            (url.into(), life < 20),
            options.batch(Duration::from_millis(5 + life % 4 * 20)),
        )
        .unwrap();
    });
}

const NOTES: [Option<&str>; 6] = [
    None,
    Some(""),
    Some("\\N"),
    Some("a\tb\r\nc\\."),
    Some("'); DROP TABLE sales; --"),
    Some("\"雨\""),
];

/// Each sale as a list of its fields, with its time in microseconds and its amount in cents.
struct Model {
    sales: Vec<Value>,
    random: fastrand::Rng,
}

impl Model {
    fn feed(&mut self, folder: &Path) {
        let mut text = String::new();
        for _ in 0..20 {
            let (id, random) = (self.sales.len() as i64, &mut self.random);
            let (micros, cents) = (
                1_772_600_000_000_000 + id * 200_000_000 - random.i64(0..500_000_000),
                random.i64(-999..99_999),
            );
            let (shop, note) = (format!("shop {}", random.u8(..7)), NOTES[random.usize(..6)]);
            let (share, paid, seal) =
                (f64::from(random.i16(..)) + 0.125, random.bool(), random.u8(..));
            let amount = format!(
                "{}{}.{:02}",
                if cents < 0 { "-" } else { "" },
                cents.abs() / 100,
                cents.abs() % 100
            );
            let tags = Vec::from_iter(note);
            text += &format!(
                "{}\n",
                json!({ "id": id, "time": micros, "shop": shop, "amount": amount, "share": share, "paid": paid, "note": note, "tags": tags, "seal": [0, seal] })
            );
            self.sales.push(json!([
                id,
                micros,
                shop,
                cents,
                share,
                paid,
                note,
                tags,
                format!("00{seal:02x}")
            ]));
        }
        append(&folder.join("sales"), &text);
    }

    /// Lines of a key and its count.
    fn counts(&self, key: impl Fn(&str, i64) -> String) -> String {
        let mut counts = BTreeMap::new();
        for sale in &self.sales {
            *counts
                .entry(key(sale[2].as_str().unwrap(), sale[1].as_i64().unwrap() / 3_600_000_000))
                .or_insert(0) += 1;
        }
        Vec::from_iter(counts.iter().map(|(key, count)| format!("{key}|{count}"))).join("\n")
    }
}

fn rows(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_output_has_each_row_once_after_twenty_kills() {
    let (server, folder) = (Server::start(Kind::Postgres), TempDir::new().unwrap());
    let (proxy, folder) = (Proxy::to(server.port), folder.path());
    let mut model = Model { sales: Vec::new(), random: fastrand::Rng::with_seed(20) };
    let start = |life: usize| {
        fs::write(folder.join("life"), life.to_string()).unwrap();
        start_child("tables::child", folder, &Kind::Postgres.url(proxy.port))
    };
    for life in 0..20 {
        model.feed(folder);
        // The relay holds or drops one statement of a transaction, so each kill finds a batch half published.
        let word =
            ["COPY ", "COMMIT\0", "INSERT INTO", "COMMIT\0", "TRUNCATE"][life % 5].as_bytes();
        let is_mark = move |request: &[u8]| request.windows(word.len()).any(|it| it == word);
        proxy.plan_at(
            [Fault::Hold, Fault::Swallow][life % 2],
            if word == b"TRUNCATE" { 2 } else { 5 + life % 3 },
            is_mark,
            0,
        );
        let (mut job, mut polls) = (start(life), 0);
        job.run_until("the fault strikes", |_| {
            polls += 1;
            if polls % 25 == 0 {
                model.feed(folder);
            }
            proxy.has_struck()
        });
        proxy.wait_for_hold();
        job.kill();
        proxy.release();
    }
    let before: usize = server.sql("select count(*) from sales").parse().unwrap();
    assert!(before > model.sales.len() / 2, "only {before} rows came before the last run");
    start(20).succeeds();

    let sales = "select json_build_array(id, (extract(epoch from time) * 1e6)::bigint, shop, (amount * 100)::bigint, share, paid, note, tags, encode(seal, 'hex')) from sales order by id";
    assert_eq!(rows(&server.sql(sales)), model.sales);
    assert_eq!(
        server.sql("select * from totals order by shop"),
        model.counts(|shop, _| shop.into())
    );
    let hours = model.counts(|shop, hour| format!("{shop}|{hour}"));
    assert_eq!(
        server.sql(
            "select key, extract(epoch from start)::bigint / 3600, value from hours order by 1, 2"
        ),
        hours
    );
    let lite = "import sqlite3
for row in sqlite3.connect('out.db').execute(\"select key, strftime('%s', start) / 3600, value from hours order by 1, 2\"): print(*row, sep='|')";
    assert_eq!(python(folder, lite), hours);

    let lake = r#"
import duckdb, json, pyarrow.dataset
print(*(f'{field.name} {field.type}' for field in pyarrow.dataset.dataset('lake', partitioning='hive').schema if field.name != 'tags'), sep=', ')
files = "read_parquet('lake/*/*.parquet', hive_partitioning = true)"
print(*duckdb.sql(f'from {files}').types, *duckdb.sql(f'select count(*) from {files} where epoch(date) != epoch_us(time) // 86400000000 * 86400').fetchall()[0])
for *row, tags, seal in duckdb.sql(f'select id, epoch_us(time), shop, (amount * 100)::bigint, share, paid, note, tags, seal from {files} order by id').fetchall():
    print(json.dumps([*row, json.loads(tags), seal.hex()]))"#;
    let lake = python(folder, lake);
    let [arrow, duck, sales] = *Vec::from_iter(lake.splitn(3, '\n')) else { panic!("{lake}") };
    assert_eq!(
        arrow,
        "id uint64, time timestamp[us, tz=UTC], shop string, amount decimal128(38, 18), share double, paid bool, note string, seal binary, date string"
    );
    assert_eq!(
        duck,
        "UBIGINT TIMESTAMP WITH TIME ZONE VARCHAR DECIMAL(38,18) DOUBLE BOOLEAN VARCHAR JSON BLOB DATE 0"
    );
    assert_eq!(rows(sales), model.sales);
}
