//! Windows under disorder, faults and crashes, against an oracle that tries every window.

use std::collections::{BTreeMap, BTreeSet};

use stormglass::{Test, prelude::*};
use stormglass_tests::{Shards, seeds, sorted};

use crate::{
    seconds,
    windows::{Closed, Event, Events, Ids},
};

/// By key and start, in seconds.
type Windows = Vec<((u8, i64), Vec<u64>)>;

#[derive(Clone)]
struct Case {
    shards: Vec<Vec<Event>>,
    events: Events,
    length: i64,
    every: i64,
    lag: i64,
}

impl Case {
    fn new(seed: u64) -> Self {
        let (mut rng, mut ids) = (fastrand::Rng::with_seed(seed), 0..);
        let mut shard = |_| {
            let mut now = rng.i64(-20..20);
            let events = ids.by_ref().take(rng.usize(..20)).map(|id| {
                now += rng.i64(0..6);
                let delay = if rng.u8(..4) == 0 { rng.i64(0..20) } else { 0 };
                Event { time: Time::from_secs(now - delay), key: rng.u8(..3), id }
            });
            events.collect()
        };
        let shards: Vec<Vec<Event>> = (0..=seed % 3).map(&mut shard).collect();
        let length = rng.i64(1..15);
        Self {
            events: Shards::new(shards.clone()),
            shards,
            length,
            every: rng.i64(1..=length),
            lag: rng.i64(0..6),
        }
    }

    fn starts(&self, event: &Event) -> impl Iterator<Item = i64> {
        let time = event.time.as_secs();
        (time - self.length + 1..=time).filter(|start| start % self.every == 0)
    }

    /// The events that are in time and the ids of the rest, given where each stops being in time.
    fn sort_out(&self, deadline: impl Fn(&Event) -> i64) -> (Vec<&Event>, Vec<u64>) {
        let (mut in_time, mut late) = (Vec::new(), Vec::new());
        for shard in &self.shards {
            for (index, event) in shard.iter().enumerate() {
                match shard[..index]
                    .iter()
                    .any(|before| before.time.as_secs() - self.lag >= deadline(event))
                {
                    true => late.push(event.id),
                    false => in_time.push(event),
                }
            }
        }
        (in_time, late)
    }

    fn windows_of<'a>(&self, events: impl IntoIterator<Item = &'a Event>) -> Windows {
        let mut windows = BTreeMap::<_, Vec<u64>>::new();
        for event in events {
            self.starts(event)
                .for_each(|start| windows.entry((event.key, start)).or_default().push(event.id));
        }
        windows.into_iter().collect()
    }

    fn sliding(&self) -> (Windows, Vec<u64>) {
        let (in_time, late) =
            self.sort_out(|event| self.starts(event).min().unwrap() + self.length);
        (self.windows_of(in_time), late)
    }

    /// With `length` as the gap.
    fn sessions(&self) -> (Windows, Vec<u64>) {
        let (mut in_time, late) = self.sort_out(|event| event.time.as_secs() + 1);
        in_time.sort_by_key(|event| (event.key, event.time));
        let near = |a: &&Event, b: &&Event| {
            a.key == b.key && b.time.as_secs() - a.time.as_secs() < self.length
        };
        let session = |events: &[&Event]| {
            ((events[0].key, events[0].time.as_secs()), sorted(events.iter().map(|e| e.id)))
        };
        (in_time.chunk_by(near).map(session).collect(), late)
    }
}

macro_rules! windowed {
    ($name:ident, $semantics:ident, $case:ident, $($window:tt)*) => {
        topology! {
            #[semantics($semantics)]
            #[distributed]
            topology $name($case: Case) {
                #[event_time(time, lag = seconds($case.lag as u64))]
                spout events: Events = $case.events.clone();
                bolt pass: Map<Event, Event> = Map::new(|event| event);
                #[window($($window)*)]
                state windows: Opaque<u8, Ids>;
                sink closed: JsonLinesSink<Closed>;
                sink late: JsonLinesSink<Event>;
                events -> pass by shuffle;
                pass -> windows by fields(key);
                windows -> closed;
                windows.Late -> late;
            }
        }
    };
}

windowed!(
    Exact,
    exactly_once,
    case,
    seconds(case.length as u64),
    every = seconds(case.every as u64)
);
windowed!(
    Tracked,
    at_least_once,
    case,
    seconds(case.length as u64),
    every = seconds(case.every as u64)
);
windowed!(
    Untracked,
    at_most_once,
    case,
    seconds(case.length as u64),
    every = seconds(case.every as u64)
);
windowed!(Sessions, exactly_once, case, gap = seconds(case.length as u64));

fn outcome<S>(mut test: Test<S>, seed: u64, troubles: u32) -> (Windows, Vec<u64>) {
    let (closed, late) = (test.collect::<Closed>("closed"), test.collect::<Event>("late"));
    test.seed(seed)
        .faults(troubles)
        .crashes(troubles)
        .run()
        .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    let windows = closed.take().into_iter().map(|w| ((w.key, w.start.as_secs()), w.value));
    (sorted(windows), sorted(late.take().into_iter().map(|event| event.id)))
}

#[test]
fn exactly_once_outputs_each_window_once() {
    for seed in seeds(75) {
        assert_eq!(
            outcome(Exact::test(Case::new(seed)), seed, 3),
            Case::new(seed).sliding(),
            "seed {seed}"
        );
    }
}

#[test]
fn sessions_merge_across_disorder() {
    for seed in seeds(45) {
        assert_eq!(
            outcome(Sessions::test(Case::new(seed)), seed, 3),
            Case::new(seed).sessions(),
            "seed {seed}"
        );
    }
}

#[test]
fn without_faults_the_weaker_guarantees_give_the_same_windows() {
    for seed in seeds(20) {
        assert_eq!(
            outcome(Tracked::test(Case::new(seed)), seed, 0),
            Case::new(seed).sliding(),
            "seed {seed}"
        );
        assert_eq!(
            outcome(Untracked::test(Case::new(seed)), seed, 0),
            Case::new(seed).sliding(),
            "seed {seed}"
        );
    }
}

fn memberships(windows: &Windows) -> BTreeSet<((u8, i64), u64)> {
    windows.iter().flat_map(|(window, ids)| ids.iter().map(|&id| (*window, id))).collect()
}

#[test]
fn at_least_once_a_replay_is_never_late() {
    for seed in seeds(75) {
        let case = Case::new(seed);
        let ((found, late), (due, late_anyway)) =
            (outcome(Tracked::test(case.clone()), seed, 3), case.sliding());
        let (found, possible) =
            (memberships(&found), memberships(&case.windows_of(case.shards.iter().flatten())));
        assert!(found.is_superset(&memberships(&due)) && found.is_subset(&possible), "seed {seed}");
        assert!(late.iter().all(|id| late_anyway.contains(id)), "seed {seed}");
        let is_placed =
            |id: u64| late.contains(&id) || possible.iter().all(|m| m.1 != id || found.contains(m));
        assert!(late_anyway.into_iter().all(is_placed), "seed {seed}");
    }
}

macro_rules! two_stages {
    ($($name:ident: $semantics:ident),*) => {$(
        topology! {
            #[semantics($semantics)]
            topology $name(case: Case) {
                #[event_time(time, lag = "1h")]
                spout events: Events = case.events.clone();
                #[event_time(time)]
                spout ordered: Events = Shards::new([(0..60).map(|id| Event { time: Time::from_secs(id as i64), key: 0, id }).collect()]);
                #[window("5s")]
                state short: Opaque<u8, Count>;
                #[window("20s")]
                state long: Opaque<(), Count>;
                sink closed: JsonLinesSink<Window<(), u64>>;
                sink late: JsonLinesSink<Window<u8, u64>>;
                events -> short by fields(key);
                ordered -> short by fields(key);
                short -> long by global;
                short.Late -> _;
                long -> closed;
                long.Late -> late;
            }
        }
    )*};
}

two_stages!(ExactStages: exactly_once, TrackedStages: at_least_once);

#[test]
fn a_window_is_never_late_for_the_next_stage() {
    fn long_windows<S>(mut test: Test<S>, seed: u64) -> Vec<(i64, u64)> {
        let (closed, late) =
            (test.collect::<Window<(), u64>>("closed"), test.collect::<Window<u8, u64>>("late"));
        test.seed(seed)
            .faults(4)
            .crashes(2)
            .run()
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(late.take(), [], "seed {seed}");
        sorted(closed.take().iter().map(|window| (window.start.as_secs(), window.value)))
    }
    for seed in seeds(30) {
        let case = Case { events: Shards::new([]), ..Case::new(seed) };
        assert_eq!(
            long_windows(ExactStages::test(case.clone()), seed),
            [(0, 4), (20, 4), (40, 4)],
            "seed {seed}"
        );
        let mut found = long_windows(TrackedStages::test(case), seed);
        assert!(found.iter().all(|(_, shorts)| *shorts >= 4), "seed {seed}: {found:?}");
        found.dedup_by_key(|(start, _)| *start);
        assert_eq!(found.len(), 3, "seed {seed}");
    }
}
