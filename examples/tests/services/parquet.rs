//! Parquet as pyarrow and DuckDB write it, and what a crash leaves of the sink's work.

use std::{collections::BTreeMap, fs, path::Path, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;
use stormglass::{Opening, Resuming, prelude::*};
use stormglass_rig::{assert_says, python};
use tempfile::TempDir;

use crate::{as_child, start_child};

fn read<T: DeserializeOwned + 'static>(path: &Path) -> Result<Vec<Row<T>>> {
    let (mut spout, mut rows) = (Parquet::new(path)?, Vec::new());
    spout.open(&Opening::new(Semantics::ExactlyOnce))?;
    for file in spout.partitions()? {
        let mut at = Default::default();
        while let Cut::Until(end) = spout.cut(&file, &at)? {
            spout.read(&file, at..end, &mut rows)?;
            at = end;
        }
    }
    Ok(rows)
}

#[derive(Debug, Serialize, Deserialize)]
struct Trip {
    id: u8,
    at: Time,
    day: Time,
    fare: Decimal,
    tip: Option<f64>,
    key: String,
    stops: Vec<Stop>,
    extras: BTreeMap<String, i32>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Stop {
    name: String,
}

#[test]
fn every_writers_file_gives_the_same_rows() {
    let folder = TempDir::new().unwrap();
    python(
        folder.path(),
        r#"
import datetime, decimal, duckdb, uuid, pyarrow as pa, pyarrow.parquet as pq
table = pa.table({
    'ID': [7, 300], 'unused': [b'\xff', None], 'at': pa.array([86400123456000, 0], pa.timestamp('ns')),
    'day': [datetime.date(2026, 3, 4)] * 2, 'fare': pa.array([decimal.Decimal('-12.05')] * 2, pa.decimal128(9, 2)),
    'tip': pa.array([None, 1], pa.float32()), 'key': pa.array([uuid.UUID(int=1).bytes] * 2, pa.uuid()),
    'stops': [[{'name': '雨'}], []], 'extras': pa.array([[('toll', 3)], []], pa.map_(pa.string(), pa.int32()))})
for codec in ['none', 'snappy', 'gzip', 'brotli', 'lz4', 'zstd']: pq.write_table(table, codec, compression=codec)
pq.write_table(table, 'spark', use_deprecated_int96_timestamps=True)
pq.write_table(table, 'version 2', data_page_version='2.0', use_dictionary=False, row_group_size=1, write_page_checksum=True)
duckdb.sql("copy (select * replace (\"at\"::timestamp as \"at\"), interval 1 day as span from read_parquet('none')) to 'duckdb' (format parquet)")"#,
    );
    let expected = json!({
        "id": 7, "at": "1970-01-02T00:00:00.123456Z", "day": "2026-03-04T00:00:00Z", "fare": "-12.05", "tip": null,
        "key": "00000000-0000-0000-0000-000000000001", "stops": [{ "name": "雨" }], "extras": { "toll": 3 },
    });
    let rows = read::<Trip>(folder.path()).unwrap();
    assert_eq!(rows.len(), 18);
    for pair in rows.chunks(2) {
        let [Row::Good(trip), Row::Bad(bad)] = pair else { panic!("{pair:?}") };
        assert_eq!(json!(trip), expected, "{}", bad.file());
        assert_says(&bad.to_string(), &["line 2", "`id`", "300"]);
    }

    let refusal = |name: &str| read::<Trip>(&folder.path().join(name)).unwrap_err().to_string();
    let whole = fs::read(folder.path().join("version 2")).unwrap();
    fs::write(folder.path().join("cut"), &whole[..whole.len() / 2]).unwrap();
    assert_says(&refusal("cut"), &["cut", "no whole Parquet file"]);
    assert_says(&refusal("absent"), &["absent", "No such file"]);
    fs::write(folder.path().join("damaged"), [&whole[..10], &[0xff; 40], &whole[50..]].concat())
        .unwrap();
    assert_says(&refusal("damaged"), &["cannot read", "damaged"]);
    #[derive(Debug, Deserialize)]
    struct Other {
        #[serde(rename = "id")]
        _id: u64,
        _driver: String,
    }
    assert_says(
        &read::<Other>(&folder.path().join("none")).unwrap_err().to_string(),
        &["missing field `_driver`", "ID, unused, at"],
    );
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Numbered {
    id: u64,
}

topology! {
    #[semantics(exactly_once)]
    topology Copied(limit: u64) {
        spout rows: Parquet<Numbered> = Parquet::new("in")?;
        bolt pass(row: Numbered) -> u64 {
            if row.id >= *limit {
                println!("at the limit");
                loop {
                    std::thread::park();
                }
            }
            emit!(row.id);
        }
        sink ids: LineSink<u64> = LineSink::file("ids")?;

        rows.Good -> pass -> ids;
        rows.Bad -> _;
    }
}

#[test]
#[ignore = "the body of a process"]
fn child() {
    as_child(|folder, life| {
        std::env::set_current_dir(folder).unwrap();
        let life: u64 = life.parse().unwrap();
        let options = Options::new()
            .state("state.db")
            .workers(1 + life as usize % 3)
            .batch(Duration::from_millis(1 + life % 2 * 9));
        Copied::run((life + 1) * 15_000, options).unwrap();
    });
}

#[test]
fn the_spout_gives_each_row_once_after_twenty_kills() {
    let folder = TempDir::new().unwrap();
    let (folder, start) = (folder.path(), |life: u32| {
        start_child("parquet::child", folder.path(), &life.to_string())
    });
    let write = |ids: &str, name: &str| {
        python(
            folder,
            &format!(
                "import os, pyarrow as pa, pyarrow.parquet as pq
os.makedirs('in/a=1', exist_ok=True)
open('in/_SUCCESS', 'w')
pq.write_table(pa.table({{'id': {ids}}}), 'in/{name}', row_group_size=10000)"
            ),
        )
    };
    write("range(0, 305000, 2)", "even");
    write("range(1, 305000, 2)", "a=1/odd");
    for life in 0..20 {
        let mut job = start(life);
        job.run_until("it is at its limit", |job| job.stdout().contains("at the limit"));
        job.kill();
    }
    let ids = || {
        Vec::from_iter(
            fs::read_to_string(folder.join("ids"))
                .unwrap()
                .lines()
                .map(|id| id.parse::<u64>().unwrap()),
        )
    };
    assert!(ids().len() > 100_000, "little was committed between the kills");
    write("range(305000, 305010)", "new");
    start(99).succeeds();
    let mut ids = ids();
    ids.sort_unstable();
    assert!(ids.into_iter().eq(0..305_010));
    write("range(10)", "new");
    assert_says(&start(99).exits_with(101), &["in/new", "has changed"]);
}

#[test]
fn the_sink_finishes_what_a_crash_has_left_at_each_step() {
    let (lines, made, shown) = (
        ".spool/part-19700101T000000Z-000001.rows",
        ".spool/part-19700101T000000Z-000001.made",
        "date=1970-01-01/part-19700101T000000Z-000001.parquet",
    );
    for step in 0..4 {
        let folder = TempDir::new().unwrap();
        let (path, new) =
            (|name| folder.path().join(name), || ParquetSink::<Numbered>::new(&folder).unwrap());
        let write = |mut sink: ParquetSink<Numbered>, id| {
            sink.write(Numbered { id }).unwrap();
            sink.advance(None);
            let batch = sink.prepare(id).unwrap().unwrap();
            sink.publish(batch.clone()).unwrap();
            (sink.mark(&batch), batch)
        };
        let (mark, batch) = write(new(), 1);
        if step < 3 {
            fs::rename(path(shown), path(made)).unwrap();
        }
        if step < 2 {
            fs::write(path(lines), "{\"id\":1}\n").unwrap();
        }
        if step < 1 {
            fs::write(path(made), "PAR1").unwrap();
        }
        new().publish(batch).unwrap();
        assert_eq!(new().disagreement(&Resuming::new("Job.lake", mark)).unwrap(), None);
        assert!(new().disagreement(&Resuming::new("Job.lake", None)).unwrap().is_some());
        write(new(), 2);
        fs::remove_dir_all(path(".spool")).unwrap();
        write(new(), 3);
        assert_eq!(read(folder.path()).unwrap(), [3, 1, 2].map(|id| Row::Good(Numbered { id })));
    }
}

#[test]
fn the_sink_refuses_a_decimal_that_it_would_round() {
    #[derive(Serialize, Deserialize)]
    struct Share {
        share: Decimal,
    }
    let folder = TempDir::new().unwrap();
    let refusal = ParquetSink::new(&folder)
        .unwrap()
        .write(Share { share: Decimal::ONE / Decimal::from(3) })
        .unwrap_err();
    assert_says(&refusal.to_string(), &["`share`", "cannot hold 0.333", "round_dp"]);
}

#[test]
fn rows_of_a_new_type_do_not_join_those_that_wait() {
    let folder = TempDir::new().unwrap();
    let mut earlier = ParquetSink::new(&folder).unwrap();
    earlier.write(Numbered { id: 1 }).unwrap();
    let batch = earlier.prepare(1).unwrap().unwrap();
    earlier.publish(batch).unwrap();
    let refusal = ParquetSink::<Stop>::new(&folder).unwrap().prepare(2).unwrap_err();
    assert!(refusal.is_permanent());
    assert_says(&refusal.to_string(), &["another type", "--finish", "`name`"]);
}

#[test]
fn a_file_that_waits_for_its_turn_is_not_idle() {
    #[derive(Deserialize)]
    struct Timed {
        time: Time,
    }
    topology! {
        #[semantics(exactly_once)]
        topology Parts(folder: std::path::PathBuf) {
            #[event_time(time, idle = "1ms")]
            spout rows: Parquet<Timed> = Parquet::new(&*folder)?;
            #[window("1m")]
            state minutes: Opaque<(), Count>;

            rows.Good -> minutes by global -> _;
            minutes.Late -> _;
            rows.Bad -> _;
        }
    }
    let folder = TempDir::new().unwrap();
    python(folder.path(), "import pyarrow as pa, pyarrow.parquet as pq
for part in range(40): pq.write_table(pa.table({'time': pa.array(range(9000), pa.timestamp('s'))}), str(part))");
    let done =
        Parts::run(folder.path().into(), Options::new().workers(2).batch(Duration::from_millis(5)))
            .unwrap();
    assert_eq!((done.counters("rows").unwrap().emitted, done.metrics().losses), (360_000, vec![]));
}
