//! A job with both exactly-once kinds of state, windows, timers, a shared value and sinks. This test
//! program runs it as a child of its own, so that it can be killed.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use stormglass::prelude::*;
use stormglass_rig::Process;
use tempfile::TempDir;

use crate::{Job, append, as_child, start_child};

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Reading {
    time: Time,
    meter: u32,
}

/// Counts a meter's readings, and 3 s after the first hands them over and forgets the meter.
#[derive(Default)]
struct Bill;

impl Keyed for Bill {
    type In = Reading;
    type Value = (u32, u64);
    type Out = String;

    fn update(
        &mut self,
        reading: Reading,
        slot: &mut Slot<'_, (u32, u64)>,
        _: &mut impl Emit<String>,
    ) -> Result<()> {
        slot.set((reading.meter, slot.get().map_or(0, |bill| bill.1) + 1));
        if slot.timer().is_none() {
            slot.set_timer_in(Duration::from_secs(3));
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        slot: &mut Slot<'_, (u32, u64)>,
        out: &mut impl Emit<String>,
    ) -> Result<()> {
        let (meter, count) =
            slot.remove().ok_or_else(|| Error::permanent("a timer fired twice"))?;
        out.emit(format!("{meter} {count}"));
        Ok(())
    }
}

/// Charges each reading as much as meter 0 has had readings.
#[derive(Default)]
struct Tariff;

impl Broadcast for Tariff {
    type In = Reading;
    type Value = u64;
    type Out = ();
    type Change = Reading;
    type Shared = u64;

    fn change(price: &mut u64, _: Reading) {
        *price += 1;
    }

    fn update(
        &mut self,
        _: Reading,
        price: &u64,
        owed: &mut Slot<u64>,
        _: &mut impl Emit<()>,
    ) -> Result<()> {
        *owed.or_default() += price;
        Ok(())
    }
}

struct Args {
    folder: PathBuf,
    follow: bool,
}

topology! {
    #[semantics(exactly_once, batch = "20ms")]
    topology Billing(args: Args) {
        #[event_time(time)]
        spout readings: Csv<Reading> = Csv::new([args.folder.join("readings")])?.follow(args.follow);
        state totals: Transactional<u32, Count>;
        state bills: Opaque<u32, Bill>;
        #[expire("30d")]
        state owed: Opaque<u32, Tariff>;
        state counts: Opaque<u32, Count>;
        #[window("10s", early = "50ms")]
        state windows: Opaque<u32, Count>;
        bolt lines: Map<Window<u32, u64>, String> =
            Map::new(|w: Window<u32, u64>| format!("{} {} {}", w.start.as_secs(), w.key, w.value));
        sink count_file: CsvSink<(u32, u64)> = CsvSink::file(args.folder.join("counts"))?;
        sink early_file: JsonLinesSink<Window<u32, u64>> = JsonLinesSink::file(args.folder.join("early"))?;
        sink bill_file: LineSink<String> = LineSink::file(args.folder.join("bills"))?;
        sink window_file: LineSink<String> = LineSink::file(args.folder.join("windows"))?;

        readings.Good -> totals by fields(meter);
        readings.Good -> bills by fields(meter);
        readings.Good -> windows by fields(meter);
        readings.Good -> counts by fields(meter);
        readings.Good -> owed by fields(meter);
        bolt prices(reading: Reading) -> Reading {
            if reading.meter == 0 {
                emit!(reading);
            }
        }
        readings.Good -> prices -> owed by all;
        readings.Bad -> _;
        counts.Changed -> count_file;
        windows.Early -> early_file;
        bills -> bill_file;
        windows -> lines;
        windows.Late -> _;
        lines -> window_file;
    }
}

fn run(folder: &Path, url: &str, follow: bool) -> Result<[BTreeMap<u32, u64>; 2]> {
    let done = Billing::run(
        Args { folder: folder.into(), follow },
        Options::new().state(url).finish(true),
    )?;
    assert_eq!(done.bills.iter().count(), 0);
    Ok([done.totals.iter().collect::<Result<_>>()?, done.owed.iter().collect::<Result<_>>()?])
}

#[test]
#[ignore = "the body of `Meters::follow`"]
fn child() {
    as_child(|folder, url| run(folder, url, true).unwrap());
}

pub struct Meters {
    folder: TempDir,
    random: fastrand::Rng,
    /// The meter of each reading. There are ten a second.
    readings: Vec<u32>,
}

impl Meters {
    fn rows(&self, file: &str) -> Vec<Vec<u64>> {
        let text = fs::read_to_string(self.folder.path().join(file)).unwrap();
        text.lines()
            .map(|line| line.split([' ', ',']).map(|n| n.parse().unwrap()).collect())
            .collect()
    }
}

impl Job for Meters {
    const NAME: &str = "Billing";

    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        append(&folder.path().join("readings"), "time,meter\n");
        Self { folder, random: fastrand::Rng::with_seed(2), readings: Vec::new() }
    }

    fn follow(&self, url: &str) -> Process {
        start_child("meters::child", self.folder.path(), url)
    }

    fn feed(&mut self) {
        let mut text = String::new();
        for _ in 0..30 {
            let meter = self.random.u32(..15);
            text += &format!("{},{meter}\n", self.readings.len() / 10);
            self.readings.push(meter);
        }
        append(&self.folder.path().join("readings"), &text);
    }

    fn finish(&self, url: &str) {
        let (mut totals, mut owed, mut windows) =
            (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        let mut price = 0;
        for (&meter, nth) in self.readings.iter().zip(0..) {
            *totals.entry(meter).or_insert(0) += 1;
            if nth % 10 == 0 {
                price += self.readings[nth as usize..][..10].iter().filter(|it| **it == 0).count()
                    as u64;
            }
            *owed.entry(meter).or_insert(0) += price;
            *windows.entry((nth / 100 * 10, meter)).or_insert(0) += 1;
        }
        assert_eq!(run(self.folder.path(), url, false).unwrap(), [totals.clone(), owed]);

        let mut told = BTreeMap::new();
        for row in self.rows("counts") {
            assert!(told.insert(row[0] as u32, row[1]) < Some(row[1]), "{row:?} is no news");
        }
        assert_eq!(told, totals);
        let (early, mut so_far) =
            (fs::read_to_string(self.folder.path().join("early")).unwrap(), BTreeMap::new());
        for line in early.lines() {
            let Window::<u32, u64> { key, start, value, .. } = serde_json::from_str(line).unwrap();
            let window = (start.as_secs() as u64, key);
            assert!(
                so_far.insert(window, value) < Some(value) && value <= windows[&window],
                "{line}"
            );
        }
        assert!(!so_far.is_empty());

        let mut closed = self.rows("windows");
        closed.sort();
        let windows = windows.into_iter().map(|((start, meter), n)| vec![start, meter.into(), n]);
        assert_eq!(closed, windows.collect::<Vec<_>>());

        let (bills, mut billed) = (self.rows("bills"), BTreeMap::new());
        bills.iter().for_each(|bill| *billed.entry(bill[0] as u32).or_insert(0) += bill[1]);
        assert_eq!(billed, totals);
        assert!(bills.len() > totals.len(), "timers fired only at the end of the input");
    }
}
