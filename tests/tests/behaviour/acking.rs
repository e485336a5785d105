//! Tuple trees, with the cases from Storm's own tests.

use stormglass::{Cause, prelude::*};
use stormglass_tests::{Callback, Log, Script, seeds};

use crate::{assert_says, refusal, seconds};

/// Holds `size` tuples, emits one that is anchored to each of them `anchors` times, and acks them.
struct Gather {
    size: usize,
    anchors: usize,
    held: Vec<Held>,
}

impl Bolt for Gather {
    type In = u64;
    type Out = u64;

    fn execute(&mut self, number: u64, out: &mut impl Emit<u64>) -> Result<()> {
        self.held.push(out.hold());
        if self.held.len() == self.size {
            out.emit_anchored(self.held.iter().cycle().take(self.size * self.anchors), number);
            self.held.drain(..).for_each(Held::ack);
        }
        Ok(())
    }
}

/// Keeps the handle of tuple 2. With ticks, it extends it.
#[derive(Default)]
struct KeepTwo(Vec<Held>);

impl Bolt for KeepTwo {
    type In = u64;
    type Out = ();

    fn execute(&mut self, number: u64, out: &mut impl Emit<()>) -> Result<()> {
        self.0.extend((number == 2).then(|| out.hold()));
        Ok(())
    }

    fn tick(&mut self, _: &mut impl Emit<()>) -> Result<()> {
        self.0.iter().for_each(Held::extend);
        Ok(())
    }
}

/// Holds every tuple until it is asked to flush.
#[derive(Default)]
struct Buffer(Vec<Held>);

impl Bolt for Buffer {
    type In = u64;
    type Out = ();

    fn execute(&mut self, _: u64, out: &mut impl Emit<()>) -> Result<()> {
        self.0.push(out.hold());
        Ok(())
    }

    fn flush(&mut self, _: &mut impl Emit<()>) -> Result<()> {
        self.0.drain(..).for_each(Held::ack);
        Ok(())
    }
}

/// Fails the first tuple that any of its clones gets, if it is the chosen one.
struct FailOnce(Log<()>, bool);

impl Bolt for FailOnce {
    type In = u64;
    type Out = ();

    fn execute(&mut self, _: u64, _: &mut impl Emit<()>) -> Result<()> {
        if self.1 && self.0.take().pop().is_some() { Err(Error::new("once")) } else { Ok(()) }
    }
}

struct Untracked(u64);

impl Spout for Untracked {
    type Out = u64;
    type Id = ();

    fn next(&mut self, out: &mut SpoutOutput<(), u64>) -> Result<Next> {
        out.emit_untracked(self.0);
        Ok(Next::Exhausted)
    }

    fn ack(&mut self, (): ()) {
        panic!("an untracked tuple has no callback");
    }
}

fn fail_always() -> Map<u64, ()> {
    Map::new(|_| panic!("always"))
}

topology! {
    #[semantics(at_least_once)]
    topology Branches(script: Script) {
        spout numbers: Script = Script::clone(&script);
        bolt left: Map<u64, u64> = Map::new(|n| n);
        bolt right: Map<u64, u64> = Map::new(|n| n);
        bolt gather: Gather = Gather { size: 4, anchors: 1, held: Vec::new() };
        bolt end: Map<u64, ()> = Map::new(drop);
        numbers -> left by shuffle;
        numbers -> right by shuffle;
        left -> gather by global;
        right -> gather by global;
        gather -> end by shuffle;
    }

    #[semantics(at_least_once)]
    topology AnchoredTwice(script: Script) {
        spout numbers: Script = Script::clone(&script);
        bolt twice: Gather = Gather { size: 1, anchors: 2, held: Vec::new() };
        bolt end: Map<u64, ()> = Map::new(drop);
        numbers -> twice by shuffle;
        twice -> end by shuffle;
    }

    #[semantics(at_least_once, timeout = "10s")]
    topology Forgetful(script: Script) {
        spout numbers: Script = Script::clone(&script);
        bolt keeper: KeepTwo;
        numbers -> keeper;
    }

    #[semantics(at_least_once, timeout = "10s")]
    topology Extending(script: Script) {
        spout numbers: Script = Script::clone(&script);
        #[tick("3s")]
        bolt keeper: KeepTwo;
        numbers -> keeper;
    }

    #[semantics(at_least_once, max_pending = 3, timeout = "1h")]
    topology Stalling(script: Script) {
        spout numbers: Script = Script::clone(&script);
        bolt buffer: Buffer;
        numbers -> buffer by shuffle;
    }

    #[semantics(at_least_once)]
    topology OneOfFive(args: (Script, Log<()>, usize)) {
        spout numbers: Script = args.0.clone();
        #[parallelism(5)]
        bolt judges: FailOnce = FailOnce(args.1.clone(), task.index == args.2);
        numbers -> judges by all;
    }

    #[semantics(at_least_once)]
    topology Alone(script: Script) {
        spout numbers: Script = Script::clone(&script);
        numbers -> _;
    }

    #[semantics(at_most_once)]
    topology NothingTracked(script: Script) {
        spout numbers: Script = Script::clone(&script);
        bolt broken: Map<u64, ()> = fail_always();
        numbers -> broken;
    }

    #[semantics(at_least_once)]
    topology PartlyTracked(script: Script) {
        spout numbers: Script = Script::clone(&script);
        spout loose: Untracked = Untracked(7);
        bolt broken: Map<u64, ()> = fail_always();
        #[unanchored]
        numbers -> broken;
        loose -> broken;
    }

    #[semantics(exactly_once)]
    topology HoldsPastTheBatch(script: Script) {
        spout numbers: Script = Script::clone(&script);
        bolt keeper: KeepTwo;
        numbers -> keeper;
    }
}

/// Feeds each group in turn, and gives the acks that came within two seconds of it.
fn acks_after_each<S>(
    test: &mut stormglass::Test<S>,
    script: &Script,
    groups: &[&[u64]],
) -> Vec<Vec<u64>> {
    let mut run = test.workers(2).start().unwrap();
    let acks = groups.iter().map(|&group| {
        script.feed(group.iter().copied());
        run.advance(seconds(2)).unwrap();
        let (acks, fails) = script.outcomes();
        assert!(fails.is_empty(), "{fails:?}");
        acks
    });
    acks.collect()
}

#[test]
fn a_tuple_anchored_to_several_keeps_all_their_trees_open() {
    let script = Script::endless();
    let acks = acks_after_each(&mut Branches::test(script.clone()), &script, &[&[1], &[2]]);
    assert_eq!(acks, [vec![], vec![1, 2]]);
}

#[test]
fn two_anchors_to_one_input_do_not_cancel_out() {
    let script = Script::endless();
    let acks =
        acks_after_each(&mut AnchoredTwice::test(script.clone()), &script, &[&[1], &[2, 3, 4]]);
    assert_eq!(acks, [vec![1], vec![2, 3, 4]]);
}

#[test]
fn a_spout_without_a_subscriber_is_acked_at_once() {
    let script = Script::endless();
    assert_eq!(acks_after_each(&mut Alone::test(script.clone()), &script, &[&[1]]), [[1]]);
}

#[test]
fn a_held_tuple_times_out_and_its_holder_is_named() {
    let script = Script::endless();
    script.feed([1, 2, 3]);
    let mut run = Forgetful::test(script.clone()).start().unwrap();
    run.advance(seconds(9)).unwrap();
    assert_eq!(script.outcomes(), (vec![1, 3], vec![]));
    run.advance(seconds(12)).unwrap();
    let [Callback::Fail(2, Cause::Timeout, message)] = &script.callbacks.take()[..] else {
        panic!()
    };
    assert_says(message, &["`numbers` timed out", "within 10s", "`keeper` held"]);
}

#[test]
fn a_holder_can_extend_the_timeout() {
    let script = Script::endless();
    script.feed([1, 2]);
    Extending::test(script.clone()).start().unwrap().advance(seconds(100)).unwrap();
    assert_eq!(script.outcomes(), (vec![1], vec![]));
}

#[test]
fn a_stalled_spout_asks_holders_to_flush() {
    let script = Script::endless();
    script.feed(0..300);
    Stalling::test(script.clone()).workers(2).start().unwrap().advance(seconds(1)).unwrap();
    // Fewer than `max_pending` do not stall it, and so may still be held.
    let (acks, fails) = script.outcomes();
    assert_eq!((&acks[..298], &fails[..]), (&Vec::from_iter(0..298)[..], &[][..]));
}

#[test]
fn one_failure_wins_over_any_order_of_acks() {
    for seed in seeds(30) {
        let (script, once) = (Script::of([9]), Log::default());
        once.push(());
        OneOfFive::test((script.clone(), once, seed as usize % 5)).seed(seed).run().unwrap();
        let failed = Callback::Fail(9, Cause::Error, "`judges` failed: once".into());
        assert_eq!(script.callbacks.take(), [failed, Callback::Ack(9)], "seed {seed}");
    }
}

#[test]
fn at_most_once_acks_after_the_emit_and_replays_nothing() {
    let script = Script::of([1, 2]);
    let done = NothingTracked::test(script.clone()).run().unwrap();
    assert_eq!(script.outcomes(), (vec![1, 2], vec![]));
    assert_eq!(done.counters("broken").unwrap().failed, 2);
}

#[test]
fn untracked_emits_and_unanchored_edges_leave_the_tree() {
    let script = Script::of([1, 2]);
    let done = PartlyTracked::test(script.clone()).run().unwrap();
    assert_eq!(script.outcomes(), (vec![1, 2], vec![]));
    assert_eq!(done.counters("broken").unwrap().failed, 3);
}

#[test]
fn exactly_once_refuses_a_handle_that_outlives_its_batch() {
    let message = refusal(HoldsPastTheBatch::test(Script::of([2])).run());
    assert_says(&message, &["`keeper` failed", "still holds a tuple", "`flush`"]);
}
