//! The spout and the sink in topologies, under each guarantee.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use rdkafka::Offset;
use stormglass::{prelude::*, store::Memory};
use stormglass_kafka::{Kafka, KafkaSink, KafkaSpout, Message, Record, Text};

use crate::{numbers, topic::TestTopic};

#[derive(Clone)]
struct Route {
    kafka: Kafka,
    from: String,
    to: String,
    /// Whether the value 42 will fail once.
    trips: Arc<AtomicBool>,
}

impl Route {
    fn new(from: &TestTopic, to: &TestTopic, trips: bool) -> Self {
        let (kafka, trips) = (from.kafka.clone(), Arc::new(trips.into()));
        Self { kafka, from: from.name.clone(), to: to.name.clone(), trips }
    }

    fn spout<K: stormglass_kafka::KafkaKind>(&self) -> KafkaSpout<Text, K> {
        KafkaSpout::new(&self.kafka, &self.from).group(&self.from).stop_at_end(true).range_size(10)
    }
}

impl Bolt for Route {
    type In = Record<String>;
    type Out = Message<String>;

    fn execute(&mut self, record: Record<String>, out: &mut impl Emit<Self::Out>) -> Result<()> {
        if record.value == "42" && self.trips.swap(false, Ordering::Relaxed) {
            return Err(Error::new("tripped"));
        }
        out.emit(Message::new(record.value));
        Ok(())
    }
}

fn assert_holds(topic: &TestTopic, expected: Range<u32>) {
    let mut values = topic.values();
    values.sort_by_key(|value| value.parse::<u32>().unwrap());
    assert_eq!(values, numbers(expected));
}

macro_rules! copies {
    ($($name:ident: $semantics:ident, $kind:ty, replays = $replays:literal;)*) => {$(
        #[test]
        fn $name() {
            topology! {
                #[semantics($semantics)]
                topology Relay(route: Route) {
                    spout input: KafkaSpout<Text, $kind> = route.spout();
                    bolt pass: Route = Route::clone(&route);
                    sink output: KafkaSink<Text> =
                        KafkaSink::exactly_once(&route.kafka, &route.to, &route.to);

                    input.Good -> pass;
                    input.Bad -> _;
                    pass -> output;
                }
            }
            let (from, to) = (TestTopic::new(2), TestTopic::new(1));
            from.fill(0, &numbers(0..60));
            from.fill(1, &numbers(60..100));
            let route = Route::new(&from, &to, $replays);
            Relay::run(route.clone(), Options::new()).unwrap();
            assert!(!route.trips.load(Ordering::Relaxed));
            assert_holds(&to, 0..100);
            assert_eq!(from.group_offset(), Offset::Offset(60));

            // With neither a store nor state, the group is where it resumes.
            from.fill(0, &numbers(100..110));
            Relay::run(route, Options::new().workers(1)).unwrap();
            assert_holds(&to, 0..110);
        }
    )*};
}

copies! {
    at_most_once: at_most_once, TransactionalSpout, replays = false;
    at_least_once: at_least_once, TransactionalSpout, replays = true;
    exactly_once_transactional: exactly_once, TransactionalSpout, replays = true;
    exactly_once_opaque: exactly_once, OpaqueSpout, replays = true;
}

topology! {
    #[semantics(exactly_once)]
    topology Tally(route: Route) {
        spout input: KafkaSpout<Text> = route.spout();
        state counts: Transactional<i32, Count>;

        input.Good -> counts by fields(partition);
        input.Bad -> _;
    }
}

#[test]
fn the_group_never_runs_ahead_of_the_state() {
    let (topic, store) = (TestTopic::new(1), Memory::new());
    let count = |options| {
        let done = Tally::run(Route::new(&topic, &topic, false), options).unwrap();
        (done.counts.get(0).unwrap(), done.counters("input").unwrap().emitted, topic.group_offset())
    };
    let stored = |store: &Memory| Options::new().store(store.clone());
    topic.fill(0, &numbers(0..3));
    assert_eq!(count(stored(&store)), (Some(3), 3, Offset::Offset(3)));
    topic.fill(0, &numbers(3..5));
    assert_eq!(count(Options::new()), (Some(5), 5, Offset::Offset(3)));
    assert_eq!(count(stored(&store)), (Some(5), 2, Offset::Offset(5)));
    assert_eq!(count(stored(&Memory::new())), (Some(5), 5, Offset::Offset(5)));
}
