//! With event time, readers take turns at one partition, and the same tuples are late.

use std::{collections::BTreeMap, ops::Range};

use stormglass::{Test, prelude::*};
use stormglass_tests::{seeds, sorted};

const TUPLES: i64 = 300;

/// Every seventh is 20 s behind, and one is a stray at the end of its range.
fn second(number: i64) -> i64 {
    match number {
        104 => 1_000_000,
        _ if number % 7 == 3 => number - 20,
        _ => number,
    }
}

#[derive(Default)]
struct Numbers;

impl PartitionedSpout for Numbers {
    type Out = (i64, Time);
    type Kind = TransactionalSpout;
    type Position = i64;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["numbers".into()])
    }

    fn cut(&mut self, _: &str, &from: &i64) -> Result<Cut<i64>> {
        Ok(if from < TUPLES { Cut::Until(from + 5) } else { Cut::Exhausted })
    }

    fn read(&mut self, _: &str, range: Range<i64>, out: &mut Vec<(i64, Time)>) -> Result<()> {
        out.extend(range.map(|number| (number, Time::from_secs(second(number)))));
        Ok(())
    }
}

topology! {
    #[semantics(exactly_once)]
    #[distributed]
    topology Relayed {
        #[event_time(1)]
        spout numbers: Numbers;
        #[window("10s")]
        state counts: Opaque<(), Count>;
        sink closed: JsonLinesSink<Window<(), u64>>;
        sink late: JsonLinesSink<(i64, Time)>;
        numbers -> counts by global -> closed;
        counts.Late -> late;
    }

    #[semantics(exactly_once)]
    #[distributed]
    topology ThroughBolt {
        #[event_time(1)]
        spout numbers: Numbers;
        bolt passed(tuple: (i64, Time)) -> (i64, Time) {
            emit!(tuple);
        }
        #[window("10s")]
        state counts: Opaque<(), Count>;
        sink closed: JsonLinesSink<Window<(), u64>>;
        sink late: JsonLinesSink<(i64, Time)>;
        numbers -> passed -> counts by global -> closed;
        counts.Late -> late;
    }
}

fn assert_shared<S>(test: fn() -> Test<S>) {
    let is_late = |number: &i64| number % 7 == 3;
    let mut counts = BTreeMap::new();
    for number in (0..TUPLES).filter(|it| !is_late(it)) {
        *counts.entry(second(number) / 10 * 10).or_insert(0) += 1;
    }
    for seed in seeds(20) {
        let mut test = test();
        let (closed, late) =
            (test.collect::<Window<(), u64>>("closed"), test.collect::<(i64, Time)>("late"));
        let done = test.seed(seed).workers(3).faults(2).crashes(seed as u32 % 2).run().unwrap();
        let closed = closed.take().into_iter().map(|it| (it.start.as_secs(), it.value));
        assert_eq!(Vec::from_iter(closed), Vec::from_iter(counts.clone()), "seed {seed}");
        let late = sorted(late.take().into_iter().map(|it| it.0));
        assert_eq!(late, Vec::from_iter((0..TUPLES).filter(is_late)), "seed {seed}");
        let metrics = done.metrics();
        let shares = metrics.node("numbers").unwrap().tasks.iter().map(|it| it.counters.emitted);
        assert!(seed % 2 == 1 || shares.min() > Some(50), "seed {seed}");
    }
}

#[test]
fn every_reader_has_a_share_and_the_answer_is_that_of_one() {
    assert_shared(Relayed::test);
}

#[test]
fn so_it_is_behind_a_bolt_without_fields() {
    assert_shared(ThroughBolt::test);
}

#[test]
fn what_such_a_bolt_rejects_keeps_its_order() {
    enum Checked {
        Good((i64, Time)),
        Bad(i64),
    }

    topology! {
        #[semantics(exactly_once)]
        topology Rejecting {
            #[event_time(1)]
            spout numbers: Numbers;
            bolt check(tuple: (i64, Time)) -> Checked {
                emit!(if tuple.0 % 2 == 0 { Checked::Good(tuple) } else { Checked::Bad(tuple.0) });
            }
            state count: Opaque<(), Count>;
            sink rejects: LineSink<i64>;
            numbers -> check;
            check.Good -> count by global;
            check.Bad -> rejects;
        }
    }
    for seed in seeds(10) {
        let mut test = Rejecting::test();
        let rejects = test.collect::<i64>("rejects");
        test.seed(seed).workers(3).run().unwrap();
        assert_eq!(rejects.take(), Vec::from_iter((1..TUPLES).step_by(2)), "seed {seed}");
    }
}
