//! Which task gets a tuple.

use stormglass::prelude::*;
use stormglass_tests::{Log, Numbers, Script, sorted};

use crate::{assert_says, refusal};

/// The task that got a tuple, the tuple, and how many tuples equal to it the task has had.
type Seen = (usize, u64, usize);

#[derive(Clone, Default)]
struct Args {
    script: Script,
    seen: Log<Seen>,
}

fn witness(args: &Args, task: stormglass::Task) -> Map<u64, ()> {
    let (seen, mut counts) = (args.seen.clone(), std::collections::HashMap::new());
    Map::new(move |number| {
        let count = counts.entry(number).or_insert(0);
        *count += 1;
        seen.push((task.index, number, *count));
    })
}

macro_rules! routed {
    ($numbers:expr, $tasks:literal tasks by $($grouping:tt)*) => {{
        topology! {
            #[semantics(at_least_once)]
            #[distributed]
            topology Routed(args: Args) {
                spout numbers: Script = args.script.clone();
                #[allow(idle_tasks)]
                #[parallelism($tasks)]
                bolt witness: Map<u64, ()> = witness(&args, task);
                numbers -> witness by $($grouping)*;
            }
        }
        let args = Args { script: Script::of($numbers), ..Args::default() };
        Routed::test(args.clone()).workers(3).run().map(|_| args.seen.take())
    }};
}

fn shares<const TASKS: usize>(seen: &[Seen]) -> [usize; TASKS] {
    std::array::from_fn(|task| seen.iter().filter(|seen| seen.0 == task).count())
}

#[test]
fn shuffle_is_even() {
    assert_eq!(shares(&routed!(0..30_000, 6 tasks by shuffle).unwrap()), [5000; 6]);
}

#[test]
fn all_reaches_each_task_once() {
    assert_eq!(shares(&routed!([1], 6 tasks by all).unwrap()), [1; 6]);
}

#[test]
fn fields_brings_equal_keys_together() {
    let seen = routed!([10, 20, 30, 10], 4 tasks by fields(self)).unwrap();
    assert_eq!(sorted(seen.iter().map(|s| (s.1, s.2))), [(10, 1), (10, 2), (20, 1), (30, 1)]);
    let spread = shares::<4>(&routed!(0..4000, 4 tasks by fields(self)).unwrap());
    assert!(spread.iter().all(|share| (900..1100).contains(share)), "{spread:?}");
}

#[test]
fn global_sends_all_to_one_task_in_order() {
    let seen = routed!([5; 4], 4 tasks by global).unwrap();
    assert_eq!(seen, [(0, 5, 1), (0, 5, 2), (0, 5, 3), (0, 5, 4)]);
}

#[test]
fn partial_key_alternates_between_two_tasks() {
    for key in 0..20 {
        let shares = shares::<6>(&routed!([key; 3], 6 tasks by partial_key(self)).unwrap());
        assert_eq!(sorted(shares), [0, 0, 0, 0, 1, 2], "key {key}");
    }
}

#[test]
fn local_groupings_stay_on_the_senders_worker() {
    // The spout is on the first of three workers, and so are tasks 0 and 3.
    assert_eq!(shares(&routed!(0..10, 6 tasks by local_or_shuffle).unwrap()), [5, 0, 0, 5, 0, 0]);
    let [first, 0, 0, second, 0, 0] = shares(&routed!(0..5000, 6 tasks by none).unwrap()) else {
        panic!()
    };
    assert!(first > 0 && second > 0 && first + second == 5000);
    // These two are on the other workers.
    assert_eq!(shares(&routed!(0..10, 2 tasks by local_or_shuffle).unwrap()), [5, 5]);
}

#[test]
fn custom_picks_the_task() {
    let seen = routed!(0..8, 4 tasks by custom(|n, tasks| *n as usize % tasks)).unwrap();
    assert!(seen.len() == 8 && seen.iter().all(|&(task, number, _)| task as u64 == number % 4));
    let message = refusal(routed!([1], 4 tasks by custom(|_, tasks| tasks)));
    assert_says(&message, &["`numbers`", "task 4", "0 to 3"]);
}

topology! {
    #[semantics(exactly_once)]
    #[distributed]
    topology Addressed(args: Args) {
        spout numbers: Numbers = Numbers::below(9);
        bolt address: Map<u64, Direct<u64>> = Map::new(|n| Direct::to(n as usize / 3, n));
        #[parallelism(3)]
        bolt witness: Map<u64, ()> = witness(&args, task);
        numbers -> address;
        address -> witness by direct;
    }
}

#[test]
fn direct_goes_where_the_emit_says() {
    let args = Args::default();
    Addressed::test(args.clone()).workers(2).run().unwrap();
    assert_eq!(args.seen.sorted(), Vec::from_iter((0..9).map(|n| (n as usize / 3, n, 1))));
}

#[test]
fn a_tuple_that_stays_in_its_process_need_not_be_serializable() {
    struct Plain(u64);

    topology! {
        #[semantics(exactly_once)]
        #[distributed]
        topology Near {
            spout numbers: Numbers = Numbers::below(20);
            bolt wrap: Map<u64, Plain> = Map::new(Plain);
            #[blocking]
            bolt pass: Map<Plain, Plain> = Map::new(|plain| plain);
            bolt pass_again: Map<Plain, Plain> = Map::new(|plain| plain);
            state counts: Transactional<u64, Count>;
            numbers -> wrap by shuffle;
            wrap -> pass;
            pass -> pass_again by local_or_shuffle;
            pass_again -> counts by fields(0);
        }
    }
    assert_eq!(Near::test().workers(4).run().unwrap().counts.iter().count(), 20);
}
