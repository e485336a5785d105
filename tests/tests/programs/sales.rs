//! Sales per shop and hour, exactly once, from a spreadsheet's CSV into SQLite.
use serde::{Deserialize, Serialize};
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use stormglass::prelude::*;

struct Args {
    folder: PathBuf,
    follow: bool,
}

#[derive(Clone, Deserialize, Serialize)]
struct Sale {
    sold_at: Time,
    shop: String,
    amount: f64,
}

impl Measure for Sale {
    type Number = i64;

    fn measure(&self) -> i64 {
        (self.amount * 100.0).round() as i64
    }
}

type Hour = Window<String, (u64, i64)>;

topology! {
    #[semantics(exactly_once, batch = "50ms")]
    topology Sales(args: Args) {
        #[event_time(sold_at, lag = "10m")]
        spout rows: Csv<Sale> =
            Csv::new(args.folder.join("sales.csv"))?.decimal_comma(true).follow(args.follow);
        #[window("1h")]
        state open: Opaque<String, (Count, Sum<Sale>)>;
        sink hourly: SqliteSink<Hour> = SqliteSink::new(args.folder.join("sales.db"), "hourly")?;
        sink bad: LineSink<BadRow> = LineSink::file(args.folder.join("bad.txt"))?;
        sink late: CsvSink<Sale> = CsvSink::file(args.folder.join("late.csv"))?;

        rows.Good -> open by fields(shop);
        rows.Bad -> bad;
        open -> hourly;
        open.Late -> late;
    }
}

/// Each shop sells for 2,50 every minute.
fn rows(hours: std::ops::Range<u32>) -> String {
    let mut text = String::new();
    for minute in hours.start * 60..hours.end * 60 {
        for shop in ["Köln", "\"Quay; East\""] {
            text += &format!("2026-03-04 {}:{:02}:00;{shop};2,50;\r\n", minute / 60, minute % 60);
        }
    }
    text
}

fn table(folder: &Path) -> Result<Vec<String>> {
    let query = "SELECT concat_ws('|', key, start, value->>0, value->>1) FROM hourly ORDER BY 1";
    let database = rusqlite::Connection::open(folder.join("sales.db"))?;
    Ok(database.prepare(query)?.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

#[test]
fn runs() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let dir = folder.path();
    let top = "\u{feff}Till export;;;\r\n;;;\r\nSold At;Shop;Amount (€);Note\r\n";
    let bad = "2026-03-04 11:59:00;Köln;#N/A;\r\n";
    fs::write(dir.join("sales.csv"), format!("{top}{}{bad}", rows(8..12)))?;
    let args = |follow| Args { folder: dir.into(), follow };
    let options = || Options::new().state(dir.join("state.db"));

    let first = Sales::start(args(true), options())?;
    stormglass_rig::eventually("three hours close", || table(dir).ok().filter(|it| it.len() == 6));
    drop(first.stop()?);
    assert_eq!(table(dir)?.len(), 6, "11:00 is still open");

    let late = "2026-03-04 08:15:00;Köln;99,00;\r\n";
    let mut file = OpenOptions::new().append(true).open(dir.join("sales.csv"))?;
    write!(file, "{late}{}Total;;1.800,00;\r\n", rows(12..14))?;
    Sales::run(args(false), options())?;
    Sales::run(args(false), options().finish(true))?;

    let hours = |shop| (8..14).map(move |h| format!("{shop}|2026-03-04T{h:02}:00:00Z|60|15000"));
    assert_eq!(table(dir)?, Vec::from_iter(hours("Köln").chain(hours("Quay; East"))));
    assert_eq!(fs::read_to_string(dir.join("bad.txt"))?.lines().count(), 2);
    let late = fs::read_to_string(dir.join("late.csv"))?;
    assert_eq!(late, "sold_at,shop,amount\n2026-03-04T08:15:00Z,Köln,99.0\n");
    Ok(())
}
