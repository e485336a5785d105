//! Exactly once without a store, where a task takes an aborted batch back itself.

use std::collections::BTreeMap;

use stormglass::prelude::*;
use stormglass_tests::{seeds, sorted};

/// Keeps a key's last two numbers at most, and emits every third one with them.
#[derive(Default)]
struct Threes;

impl Keyed for Threes {
    type In = Event;
    type Value = Vec<u64>;
    type Out = Vec<u64>;

    fn update(
        &mut self,
        event: Event,
        slot: &mut Slot<Vec<u64>>,
        out: &mut impl Emit<Vec<u64>>,
    ) -> Result<()> {
        slot.or_default().push(event.number);
        if slot.get().is_some_and(|numbers| numbers.len() == 3) {
            out.emit(slot.remove().unwrap());
        }
        Ok(())
    }
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
struct Event {
    time: Time,
    name: String,
    number: u64,
}

topology! {
    #[semantics(exactly_once)]
    topology All {
        #[event_time(time)]
        spout events: Channel<Event> = channel(1).1;
        state counts: Opaque<String, Count>;
        state threes: Opaque<String, Threes>;
        #[window("10s")]
        state tens: Opaque<String, Count>;
        sink triples: JsonLinesSink<Vec<u64>>;
        sink windows: JsonLinesSink<Window<String, u64>>;

        events -> counts by fields(name);
        events -> threes by fields(name);
        events -> tens by fields(name);
        threes -> triples;
        tens -> windows;
        tens.Late -> _;
    }
}

#[test]
fn aborted_batches_leave_no_trace() {
    // Short and long names take different tables.
    let name = |number: u64| "k".repeat((number * number % 7 * 6) as usize);
    let event = |number| Event { time: Time::from_secs(number as i64), name: name(number), number };
    let (mut numbers, mut tens) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, u64>::new());
    for number in 0..100 {
        numbers.entry(name(number)).or_default().push(number);
        *tens.entry((name(number), number as i64 / 10 * 10)).or_default() += 1;
    }
    let counts = sorted(numbers.iter().map(|(name, all)| (name.clone(), all.len() as u64)));
    let chunks =
        numbers.iter().flat_map(|(name, all)| all.chunks(3).map(|it| (name.clone(), it.to_vec())));
    let (whole, rest): (Vec<_>, Vec<_>) = chunks.partition(|(_, chunk)| chunk.len() == 3);

    let mut test = All::test();
    test.feed("events", (0..100).map(event));
    let (triples, windows) =
        (test.collect::<Vec<u64>>("triples"), test.collect::<Window<String, u64>>("windows"));
    let mut aborts = 0;
    for seed in seeds(150) {
        let done = test.seed(seed).faults(6).run().unwrap();
        aborts += done.metrics().commits.aborts;
        assert_eq!(sorted(done.counts.iter().map(Result::unwrap)), counts, "seed {seed}");
        assert_eq!(sorted(done.threes.iter().map(Result::unwrap)), rest, "seed {seed}");
        assert_eq!(
            sorted(triples.take()),
            sorted(whole.iter().map(|it| it.1.clone())),
            "seed {seed}"
        );
        let closed = windows.take().into_iter().map(|it| ((it.key, it.start.as_secs()), it.value));
        assert_eq!(sorted(closed), Vec::from_iter(tens.clone()), "seed {seed}");
    }
    assert!(aborts > 100, "{aborts}");
}
