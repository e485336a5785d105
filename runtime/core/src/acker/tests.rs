use super::*;
use crate::{Cause, Error};

fn failure(error: Error) -> Failure {
    Failure::new("bolt", Cause::Error, error)
}

/// An outstanding tuple: an id in each tree that it is anchored to.
type Tuple = Vec<(Root, u64)>;

/// Grows random trees on several tasks, whose reports arrive in any order between the tasks.
fn random_trees(seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut acker = Acker::of_tuples();
    let mut channels: Vec<VecDeque<Acks>> = (0..rng.usize(1..5)).map(|_| VecDeque::new()).collect();
    let mut outstanding: Vec<Tuple> = Vec::new();
    let mut roots = Vec::new();
    for index in 0..rng.usize(1..6) {
        let guard = rng.u64(1..);
        let root = Root { owner: 0, serial: acker.open(index, History::new(1), 1, guard) };
        outstanding.push(vec![(root, guard)]);
        roots.push(root);
    }
    let (mut failed, mut callbacks) = (vec![false; roots.len()], vec![0; roots.len()]);
    let mut budget = rng.usize(0..60);
    while !outstanding.is_empty() || channels.iter().any(|channel| !channel.is_empty()) {
        let channel = rng.usize(..channels.len());
        if outstanding.is_empty() || rng.bool() {
            channels[channel].pop_front().into_iter().for_each(|acks| acker.apply(acks).unwrap());
        } else {
            let mut inputs = Tuple::new();
            for _ in 0..rng.usize(1..=outstanding.len().min(3)) {
                inputs.extend(outstanding.swap_remove(rng.usize(..outstanding.len())));
            }
            let mut acks = Acks::default();
            for _ in 0..rng.usize(0..=budget.min(3)) {
                budget -= 1;
                let child: Tuple = inputs.iter().map(|&(root, _)| (root, rng.u64(1..))).collect();
                child.iter().for_each(|&(root, id)| acks.toggle(root, id));
                outstanding.push(child[..child.len().min(6)].to_vec());
                child.iter().skip(6).for_each(|&(root, id)| acks.toggle(root, id));
            }
            let fails = rng.u8(..20) == 0;
            for &(root, id) in &inputs {
                acks.toggle(root, id);
                if fails {
                    failed[roots.iter().position(|r| *r == root).unwrap()] = true;
                    let anchor = Anchor { root, part: Anchor::WHOLE };
                    acks.events.push((anchor, Event::Failed(failure(Error::new("no")))));
                }
            }
            channels[channel].push_back(acks);
        }
        while let Some(tree) = acker.next_ended() {
            callbacks[tree.payload] += 1;
            assert_eq!(!tree.failures.is_empty(), failed[tree.payload], "seed {seed}");
            let open = outstanding.iter().flatten().any(|(root, _)| *root == roots[tree.payload]);
            assert!(!(tree.failures.is_empty() && open), "seed {seed}: acked too early");
        }
    }
    assert_eq!(callbacks, vec![1; roots.len()], "seed {seed}");
}

#[test]
fn each_root_ends_once_and_is_never_acked_early() {
    (0..5000).for_each(random_trees);
}

#[test]
fn a_failure_wins_in_every_order() {
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        for mut acker in [Acker::of_tuples(), Acker::of_ranges()] {
            let root = Root { owner: 0, serial: acker.open((), History::new(1), 1, 1 ^ 2 ^ 4) };
            for tuple in order {
                let mut acks = Acks::default();
                acks.toggle(root, 1 << tuple);
                if tuple == 0 {
                    let event = Event::Failed(failure(Error::new("no")));
                    acks.events.push((Anchor { root, part: 0 }, event));
                }
                acker.apply(acks).unwrap();
            }
            assert_eq!(acker.next_ended().unwrap().failures.len(), 1);
            assert_eq!(acker.pending(), 0);
        }
    }
}

#[test]
fn an_outage_spends_no_retry_and_a_permanent_error_skips_them() {
    let mut history = History::new(1);
    for _ in 0..100 {
        let wait = history.judge_call(failure(Error::unavailable("down")), 1).unwrap();
        assert!(wait <= Duration::from_secs(5));
    }
    assert!(history.judge_call(failure(Error::new("no")), 1).is_ok());
    let fatal = history.judge_call(failure(Error::new("no")), 1).unwrap_err();
    assert_eq!(fatal.to_string(), "`bolt` failed: no (tried 2 times)");
    assert!(History::new(1).judge_call(failure(Error::permanent("bad")), 9).is_err());
}
