//! The bounds behind the checks on types. The messages are the macro's, since they name nodes.

use std::time::Duration;

use crate::{
    Direct, Error, Opaque, OpaqueSpout, PartitionedSpout, Period, Result, Time, Transactional,
    TransactionalSpout,
};

pub trait Same<Other: ?Sized> {}

impl<T: ?Sized> Same<T> for T {}

pub trait IsNothing {}

impl IsNothing for () {}
/// It need not be routed.
impl<K, V> IsNothing for crate::library::changes::Changes<K, V> {}

pub trait IsDirect {}

impl<T> IsDirect for Direct<T> {}

pub trait IsTime: Copy + Into<Time> {}

impl<T: Copy + Into<Time>> IsTime for T {}

/// The function of a `custom` grouping.
pub trait Picks<Tuple: ?Sized> {}

impl<Tuple, F: FnMut(&Tuple, usize) -> usize> Picks<Tuple> for F {}

/// An enum that `Wrap` makes from one field.
pub trait HasVariant<Wrap: ?Sized, Field: ?Sized> {}

impl<T, Wrap: Fn(Field) -> T, Field> HasVariant<Wrap, Field> for T {}

/// The expression of an option that is a `T`.
pub trait Amount<T> {
    fn amount(self, name: &str) -> Result<T>;
}

impl Amount<Duration> for Duration {
    fn amount(self, _: &str) -> Result<Duration> {
        Ok(self)
    }
}

impl<T: Into<Option<Duration>>> Amount<Option<Duration>> for T {
    fn amount(self, _: &str) -> Result<Option<Duration>> {
        Ok(self.into())
    }
}

impl Amount<Period> for Period {
    fn amount(self, _: &str) -> Result<Period> {
        Ok(self)
    }
}

impl<T: AsRef<str>> Amount<String> for T {
    fn amount(self, _: &str) -> Result<String> {
        Ok(self.as_ref().into())
    }
}

macro_rules! whole_numbers {
    ($($number:ty),*) => {$(
        impl Amount<u32> for $number {
            fn amount(self, name: &str) -> Result<u32> {
                u32::try_from(self).map_err(|_| {
                    Error::permanent(format_args!("`{name}` is {self}, which is out of range"))
                })
            }
        }
    )*};
}

whole_numbers!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);

/// A spout that puts every tuple in exactly one committed batch.
pub trait Replays {}

impl<S: PartitionedSpout<Kind: ReplaysAs>> Replays for S {}

pub trait ReplaysAs {}

impl ReplaysAs for TransactionalSpout {}
impl ReplaysAs for OpaqueSpout {}

/// A state that can tell when the spout replays a batch.
pub trait KeepsTxid<Spout: ?Sized> {}

impl<K, L, S: ?Sized> KeepsTxid<S> for Transactional<K, L> {}
impl<K, L, S: ?Sized> KeepsTxid<S> for Opaque<K, L> {}

/// A state that is exact behind the spout.
pub trait Follows<Spout: ?Sized> {}

impl<K, L, S: PartitionedSpout<Kind: Same<TransactionalSpout>>> Follows<S> for Transactional<K, L> {}
impl<K, L, S: ?Sized> Follows<S> for Opaque<K, L> {}

/// A state that does not need the same inputs on a replay.
pub trait TakesOtherReplays {}

impl<K, L> TakesOtherReplays for Opaque<K, L> {}
