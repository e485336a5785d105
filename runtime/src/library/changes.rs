//! An aggregate without windows whose keys expire, or that has the stream `Changed`.

use std::marker::PhantomData;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use stormglass_core::internal::{
    api::{Lend, from_sort_key, from_text, halt, to_text},
    logic::{Aggregating, Machine, Takes},
};

use crate::{Emit, Fold, OwnedKey, Result, Shape, Slot, Time};

/// The streams of an aggregate.
#[doc(hidden)]
pub enum Changes<K, V> {
    Changed((K, V)),
}

/// A key is written as a store has it, since its type need not be serializable.
impl<K: OwnedKey, V: Serialize> Serialize for Changes<K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self::Changed((key, value)) = self;
        let key = to_text::<K::Shape>(&<K::Shape as Shape>::own(key.view()));
        (key.map_err(ser::Error::custom)?, value).serialize(serializer)
    }
}

impl<'de, K: OwnedKey, V: Deserialize<'de>> Deserialize<'de> for Changes<K, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (key, value) = <(String, V)>::deserialize(deserializer)?;
        let key = from_text::<K::Shape>(&key).map_err(de::Error::custom)?;
        Ok(Self::Changed((K::from_view(<K::Shape as Shape>::lend(&key)), value)))
    }
}

/// Runs the aggregate `A` on keys of type `K`, and knows the time of their tuples.
#[doc(hidden)]
pub struct Changing<K, A>(pub Aggregating<A>, pub PhantomData<fn(K)>);

impl<S: Shape, K: OwnedKey, A: Fold> Machine<S> for Changing<K, A> {
    /// The time is in microseconds.
    type Item = (i64, A::Partial);
    type Sent = Self::Item;
    type Value = A::Partial;
    type Out = Changes<K, A::Value>;
    type Combiner = A;

    const TELLS: bool = true;

    fn name() -> String {
        A::stored_name()
    }

    fn combiner(make: impl FnOnce() -> Result<Self>) -> Result<A> {
        Ok(make()?.0.0)
    }

    #[inline]
    fn combines(_: &A, _: Time, _: Time) -> bool {
        true
    }

    #[inline]
    fn merge(aggregate: &A, item: &mut Self::Item, (time, partial): Self::Item) {
        item.0 = item.0.max(time);
        aggregate.merge(&mut item.1, partial);
    }

    #[inline]
    fn newest(item: &Self::Item) -> Option<Time> {
        Some(Time::from_micros(item.0))
    }

    #[inline]
    fn apply(
        &mut self,
        (_, partial): Self::Item,
        slot: &mut Slot<'_, A::Partial>,
        _: &mut impl Emit<Self::Out>,
    ) -> Result<()> {
        self.0.add(partial, slot);
        Ok(())
    }

    fn tell(
        &mut self,
        key: &[u8],
        slot: &mut Slot<'_, A::Partial>,
        out: &mut impl Emit<Self::Out>,
    ) -> Result<()> {
        if let Some(partial) = slot.get() {
            let key = K::from_view(<K::Shape as Shape>::lend(&from_sort_key::<K::Shape>(key)));
            // Another try would fail too.
            let value = A::finish(partial.clone()).unwrap_or_else(|error| halt(error));
            out.emit(Changes::Changed((key, value)));
        }
        Ok(())
    }
}

impl<S: Shape, K: OwnedKey, A: Fold, T: Lend<A::In>> Takes<S, T> for Changing<K, A> {
    #[inline]
    fn item(aggregate: &A, tuple: T, time: Time) -> Self::Item {
        (time.as_micros(), aggregate.start(tuple.lend(), time))
    }

    #[inline]
    fn include(aggregate: &A, item: &mut Self::Item, tuple: T, time: Time) {
        item.0 = item.0.max(time.as_micros());
        aggregate.include(&mut item.1, tuple.lend(), time);
    }
}
