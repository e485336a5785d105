//! Spouts that break their contract stop the run, and lose nothing.

use std::ops::Range;

use stormglass::prelude::*;

use crate::{assert_says, refusal};

/// Hands a failed tuple to its next `next`, as a spout in Storm would.
struct Requeuing {
    queue: Vec<u64>,
    says_so: bool,
    done: bool,
}

impl Spout for Requeuing {
    type Out = u64;
    type Id = u64;

    fn next(&mut self, out: &mut SpoutOutput<u64, u64>) -> Result<Next> {
        self.queue.drain(..).for_each(|number| out.emit(number, number));
        Ok(if self.done { Next::Exhausted } else { Next::Idle })
    }

    fn ack(&mut self, _: u64) {
        self.done = true;
    }

    fn fail(&mut self, id: u64, _: &Failure, out: &mut SpoutOutput<u64, u64>) -> Result<()> {
        self.queue.push(id + 1);
        if self.says_so {
            out.skip_replay();
        }
        Ok(())
    }
}

#[derive(Default)]
struct EvenOnly;

impl Bolt for EvenOnly {
    type In = u64;
    type Out = ();

    fn execute(&mut self, number: u64, _: &mut impl Emit<()>) -> Result<()> {
        if number.is_multiple_of(2) { Ok(()) } else { Err(Error::new("it is odd")) }
    }
}

struct Stuck(u64);

impl PartitionedSpout for Stuck {
    type Out = u64;
    type Kind = TransactionalSpout;
    type Position = u64;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["north".into()])
    }

    fn cut(&mut self, _: &str, _: &u64) -> Result<Cut<u64>> {
        Ok(Cut::Until(self.0))
    }

    fn read(&mut self, _: &str, range: Range<u64>, out: &mut Vec<u64>) -> Result<()> {
        out.extend(range);
        Ok(())
    }
}

topology! {
    #[semantics(at_least_once)]
    topology Requeued(says_so: bool) {
        spout queue: Requeuing = Requeuing { queue: vec![1], says_so: *says_so, done: false };
        bolt even: EvenOnly;
        queue -> even;
    }

    #[semantics(exactly_once)]
    topology Standing(end: u64) {
        spout stuck: Stuck = Stuck(*end);
        stuck -> _;
    }
}

#[test]
fn a_fail_that_emits_nothing_must_say_so() {
    let message = refusal(Requeued::test(false).run());
    assert_says(&message, &["`queue`", "emitted nothing", "it is odd", "skip_replay"]);
    let counters = Requeued::test(true).run().unwrap().counters("queue").unwrap();
    assert_eq!((counters.emitted, counters.acked, counters.replayed), (2, 1, 0));
}

#[test]
fn a_cut_that_does_not_advance_is_refused() {
    for end in [0, 5] {
        let message = refusal(Standing::test(end).run());
        assert_says(&message, &["`stuck`", "north", "where it began", "Cut::Exhausted"]);
    }
}
