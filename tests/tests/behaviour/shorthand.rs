//! Bolts that are written in place, chains, computed keys, and several guarantees.

use std::collections::BTreeMap;

use stormglass::prelude::*;
use stormglass_tests::{Shards, seeds, sorted};

use crate::{
    assert_says, refusal, seconds,
    windows::{Event, Events},
};

enum Parsed {
    Number(u64),
    Bad(String),
}

topology! {
    #[semantics(exactly_once | at_least_once)]
    #[distributed]
    topology Remainders(divisor: u64) {
        spout texts: Shards<String, OpaqueSpout> =
            Shards::new([(0..60).map(|n| if n % 10 == 0 { format!("#{n}") } else { n.to_string() }).collect()]);
        bolt parse(text: String) -> Parsed {
            if text.starts_with('#') {
                emit!(Parsed::Bad(text));
                return Ok(());
            }
            emit!(Parsed::Number(text.parse()?));
        }
        bolt multiply(number: u64) -> u64 {
            [1, *divisor].into_iter().for_each(|factor| emit!(number * factor));
        }
        state sums: Opaque<(String, bool), Sum<u64>>;
        sink rejects: LineSink<String>;

        texts -> parse;
        parse.Bad -> rejects;
        parse.Number -> multiply by key(|n| n / 8) -> sums by key(|n| ((n % *divisor).to_string(), *n > 30));
    }
}

#[test]
fn a_time_is_shown_in_a_zone() {
    let start: Time = "2026-03-28T23:00:00Z".parse().unwrap();
    assert_eq!(start.format("%F %R", "Europe/Berlin").unwrap(), "2026-03-29 00:00");
    crate::assert_says(&crate::refusal(start.format("%F", "Europe/Bern")), &["Europe/Bern"]);
}

#[test]
fn they_give_what_a_loop_does_under_each_guarantee() {
    let mut expected = BTreeMap::<_, u64>::new();
    for number in (0..60).filter(|n| n % 10 != 0).flat_map(|n| [n, n * 7]) {
        *expected.entry(((number % 7).to_string(), number > 30)).or_default() += number;
    }
    for (semantics, troubles) in [(Semantics::ExactlyOnce, 3), (Semantics::AtLeastOnce, 0)] {
        for seed in seeds(15) {
            let mut test = Remainders::test_under(semantics, 7);
            let rejects = test.collect::<String>("rejects");
            let done = test.seed(seed).faults(troubles).crashes(troubles).run().unwrap();
            assert_eq!(done.sums.iter().collect::<Result<BTreeMap<_, _>>>().unwrap(), expected);
            assert_eq!(sorted(rejects.take()), ["#0", "#10", "#20", "#30", "#40", "#50"]);
        }
    }
}

#[test]
fn the_chosen_guarantee_runs_and_an_undeclared_one_is_refused() {
    let mut test = Remainders::test_under(Semantics::AtLeastOnce, 7);
    let message = refusal(test.feed("texts", ["x".to_owned()]).run());
    assert_says(&message, &["`parse`", "invalid digit"]);
    for (options, semantics) in [
        (Options::new(), Semantics::ExactlyOnce),
        (Options::new().semantics(Semantics::AtLeastOnce), Semantics::AtLeastOnce),
    ] {
        let running = Chosen::start(options).unwrap();
        assert_eq!(running.monitor().outline().semantics, semantics);
        running.stop().unwrap();
    }
    let refused = Chosen::run(Options::new().semantics(Semantics::AtMostOnce));
    assert_says(&refusal(refused), &["`Chosen` cannot run at most once"]);
}

topology! {
    #[semantics(exactly_once | at_least_once)]
    topology Chosen {
        spout numbers: Shards<u64, OpaqueSpout> = Shards::new([]);
        bolt ignore(_: u64) {}
        numbers -> ignore;
    }

    #[semantics(exactly_once)]
    topology TwoClocks {
        #[event_time(time)]
        spout events: Events = Shards::new([]);
        #[window("1m")]
        state happened: Opaque<(), Count>;
        #[window("1m", clock)]
        state arrived: Opaque<(), Count>;
        sink by_event: JsonLinesSink<Window<(), u64>>;
        sink by_clock: JsonLinesSink<Window<(), u64>>;
        events -> happened by global -> by_event;
        events -> arrived by global -> by_clock;
        happened.Late -> _;
    }
}

#[test]
fn a_window_on_the_clock_ignores_event_time() {
    let mut test = TwoClocks::test();
    let event = |id: u64| Event { time: Time::from_secs(id.cast_signed()), key: 0, id };
    test.feed_over_time("events", [1, 2, 3].map(|id| (seconds(id * 25), event(id))), seconds(0));
    let sinks = ["by_event", "by_clock"].map(|sink| test.collect::<Window<(), u64>>(sink));
    test.run().unwrap();
    let [by_event, by_clock] = sinks
        .map(|sink| Vec::from_iter(sink.take().iter().map(|it| (it.start.to_string(), it.value))));
    assert_eq!(by_event, [("1970-01-01T00:00:00Z".into(), 3)]);
    assert_eq!(by_clock, [("2030-01-01T00:00:00Z".into(), 2), ("2030-01-01T00:01:00Z".into(), 1)]);
}

#[test]
fn a_late_tuple_from_no_file_is_reported_with_its_partition() {
    topology! {
        #[semantics(exactly_once)]
        topology Reporting {
            #[event_time(self)]
            spout times: Shards<Time, OpaqueSpout> = Shards::new([[100, 101, 5].map(Time::from_secs).into()]);
            #[window("10s")]
            state counts: Opaque<(), Count>;
            sink report: LineSink<BadRow>;
            times -> counts by global -> _;
            counts.Late -> report;
        }
    }
    let mut test = Reporting::test();
    let report = test.collect::<BadRow>("report");
    test.run().unwrap();
    let expected = r#"the partition 0: late: its window in `counts` has closed (see `lag`): "\"1970-01-01T00:00:05Z\"""#;
    assert_eq!(Vec::from_iter(report.take().iter().map(BadRow::to_string)), [expected]);
}

#[test]
fn a_store_knows_the_named_field_and_the_computed_key() {
    macro_rules! run {
        ($store:ident, $field:ident: $type:ident, $key:expr) => {{
            topology! {
                #[semantics(exactly_once)]
                topology Stored {
                    spout events: Events = Shards::new([vec![Event { time: Time::from_secs(0), key: 1, id: 2 }]]);
                    state most: Opaque<u64, Max<Event, $field: $type>>;
                    events -> most by key($key);
                }
            }
            Stored::test().store($store.clone()).run().map(drop)
        }};
    }
    let store = stormglass::store::Memory::new();
    run!(store, id: u64, |event| event.id % 2).unwrap();
    assert_says(&refusal(run!(store, key: u8, |event| event.id % 2)), &["Max of id", "Max of key"]);
    assert_says(&refusal(run!(store, id: u64, |event| event.id % 3)), &["id%2", "id%3"]);
    run!(store, id: u64, |event| event.id % 2).unwrap();
}
