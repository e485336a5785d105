//! The program that wrote `exactly_once.json` and `at_least_once.json`.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{
        Arc, Mutex,
        atomic::{AtomicI64, Ordering::SeqCst},
    },
    time::Duration,
};

use stormglass::prelude::*;

pub const END: i64 = 120;

/// How far the input goes, and the lines of each batch that is published.
#[derive(Clone, Default)]
pub struct World {
    pub limit: Arc<AtomicI64>,
    pub published: Arc<Mutex<BTreeMap<u64, Vec<String>>>>,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Beat {
    time: Time,
    key: i64,
}

/// One beat a second, whose key is the second modulo 3.
impl PartitionedSpout for World {
    type Out = Beat;
    type Kind = TransactionalSpout;
    type Position = i64;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["all".into()])
    }

    fn cut(&mut self, _: &str, from: &i64) -> Result<Cut<i64>> {
        Ok(match self.limit.load(SeqCst).min(END) {
            _ if *from == END => Cut::Exhausted,
            limit if limit > *from => Cut::Until(limit.min(from + 10)),
            _ => Cut::Idle,
        })
    }

    fn read(&mut self, _: &str, range: Range<i64>, out: &mut Vec<Beat>) -> Result<()> {
        out.extend(range.map(|second| Beat { time: Time::from_secs(second), key: second % 3 }));
        Ok(())
    }
}

/// Emits the number of a key's beats, 1,000 s after its last.
#[derive(Default)]
pub struct Silence;

impl Keyed for Silence {
    type In = Beat;
    type Value = (i64, u64);
    type Out = String;

    fn update(
        &mut self,
        beat: Beat,
        slot: &mut Slot<(i64, u64)>,
        _: &mut impl Emit<String>,
    ) -> Result<()> {
        slot.set((beat.key, slot.get().map_or(0, |it| it.1) + 1));
        slot.set_timer_in(Duration::from_secs(1000));
        Ok(())
    }

    fn on_timer(&mut self, slot: &mut Slot<(i64, u64)>, out: &mut impl Emit<String>) -> Result<()> {
        slot.remove()
            .into_iter()
            .for_each(|(key, count)| out.emit(format!("silent {key}={count}")));
        Ok(())
    }
}

pub struct Lines(World, Vec<String>);

impl Sink for Lines {
    type In = String;
    type Prepared = (u64, Vec<String>);

    const SINGLE: bool = true;

    fn write(&mut self, line: String) -> Result<()> {
        self.1.push(line);
        Ok(())
    }

    fn prepare(&mut self, txid: u64) -> Result<Option<Self::Prepared>> {
        Ok(Some((txid, std::mem::take(&mut self.1))).filter(|batch| !batch.1.is_empty()))
    }

    fn publish(&mut self, (txid, lines): Self::Prepared) -> Result<()> {
        self.0.published.lock().unwrap().insert(txid, lines);
        Ok(())
    }
}

macro_rules! jobs {
    ($($semantics:ident),*) => {$(pub mod $semantics {
        use super::*;

        topology! {
            #[semantics($semantics, batch = "5ms")]
            pub topology Beats(world: World) {
                #[event_time(time)]
                spout beats: World = World::clone(&world);
                #[window("30s", every = "10s")]
                state windows: Opaque<i64, Count>;
                state silence: Opaque<i64, Silence>;
                bolt text: Map<Window<i64, u64>, String> =
                    Map::new(|w: Window<i64, u64>| format!("{} {}={}", w.start.as_secs(), w.key, w.value));
                sink lines: Lines = Lines(World::clone(&world), Vec::new());

                beats -> windows by fields(key);
                beats -> silence by fields(key);
                windows -> text;
                windows.Late -> _;
                text -> lines;
                silence -> lines;
            }
        }
    })*};
}

jobs!(exactly_once, at_least_once);
