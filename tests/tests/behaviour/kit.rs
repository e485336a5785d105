//! The test kit finds the bolts that break exactly once.

use stormglass::prelude::*;
use stormglass_tests::{Numbers, Shards};

use crate::{assert_says, refusal};

#[derive(Clone, Copy)]
enum Habit {
    Pure,
    Random,
    KeepsATotal,
}

struct Step(Habit, u64);

impl Bolt for Step {
    type In = u64;
    type Out = u64;

    fn execute(&mut self, number: u64, out: &mut impl Emit<u64>) -> Result<()> {
        self.1 += number;
        let emitted = match self.0 {
            Habit::Pure => number,
            Habit::Random => out.random() % 100,
            Habit::KeepsATotal => self.1,
        };
        out.emit(emitted);
        Ok(())
    }
}

topology! {
    #[semantics(exactly_once)]
    topology Highest(habit: Habit) {
        spout numbers: Numbers = Shards::new([]);
        bolt step: Step = Step(*habit, 0);
        state highest: Transactional<(), Max<u64>>;
        numbers -> step by global;
        step -> highest by global;
    }
}

fn test(habit: Habit) -> stormglass::Test<HighestStates> {
    let mut test = Highest::test(habit);
    test.feed("numbers", 0..20u64);
    test
}

#[test]
fn a_pure_bolt_passes() {
    test(Habit::Pure).check(0..100).unwrap();
    test(Habit::Pure).check_by(0..20, |done| done.highest.get(())).unwrap();
}

#[test]
fn a_bad_habit_is_exposed_with_a_seed_that_replays_it() {
    for habit in [Habit::Random, Habit::KeepsATotal] {
        let message = refusal(test(habit).check(0..100));
        assert_says(&message, &["`highest` has", "without faults"]);
        let seed: u64 = message
            .strip_prefix("seed ")
            .and_then(|rest| rest.split(':').next()?.parse().ok())
            .unwrap();
        assert_eq!(refusal(test(habit).check(seed..seed + 1)), message);
        assert_says(
            &refusal(test(habit).check_by(0..100, |done| done.highest.get(()))),
            &["seed", "the result is"],
        );
    }
}

#[test]
#[should_panic(expected = "the spout `numbers` emits `u64`, but the test feeds it `i32`")]
fn a_list_of_the_wrong_type_is_named() {
    Highest::test(Habit::Pure).feed("numbers", [1]);
}
