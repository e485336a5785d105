//! State that is large: many timers under a fixed cache, and many entries for one key.

use std::{
    ops::Range,
    path::PathBuf,
    time::{Duration, Instant},
};

use clap::Parser;
use stormglass::prelude::*;

#[derive(Parser)]
enum Case {
    /// Sets a timer for each of this many keys, and then fires all
    Timers {
        count: u64,
        state: PathBuf,
        /// Gives each its own delay, so that they are due in no order
        #[arg(long)]
        shuffled: bool,
    },
    /// Gives one key this many entries, and then times single additions with their commits
    Entries { count: u64, state: PathBuf },
}

const CACHE: usize = 100_000;
const DAY: u64 = 86_400;

#[derive(serde::Serialize, serde::Deserialize)]
struct Event {
    time: Time,
    key: u64,
}

struct Events(u64);

impl PartitionedSpout for Events {
    type Out = Event;
    type Kind = TransactionalSpout;
    type Position = u64;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["all".into()])
    }

    fn cut(&mut self, _: &str, from: &u64) -> Result<Cut<u64>> {
        Ok(if *from < self.0 { Cut::Until(self.0.min(from + 4096)) } else { Cut::Exhausted })
    }

    fn read(&mut self, _: &str, keys: Range<u64>, out: &mut Vec<Event>) -> Result<()> {
        out.extend(keys.map(|key| Event { time: Time::from_millis(key as i64), key }));
        Ok(())
    }
}

struct Remind {
    shuffled: bool,
}

impl Keyed for Remind {
    type In = Event;
    type Value = ();
    type Out = u8;

    fn update(&mut self, event: Event, slot: &mut Slot<()>, _: &mut impl Emit<u8>) -> Result<()> {
        slot.set(());
        let spread = if self.shuffled { event.key.wrapping_mul(0x9E37_79B9) % DAY } else { 0 };
        slot.set_timer_in(Duration::from_secs(DAY + spread));
        Ok(())
    }

    fn on_timer(&mut self, slot: &mut Slot<()>, out: &mut impl Emit<u8>) -> Result<()> {
        slot.remove();
        out.emit(1);
        Ok(())
    }
}

#[derive(Default)]
struct Append;

impl Keyed for Append {
    type In = u64;
    type Value = (SlotList<u64>, SlotMap<u64, u64>);
    type Out = ();

    fn update(
        &mut self,
        count: u64,
        slot: &mut Slot<Self::Value>,
        _: &mut impl Emit<()>,
    ) -> Result<()> {
        let (list, map) = slot.or_default();
        for nth in (list.len() as u64..).take(count as usize) {
            list.push_back(nth);
            map.insert(nth.reverse_bits(), nth);
        }
        Ok(())
    }
}

topology! {
    #[semantics(exactly_once)]
    topology Timers(args: (u64, bool)) {
        #[event_time(time)]
        spout events: Events = Events(args.0);
        state reminders: Opaque<u64, Remind> = Remind { shuffled: args.1 };
        state fired: Opaque<(), Count>;
        events -> reminders by fields(key);
        reminders -> fired by global;
    }

    #[semantics(exactly_once)]
    topology Entries(input: Channel<u64>) {
        spout counts: Channel<u64> = Channel::clone(&input);
        state entries: Opaque<(), Append>;
        counts -> entries by global;
    }
}

fn main() -> Result<()> {
    let options = |state| Options::new().workers(2).state(state).cache(CACHE).finish(true);
    match Case::parse() {
        Case::Timers { count, state, shuffled } => {
            let fired = Timers::run((count, shuffled), options(state))?.fired.get(())?;
            assert_eq!(fired, Some(count));
        }
        Case::Entries { count, state } => {
            for first in [count, 1] {
                let (feeder, input) = channel(1);
                let running = Entries::start(input, options(state.clone()))?;
                let add = |count| {
                    let start = Instant::now();
                    feeder.send(count).and_then(|()| feeder.flush()).map(|()| start.elapsed())
                };
                let at_first = add(first)?;
                let mut times = (0..101).map(|_| add(1)).collect::<Result<Vec<_>>>()?;
                times.sort();
                println!("the first {first}: {at_first:.1?}; one more, median: {:.1?}", times[50]);
                running.stop()?;
            }
        }
    }
    Ok(())
}
