//! A job with a list, a map and many timers for each key. It runs as a child, as `meters` does.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use stormglass::{prelude::*, store};
use stormglass_rig::Process;
use stormglass_tests::sorted;
use tempfile::TempDir;

use crate::{Job, append, as_child, start_child};

const SHOPPERS: u64 = 7;
const HOLD: Duration = Duration::from_secs(20);

#[derive(Clone, Serialize, Deserialize)]
struct Pick {
    time: Time,
    shopper: u64,
    item: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct Basket {
    history: SlotList<u64>,
    held: SlotMap<(Time, u64), ()>,
}

/// Holds each item for a while, and then emits it with the time of its release.
#[derive(Default)]
struct Hold;

impl Keyed for Hold {
    type In = Pick;
    type Value = Basket;
    type Out = String;

    fn update(
        &mut self,
        pick: Pick,
        slot: &mut Slot<Basket>,
        _: &mut impl Emit<String>,
    ) -> Result<()> {
        slot.or_default().history.push_back(pick.item);
        slot.or_default().held.insert((pick.time + HOLD, pick.item), ());
        slot.add_timer(pick.time + HOLD);
        Ok(())
    }

    fn on_timer(&mut self, slot: &mut Slot<Basket>, out: &mut impl Emit<String>) -> Result<()> {
        let (now, held) = (slot.time(), &mut slot.or_default().held);
        for key in Vec::from_iter(held.range((now, 0)..=(now, u64::MAX)).map(|(key, ())| *key)) {
            held.remove(&key);
            out.emit(format!("{} {}", key.1, now.as_secs()));
        }
        Ok(())
    }
}

struct Args {
    folder: PathBuf,
    follow: bool,
}

topology! {
    #[semantics(exactly_once, batch = "20ms")]
    topology Shopping(args: Args) {
        #[event_time(time)]
        spout picks: Csv<Pick> = Csv::new([args.folder.join("picks")])?.follow(args.follow);
        state baskets: Opaque<u64, Hold>;
        sink released: LineSink<String> = LineSink::file(args.folder.join("released"))?;

        picks.Good -> baskets by fields(shopper);
        picks.Bad -> _;
        baskets -> released;
    }
}

fn run(folder: &Path, url: &str, follow: bool) -> Done<ShoppingStates> {
    Shopping::run(
        Args { folder: folder.into(), follow },
        Options::new().state(url).cache(3).finish(true),
    )
    .unwrap()
}

#[test]
#[ignore = "the body of `Baskets::follow`"]
fn child() {
    as_child(|folder, url| run(folder, url, true));
}

/// Item `n` is picked in second `n / 10`, by shopper `n % SHOPPERS`.
pub struct Baskets {
    folder: TempDir,
    items: u64,
}

impl Job for Baskets {
    const NAME: &str = "Shopping";

    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        append(&folder.path().join("picks"), "time,shopper,item\n");
        Self { folder, items: 0 }
    }

    fn follow(&self, url: &str) -> Process {
        start_child("baskets::child", self.folder.path(), url)
    }

    fn feed(&mut self) {
        let rows =
            (self.items..self.items + 10).map(|n| format!("{},{},{n}\n", n / 10, n % SHOPPERS));
        append(&self.folder.path().join("picks"), &String::from_iter(rows));
        self.items += 10;
    }

    fn finish(&self, url: &str) {
        let done = run(self.folder.path(), url, false);
        for shopper in 0..SHOPPERS {
            let Basket { history, held } = done.baskets.get(shopper).unwrap().unwrap();
            assert_eq!(
                sorted(history),
                Vec::from_iter((0..self.items).filter(|n| n % SHOPPERS == shopper))
            );
            assert!(held.is_empty(), "{held:?}");
        }
        let released = fs::read_to_string(self.folder.path().join("released")).unwrap();
        let expected = (0..self.items).map(|n| format!("{n} {}", n / 10 + HOLD.as_secs()));
        assert_eq!(sorted(released.lines()), sorted(expected));
    }
}

#[test]
fn results_are_exact_after_twenty_kills_on_sqlite() {
    let (mut job, mut random) = (Baskets::new(), fastrand::Rng::with_seed(5));
    let path = job.folder.path().join("state.db").to_str().unwrap().to_owned();
    let head = || store::open(&path).and_then(|mut store| store.peek(Baskets::NAME)).ok().flatten();
    for _ in 0..20 {
        let mut process = job.follow(&path);
        for _ in 0..random.usize(1..4) {
            let before = head();
            process.run_until("it commits", |_| {
                job.feed();
                head().is_some_and(|head| Some(head) != before)
            });
        }
        process.kill();
    }
    job.finish(&path);
}
