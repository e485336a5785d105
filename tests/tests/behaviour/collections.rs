//! Lists, maps and many timers in a slot, beside the standard library's in the same value.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use stormglass::{
    prelude::*,
    store::{Changes, Memory, Store},
};
use stormglass_tests::{Log, Shards, Watched, seeds};

use crate::{
    seconds,
    windows::{Event, Events},
};

#[derive(Default, Serialize, Deserialize)]
struct Twins {
    steps: u64,
    list: (SlotList<u64>, VecDeque<u64>),
    map: (SlotMap<u8, u64>, BTreeMap<u8, u64>),
    /// These come and go, and so move within the value.
    spares: Vec<(SlotList<u64>, VecDeque<u64>)>,
    timers: BTreeSet<Time>,
}

impl Twins {
    fn change(&mut self, seed: u64) {
        let (mut rng, Self { list, map, spares, .. }) = (fastrand::Rng::with_seed(seed), self);
        let (place, key) = (rng.usize(..=list.1.len()), rng.u8(..8));
        match rng.u8(..20) {
            0 => assert_eq!(list.0.pop_front(), list.1.pop_front()),
            1 => assert_eq!(list.0.pop_back(), list.1.pop_back()),
            2 => assert_eq!(list.0.remove(place), list.1.remove(place)),
            3 => _ = (list.0.insert(place, seed), list.1.insert(place, seed)),
            4 => list
                .0
                .get_mut(place)
                .into_iter()
                .chain(list.1.get_mut(place))
                .for_each(|it| *it = seed),
            5 => assert_eq!(map.0.remove(&key), map.1.remove(&key)),
            6 => assert_eq!(map.0.pop_first(), map.1.pop_first()),
            7..=10 => assert_eq!(map.0.insert(key, seed), map.1.insert(key, seed)),
            11 => spares.insert(0, list.clone()),
            12 => spares.push(std::mem::take(list)),
            13 => spares.pop().into_iter().for_each(|spare| *list = spare),
            _ => _ = (list.0.push_back(seed), list.1.push_back(seed)),
        }
    }

    fn are_equal(&self) -> bool {
        let mut lists = self.spares.iter().chain([&self.list]);
        lists.all(|(ours, theirs)| **ours == *theirs) && self.map.0.iter().eq(&self.map.1)
    }
}

#[derive(Default)]
struct Juggle;

fn compare(slot: &Slot<Twins>) -> Result<()> {
    match slot.get().is_none_or(|it| it.are_equal() && slot.timers().eq(it.timers.iter().copied()))
    {
        true => Ok(()),
        false => Err(Error::permanent("the twins differ")),
    }
}

impl Keyed for Juggle {
    type In = Event;
    type Value = Twins;
    type Out = ();

    fn update(
        &mut self,
        event: Event,
        slot: &mut Slot<Twins>,
        _: &mut impl Emit<()>,
    ) -> Result<()> {
        compare(slot)?;
        let [gone, due] = [event.id % 3, event.id % 40].map(|ahead| event.time + seconds(ahead));
        slot.remove_timer(gone);
        slot.add_timer(due);
        let twins = slot.or_default();
        twins.timers.remove(&gone);
        twins.timers.insert(due);
        twins.steps += 1;
        twins.change(event.id);
        Ok(())
    }

    fn on_timer(&mut self, slot: &mut Slot<Twins>, _: &mut impl Emit<()>) -> Result<()> {
        let time = slot.time();
        if slot.or_default().timers.pop_first() != Some(time) {
            return Err(Error::permanent("a timer has fired out of turn"));
        }
        compare(slot).map(|()| slot.or_default().change(time.as_secs().unsigned_abs()))
    }
}

fn events(seed: u64) -> Events {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut event = |nth| Event { time: Time::from_secs(nth), key: nth as u8 % 5, id: rng.u64(..) };
    Shards::new([0, 1].map(|_| (0..100).map(&mut event).collect()))
}

macro_rules! suite {
    ($($module:ident: $semantics:ident, $kind:ident, $allows:expr;)*) => {$(mod $module {
        use super::*;

        topology! {
            #[semantics($semantics)]
            topology Juggling(seed: u64) {
                #[event_time(time)]
                spout events: Events = events(*seed);
                state twins: $kind<u8, Juggle>;
                events -> twins by fields(key);
            }
        }

        #[test]
        fn they_stay_as_the_standard_ones_through_faults_and_crashes() {
            for seed in seeds(60) {
                let done = Juggling::test(seed).seed(seed).faults(3).crashes(seed as u32 % 5).run();
                for entry in done.unwrap_or_else(|error| panic!("seed {seed}: {error}")).twins.iter() {
                    let twins = entry.unwrap().1;
                    assert!(twins.are_equal() && twins.timers.is_empty(), "seed {seed}");
                    assert!($allows.contains(&twins.steps), "seed {seed}: {} steps", twins.steps);
                }
            }
        }
    })*};
}

suite! {
    at_most_once: at_most_once, NonTransactional, (1..=40);
    at_least_once: at_least_once, Opaque, (40..);
    exactly_once: exactly_once, Opaque, (40..=40);
}

/// Adds this many entries to a list and a map, and a timer for each.
#[derive(Default)]
struct Grow;

impl Keyed for Grow {
    type In = u64;
    type Value = (SlotList<u64>, SlotMap<u64, u64>);
    type Out = ();

    fn update(
        &mut self,
        count: u64,
        slot: &mut Slot<Self::Value>,
        _: &mut impl Emit<()>,
    ) -> Result<()> {
        for _ in 0..count {
            let (list, map) = slot.or_default();
            let nth = list.len() as u64;
            list.push_back(nth);
            map.insert(nth.reverse_bits(), nth);
            slot.add_timer(Time::from_secs(1 << 35) + seconds(nth));
        }
        Ok(())
    }
}

/// A store that logs the bytes of the records of each write.
fn weighed(store: Memory, log: Log<usize>) -> impl Store {
    Watched(store, move |changes: &[Changes], _: Option<&str>| {
        let records = changes.iter().flat_map(|it| &it.records);
        log.push(
            records.map(|(key, it)| key.len() + it.as_ref().map_or(0, |it| it.json_bytes())).sum(),
        );
        Ok(())
    })
}

#[test]
fn adding_one_costs_one() {
    topology! {
        #[semantics(exactly_once)]
        topology Growing(input: Channel<u64>) {
            spout counts: Channel<u64> = Channel::clone(&input);
            state large: Opaque<(), Grow>;
            counts -> large by global;
        }
    }
    for store in [Memory::new(), Memory::non_atomic()] {
        let ((feeder, input), log) = (channel(10), Log::default());
        let options =
            Options::new().store(weighed(store, log.clone())).batch(Duration::from_millis(1));
        let running = Growing::start(input, options).unwrap();
        let bytes = [20_000, 1, 1].map(|count| {
            feeder.send(count).and_then(|()| feeder.flush()).unwrap();
            log.take().into_iter().sum::<usize>()
        });
        assert!(bytes[0] > 500_000 && (1..1000).contains(&bytes[2]), "{bytes:?}");
        let (list, map) = running.stop().unwrap().large.get(()).unwrap().unwrap();
        assert!(list.into_iter().eq(0..20_002) && map.len() == 20_002);
    }
}

#[test]
fn a_tuple_rewrites_its_own_pane_alone() {
    topology! {
        #[semantics(exactly_once)]
        topology Sliding(input: Channel<Event>) {
            #[event_time(time, lag = "24h")]
            spout events: Channel<Event> = Channel::clone(&input);
            #[window("1h", every = "1s")]
            state windows: Opaque<u8, Count>;
            events -> windows by fields(key);
            windows -> _;
            windows.Late -> _;
        }
    }
    let ((feeder, input), log) = (channel(5000), Log::default());
    let running =
        Sliding::start(input, Options::new().store(weighed(Memory::new(), log.clone()))).unwrap();
    let bytes = [0..3000, 1500..1501].map(|times| {
        times.for_each(|it| {
            feeder.send(Event { time: Time::from_secs(it), key: 0, id: 0 }).unwrap()
        });
        feeder.flush().unwrap();
        log.take().into_iter().sum::<usize>()
    });
    assert!(bytes[0] > 200_000 && (1..1000).contains(&bytes[1]), "{bytes:?}");
    running.stop().unwrap();
}

#[test]
fn only_a_collection_of_many_entries_or_of_large_ones_has_records_of_its_own() {
    #[derive(Default)]
    struct Fill;

    impl Keyed for Fill {
        type In = (usize, usize);
        type Value = SlotList<String>;
        type Out = ();

        fn update(
            &mut self,
            (count, bytes): Self::In,
            slot: &mut Slot<Self::Value>,
            _: &mut impl Emit<()>,
        ) -> Result<()> {
            slot.set((0..count).map(|nth| "x".repeat(if nth == 1 { bytes } else { 1 })).collect());
            Ok(())
        }
    }

    topology! {
        #[semantics(exactly_once)]
        topology Filling {
            spout sizes: Channel<(usize, usize)> = channel(1).1;
            state lists: Opaque<(), Fill>;
            sizes -> lists by global;
        }
    }
    for (sizes, records) in [((32, 100), 0), ((33, 100), 33), ((3, 20_000), 3)] {
        let mut store = Memory::new();
        let done = Filling::test()
            .feed::<(usize, usize)>("sizes", [sizes])
            .store(store.clone())
            .run()
            .unwrap();
        assert_eq!(done.lists.get(()).unwrap().unwrap().len(), sizes.0);
        assert_eq!(store.scan("lists$entries", None, false).unwrap().records.len(), records);
    }
}
