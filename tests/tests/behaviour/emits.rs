//! At least once, what keyed logic emits reaches its end, though a replay does not emit it again.

use std::collections::BTreeSet;

use stormglass::{prelude::*, store::Memory};
use stormglass_tests::{Log, Numbers, Shards, seeds, sorted};

use crate::{assert_says, refusal};

/// As in the manual.
#[derive(Default)]
struct Distinct;

impl Keyed for Distinct {
    type In = u64;
    type Value = ();
    type Out = u64;

    fn update(&mut self, id: u64, seen: &mut Slot<()>, out: &mut impl Emit<u64>) -> Result<()> {
        if seen.get().is_none() {
            seen.set(());
            out.emit(id);
        }
        Ok(())
    }
}

/// Fails the number 7 this many times in all.
#[derive(Clone)]
struct Fussy(Log<()>, usize);

impl Bolt for Fussy {
    type In = u64;
    type Out = u64;

    fn execute(&mut self, id: u64, out: &mut impl Emit<u64>) -> Result<()> {
        if id == 7 && self.0.sorted().len() < self.1 {
            self.0.push(());
            return Err(Error::new("not 7"));
        }
        out.emit(id);
        Ok(())
    }
}

fn ids() -> Numbers {
    Shards::new([(0..30).collect(), (0..40).rev().collect()])
}

topology! {
    #[semantics(at_least_once, retries = 3)]
    topology Firsts(fussy: Fussy) {
        spout ids: Numbers = ids();
        state distinct: Opaque<u64, Distinct>;
        bolt check: Fussy = Fussy::clone(&fussy);
        state again: Transactional<u64, Distinct>;
        state counts: Opaque<u64, Count>;
        sink output: LineSink<u64>;
        ids -> distinct by fields(self);
        distinct -> check;
        check -> counts by fields(self);
        check -> again by fields(self);
        again -> output;
    }

    #[semantics(at_least_once, retries = 1)]
    topology Lenient {
        spout ids: Numbers = Numbers::below(20);
        state distinct: Opaque<u64, Distinct>;
        bolt check: Fussy = Fussy(Log::default(), usize::MAX);
        bolt open: Map<DeadLetter<u64>, u64> = Map::new(|letter: DeadLetter<u64>| letter.tuple);
        sink output: LineSink<u64>;
        sink dead: LineSink<u64>;
        ids -> distinct by fields(self);
        distinct -> check;
        check -> output;
        #[dead_letters]
        ids -> open;
        open -> dead;
    }
}

#[test]
fn no_id_vanishes_through_failures_and_crashes() {
    for seed in seeds(150) {
        let mut test = Firsts::test(Fussy(Log::default(), 1));
        let (output, troubles) = (test.collect::<u64>("output"), seed as u32 % 5);
        let done = test.seed(seed).faults(troubles).crashes(troubles).run().unwrap();
        let counted = done.counts.iter().map(|entry| entry.unwrap().0);
        assert_eq!(sorted(counted), Vec::from_iter(0..40), "seed {seed}");
        assert_eq!(BTreeSet::from_iter(output.take()), BTreeSet::from_iter(0..40), "seed {seed}");
    }
}

#[test]
fn the_test_kit_follows_what_a_state_emits() {
    let mut test = Firsts::test(Fussy(Log::default(), 0));
    let _output = test.collect::<u64>("output");
    test.check(seeds(20)).unwrap();
}

#[test]
fn output_that_stops_a_run_waits_in_the_store_for_the_mended_program() {
    let store = Memory::new();
    let mut broken = Firsts::test(Fussy(Log::default(), usize::MAX));
    let before = broken.collect::<u64>("output");
    assert_says(&refusal(broken.store(store.clone()).run()), &["`check`", "not 7"]);
    let mut mended = Firsts::test(Fussy(Log::default(), 0));
    let after = mended.collect::<u64>("output");
    mended.store(store).run().unwrap();
    assert_eq!(
        BTreeSet::from_iter([before.take(), after.take()].concat()),
        BTreeSet::from_iter(0..40)
    );
}

#[test]
fn output_that_is_given_up_makes_a_dead_letter_of_its_input() {
    for seed in seeds(40) {
        let mut test = Lenient::test();
        let [output, dead] = ["output", "dead"].map(|sink| test.collect::<u64>(sink));
        test.seed(seed).faults(2).run().unwrap();
        let [output, dead] = [output, dead].map(|sink| BTreeSet::from_iter(sink.take()));
        assert_eq!(
            (output, dead),
            ((0..20).filter(|&id| id != 7).collect(), [7].into()),
            "seed {seed}"
        );
    }
}
