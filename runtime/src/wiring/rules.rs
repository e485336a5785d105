//! The bounds behind the checks on types. The messages are the macro's, since they name nodes.

use super::witness::{Of, Parts, Passed, of};
use crate::{
    Direct, NonTransactional, Opaque, OpaqueSpout, Time, Transactional, TransactionalSpout,
    state::kind::tag,
};

pub trait Same<Other: ?Sized> {}

impl<T: ?Sized> Same<T> for T {}

pub trait IsNothing {}

impl IsNothing for () {}

pub trait IsDirect {}

impl<T> IsDirect for Direct<T> {}

pub trait IsTime: Copy + Into<Time> {}

impl<T: Copy + Into<Time>> IsTime for T {}

/// A kind of spout that puts every tuple in exactly one committed batch.
pub trait Replays {
    type Verdict;
}

impl Replays for TransactionalSpout {
    type Verdict = Passed;
}

impl Replays for OpaqueSpout {
    type Verdict = Passed;
}

/// The verdict on a kind that has been checked already.
pub fn replays<K: Replays>(_: Of<K>) -> Of<K::Verdict> {
    of()
}

/// A kind of state that can tell a replayed batch.
pub trait KeepsTxid {}

impl KeepsTxid for tag::Transactional {}
impl KeepsTxid for tag::Opaque {}

/// A kind of state that is exact behind this kind of spout.
pub trait Follows<Spout: ?Sized> {}

impl Follows<TransactionalSpout> for tag::Transactional {}
impl<Spout: ?Sized> Follows<Spout> for tag::Opaque {}

/// A kind of state that does not need the same inputs on a replay.
pub trait TakesOtherReplays {}

impl TakesOtherReplays for tag::Opaque {}

macro_rules! parts {
    ($($kind:ident),*) => {$(
        impl<K, L> Parts for $kind<K, L> {
            type Key = K;
            type Logic = L;
        }
    )*};
}

parts!(Transactional, Opaque, NonTransactional);
