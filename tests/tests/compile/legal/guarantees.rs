//! The pairs of spout and state that each guarantee allows.

use stormglass::{NonTransactionalSpout, prelude::*};

use super::Numbers;

macro_rules! total {
    ($semantics:ident, $spout:ty, $state:ident) => {{
        topology! {
            #[semantics($semantics)]
            topology Pair {
                spout numbers: Numbers<$spout>;
                state total: $state<(), Count>;
                numbers -> total by global;
            }
        }
        Pair::test().run().unwrap().total.get(()).unwrap()
    }};
}

#[test]
fn three_pairs_are_exact() {
    assert_eq!(total!(exactly_once, TransactionalSpout, Transactional), Some(6));
    assert_eq!(total!(exactly_once, TransactionalSpout, Opaque), Some(6));
    assert_eq!(total!(exactly_once, OpaqueSpout, Opaque), Some(6));
}

#[test]
fn the_weaker_guarantees_allow_the_others() {
    assert_eq!(total!(at_least_once, OpaqueSpout, Transactional), Some(6));
    assert_eq!(total!(at_most_once, NonTransactionalSpout, NonTransactional), Some(6));
}

topology! {
    #[semantics(exactly_once)]
    topology Apart {
        spout exact: Numbers;
        spout opaque: Numbers<OpaqueSpout>;
        #[tick("1s")]
        bolt audit: Filter<u32> = Filter::new(|_| true);
        state skips: Transactional<(), Count>;
        state both: Opaque<(), Count>;

        exact -> skips by global;
        exact -> both by global;
        opaque -> both by global;
        #[unanchored]
        exact -> audit;
        audit -> _;
    }
}

#[test]
fn only_what_is_upstream_of_a_state_counts() -> Result<()> {
    let done = Apart::test().run()?;
    assert_eq!((done.skips.get(())?, done.both.get(())?), (Some(6), Some(12)));
    Ok(())
}
