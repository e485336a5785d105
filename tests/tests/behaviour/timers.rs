//! Timers of keyed logic.

use stormglass::{prelude::*, store::Memory};
use stormglass_tests::{Numbers, Shards, seeds, sorted};

use crate::{
    assert_says, refusal, seconds,
    windows::{Closed, Event, Events, Ids},
};

#[derive(serde::Serialize, serde::Deserialize)]
enum Step {
    Order(Event),
    Payment(Event),
}

/// Emits the id of an order that has had no payment 15 minutes later. Either may come first.
#[derive(Default)]
struct Unpaid;

impl Keyed for Unpaid {
    type In = Step;
    type Value = (Option<u64>, Option<Time>);
    type Out = u64;

    fn update(
        &mut self,
        step: Step,
        slot: &mut Slot<Self::Value>,
        _: &mut impl Emit<u64>,
    ) -> Result<()> {
        match step {
            Step::Order(order) => {
                slot.or_default().0 = Some(order.id);
                slot.set_timer_in(seconds(900));
            }
            Step::Payment(payment) => slot.or_default().1 = Some(payment.time),
        }
        Ok(())
    }

    fn on_timer(&mut self, slot: &mut Slot<Self::Value>, out: &mut impl Emit<u64>) -> Result<()> {
        if let Some((Some(order), paid)) = slot.remove()
            && paid.is_none_or(|paid| paid >= slot.time())
        {
            out.emit(order);
        }
        Ok(())
    }
}

/// Keeps a number for a minute. It sets no value for 0, and sets the timer of 1 again and again.
#[derive(Default)]
struct Recent;

impl Keyed for Recent {
    type In = u64;
    type Value = u64;
    type Out = ();

    fn update(&mut self, number: u64, slot: &mut Slot<u64>, _: &mut impl Emit<()>) -> Result<()> {
        if number > 0 {
            slot.set(number);
        }
        slot.set_timer_in(seconds(60));
        Ok(())
    }

    fn on_timer(&mut self, slot: &mut Slot<u64>, _: &mut impl Emit<()>) -> Result<()> {
        if slot.remove() == Some(1) {
            slot.set(1);
            slot.set_timer(slot.time());
        }
        Ok(())
    }
}

/// One for each key, `after` seconds after that key's order.
fn events(keys: impl Iterator<Item = u8>, after: i64) -> Vec<Event> {
    keys.map(|key| Event {
        time: Time::from_secs(i64::from(key) * 300 + after),
        key,
        id: key.into(),
    })
    .collect()
}

macro_rules! suite {
    ($($semantics:ident: $troubles:literal, $repeats:literal;)*) => {$(mod $semantics {
        use super::*;

        topology! {
            #[semantics($semantics)]
            topology Orders {
                #[event_time(time)]
                spout orders: Events = Shards::new([events(0..18, 0)]);
                #[event_time(time)]
                spout payments: Events = Shards::new([events((0..18).step_by(3), 899), events((1..18).step_by(3), 900)]);
                state unpaid: Opaque<u8, Unpaid>;
                sink alerts: LineSink<u64>;
                orders -> unpaid.Order by fields(key);
                payments -> unpaid.Payment by fields(key);
                unpaid -> alerts;
            }

            #[semantics($semantics)]
            topology Expiring {
                spout numbers: Numbers = Shards::new([]);
                state recent: Opaque<u64, Recent>;
                numbers -> recent by fields(self);
            }
        }

        #[test]
        fn an_order_without_a_payment_in_time_is_reported() {
            for seed in seeds(30) {
                let mut test = Orders::test();
                let alerts = test.collect::<u64>("alerts");
                test.seed(seed).faults($troubles).crashes($troubles).run().unwrap();
                let mut alerts = sorted(alerts.take());
                let expected = Vec::from_iter((0..18).filter(|id| id % 3 != 0));
                if $repeats {
                    // A replayed order may find its payment gone with the first try's timer.
                    alerts.dedup();
                    alerts.retain(|id| expected.contains(id));
                }
                assert_eq!(alerts, expected, "seed {seed}");
            }
        }

        #[test]
        fn a_timer_on_the_clock_is_stored_and_fires_in_a_later_run() {
            let mut test = Expiring::test();
            test.store(Memory::new()).feed_over_time("numbers", [1u64, 2].map(|n| (seconds(0), n)), seconds(100));
            let mut run = test.start().unwrap();
            run.advance(seconds(59)).unwrap();
            assert_eq!(run.stop().unwrap().recent.get(2).unwrap(), Some(2));
            let left = test.run().unwrap().recent.iter().collect::<Result<Vec<_>>>();
            assert_eq!(left.unwrap(), [(1, 1)]);
        }
    })*};
}

suite! {
    at_most_once: 0, false;
    at_least_once: 3, true;
    exactly_once: 3, false;
}

#[test]
fn a_timer_needs_a_value() {
    topology! {
        #[semantics(exactly_once)]
        topology Valueless {
            spout numbers: Numbers = Numbers::below(1);
            state recent: Opaque<u64, Recent>;
            numbers -> recent by fields(self);
        }
    }
    assert_says(&refusal(Valueless::test().run()), &["`recent`", "timer on a key without a value"]);
}

/// Sets timers 1 s and 100 s after its tuple. With `beats`, each timer sets one 30 s later.
struct Alarms {
    beats: bool,
}

impl Keyed for Alarms {
    type In = Event;
    type Value = ();
    type Out = Event;

    fn update(
        &mut self,
        event: Event,
        slot: &mut Slot<()>,
        _: &mut impl Emit<Event>,
    ) -> Result<()> {
        slot.set(());
        [1, 100].into_iter().for_each(|after| slot.add_timer(event.time + seconds(after)));
        Ok(())
    }

    fn on_timer(&mut self, slot: &mut Slot<()>, out: &mut impl Emit<Event>) -> Result<()> {
        out.emit(Event { time: slot.time(), key: 0, id: slot.time().as_secs() as u64 });
        if self.beats {
            slot.add_timer(slot.time() + seconds(30));
        }
        Ok(())
    }
}

topology! {
    #[semantics(exactly_once)]
    topology Ringing(args: (u8, bool)) {
        #[event_time(time, lag = "24h")]
        spout events: Events = Shards::new([events(0..args.0, 0)]);
        state alarms: Opaque<u8, Alarms> = Alarms { beats: args.1 };
        #[window("10s")]
        state windows: Opaque<u8, Ids>;
        sink closed: JsonLinesSink<Closed>;
        sink late: JsonLinesSink<Event>;
        events -> alarms by fields(key);
        alarms -> windows by fields(key);
        windows -> closed;
        windows.Late -> late;
    }
}

fn rings(keys: u8, beats: bool, seed: u64) -> Vec<u64> {
    let mut test = Ringing::test((keys, beats));
    let (closed, late) = (test.collect::<Closed>("closed"), test.collect::<Event>("late"));
    test.seed(seed).store(Memory::new()).finish(true).run().unwrap();
    assert_eq!(late.take(), [], "seed {seed}");
    sorted(closed.take().into_iter().flat_map(|window| window.value))
}

#[test]
fn timers_that_fire_in_steps_are_never_late_downstream() {
    let expected = Vec::from_iter((0..40).flat_map(|key| [key * 300 + 1, key * 300 + 100]));
    seeds(60).for_each(|seed| assert_eq!(rings(40, false, seed), expected, "seed {seed}"));
}

#[test]
fn at_the_end_time_runs_on_by_the_longest_delay_of_a_tuple() {
    seeds(10)
        .for_each(|seed| assert_eq!(rings(1, true, seed), [1, 31, 61, 91, 100], "seed {seed}"));
}
