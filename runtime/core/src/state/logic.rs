//! One form for all state logic, so that one operator runs aggregates, keyed logic and windows.

use serde::{Serialize, de::DeserializeOwned};

use crate::api::{Emit, Fold, Keyed, Lend, Result, Shape, Slot, Time};

/// State logic on keys of shape `S`.
pub trait Machine<S: Shape>: Sized + 'static {
    /// What a sender passes on for a key: a tuple, or a partial aggregate.
    type Item: 'static;
    /// The type of the user's that an item holds, for a compile error to name.
    type Sent;
    /// What is stored for a key.
    type Value: Serialize + DeserializeOwned + 'static;
    type Out: 'static;
    /// What a sender needs to make and merge items.
    type Combiner: 'static;

    /// Whether it is more than an aggregate, and so may have timers.
    const TIMERS: bool = true;
    /// Whether senders ever combine its tuples.
    const COMBINES: bool = true;
    /// Whether its timers close windows, so that the end of the input fires them all.
    const WINDOWED: bool = false;
    /// Whether it has anything to [`tell`](Self::tell).
    const TELLS: bool = false;
    /// Whether its result depends on the order of its tuples.
    const NEEDS_ORDER: bool = false;

    /// What a store knows the logic by.
    fn name() -> String;

    /// Calls `make` only if senders need the user's logic.
    fn combiner(make: impl FnOnce() -> Result<Self>) -> Result<Self::Combiner>;

    /// Whether a sender may [`merge`](Self::merge) a tuple of this time with others of its key. No
    /// window that ends after `watermark` has closed.
    #[inline]
    fn combines(_: &Self::Combiner, _time: Time, _watermark: Time) -> bool {
        false
    }

    /// Both items are [partial](Takes::partial) results.
    fn merge(_: &Self::Combiner, _item: &mut Self::Item, _other: Self::Item) {}

    /// The time of the newest tuple in an item that may be merged.
    #[inline]
    fn newest(_: &Self::Item) -> Option<Time> {
        None
    }

    /// Starts to load the memory that these values own, so that their cache misses overlap.
    #[inline]
    fn warm<'a>(_values: impl Iterator<Item = &'a Self::Value> + Clone) {}

    /// What of a tuple waits for its turn, if anything. No window that ends by `watermark` takes it.
    #[inline]
    fn admit(
        &self,
        item: Self::Item,
        (_time, _watermark): (Time, Time),
        _out: &mut impl Emit<Self::Out>,
    ) -> Option<Self::Item> {
        Some(item)
    }

    fn apply(
        &mut self,
        item: Self::Item,
        slot: &mut Slot<'_, Self::Value>,
        out: &mut impl Emit<Self::Out>,
    ) -> Result<()>;

    /// The timer of the slot, which has this sort key, is due.
    fn fire(
        &mut self,
        _key: &[u8],
        _slot: &mut Slot<'_, Self::Value>,
        _out: &mut impl Emit<Self::Out>,
    ) -> Result<()> {
        Ok(())
    }

    /// Emits what has become of a key that tuples have changed.
    fn tell(
        &mut self,
        _key: &[u8],
        _slot: &mut Slot<'_, Self::Value>,
        _out: &mut impl Emit<Self::Out>,
    ) -> Result<()> {
        Ok(())
    }
}

/// A machine that takes tuples of type `T`.
pub trait Takes<S: Shape, T>: Machine<S> {
    fn item(combiner: &Self::Combiner, tuple: T, time: Time) -> Self::Item;

    /// The item of a tuple that [combines](Machine::combines).
    #[inline]
    fn partial(combiner: &Self::Combiner, tuple: T, time: Time) -> Self::Item {
        Self::item(combiner, tuple, time)
    }

    /// Merges such a tuple into the item of others.
    #[inline]
    fn include(combiner: &Self::Combiner, item: &mut Self::Item, tuple: T, time: Time) {
        Self::merge(combiner, item, Self::partial(combiner, tuple, time));
    }
}

pub struct Aggregating<A>(pub A);

impl<A: Fold> Aggregating<A> {
    #[inline]
    pub fn add(&self, partial: A::Partial, slot: &mut Slot<'_, A::Partial>) {
        match slot.get_mut() {
            Some(value) => self.0.merge(value, partial),
            None => slot.set(partial),
        }
    }
}

impl<S: Shape, A: Fold> Machine<S> for Aggregating<A> {
    type Item = A::Partial;
    type Sent = A::Partial;
    type Value = A::Partial;
    type Out = ();
    type Combiner = A;

    const TIMERS: bool = false;

    fn name() -> String {
        A::stored_name()
    }

    fn combiner(make: impl FnOnce() -> Result<Self>) -> Result<A> {
        Ok(make()?.0)
    }

    #[inline]
    fn combines(_: &A, _: Time, _: Time) -> bool {
        true
    }

    #[inline]
    fn merge(aggregate: &A, item: &mut A::Partial, other: A::Partial) {
        aggregate.merge(item, other);
    }

    #[inline]
    fn apply(
        &mut self,
        item: A::Partial,
        slot: &mut Slot<'_, A::Partial>,
        _: &mut impl Emit<()>,
    ) -> Result<()> {
        self.add(item, slot);
        Ok(())
    }
}

impl<S: Shape, A: Fold, T: Lend<A::In>> Takes<S, T> for Aggregating<A> {
    #[inline]
    fn item(aggregate: &A, tuple: T, time: Time) -> A::Partial {
        aggregate.start(tuple.lend(), time)
    }

    #[inline]
    fn include(aggregate: &A, partial: &mut A::Partial, tuple: T, time: Time) {
        aggregate.include(partial, tuple.lend(), time);
    }
}

pub struct Keying<L>(pub L);

impl<S: Shape, L: Keyed<In: 'static, Out: 'static>> Machine<S> for Keying<L> {
    type Item = L::In;
    type Sent = L::In;
    type Value = L::Value;
    type Out = L::Out;
    type Combiner = ();

    const COMBINES: bool = false;
    const NEEDS_ORDER: bool = true;

    fn name() -> String {
        "keyed logic".into()
    }

    fn combiner(_: impl FnOnce() -> Result<Self>) -> Result<()> {
        Ok(())
    }

    #[inline]
    fn apply(
        &mut self,
        item: L::In,
        slot: &mut Slot<'_, L::Value>,
        out: &mut impl Emit<L::Out>,
    ) -> Result<()> {
        self.0.update(item, slot, out)
    }

    fn fire(
        &mut self,
        _: &[u8],
        slot: &mut Slot<'_, L::Value>,
        out: &mut impl Emit<L::Out>,
    ) -> Result<()> {
        self.0.on_timer(slot, out)
    }
}

impl<S: Shape, L: Keyed<In: 'static, Out: 'static>> Takes<S, L::In> for Keying<L> {
    #[inline]
    fn item((): &(), tuple: L::In, _: Time) -> L::In {
        tuple
    }
}
