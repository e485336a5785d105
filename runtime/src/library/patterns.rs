//! What a key's tuples do within a time.

use std::{marker::PhantomData, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Emit, Keyed, Result, Slot, SlotList, Time};

/// Keyed logic that passes on a key's first tuple, and drops those that follow it within a time.
pub struct FirstSeen<T>(Duration, PhantomData<fn(T)>);

impl<T> FirstSeen<T> {
    /// A tuple that is this long after the last one that passed is a first again.
    pub fn within(time: Duration) -> Self {
        Self(time, PhantomData)
    }
}

impl<T: 'static> Keyed for FirstSeen<T> {
    type In = T;
    type Value = ();
    type Out = T;

    fn update(&mut self, tuple: T, seen: &mut Slot<'_, ()>, out: &mut impl Emit<T>) -> Result<()> {
        if seen.get().is_none() {
            seen.set(());
            seen.set_timer_in(self.0);
            out.emit(tuple);
        }
        Ok(())
    }
}

/// Keyed logic that tells of each `A` whether a `B` of its key follows it within a time. One `B`
/// answers all that wait for it, and one that answers none is dropped.
pub struct FollowedBy<A, B>(Duration, PhantomData<fn(A, B)>);

/// The inputs of a [`FollowedBy`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Sequence<A, B> {
    /// A tuple that waits for another.
    First(A),
    /// A tuple that they wait for.
    Then(B),
}

/// The streams of a [`FollowedBy`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Followed<A, B> {
    /// A tuple, with the first that has followed it in time.
    InTime((A, B)),
    /// A tuple whose time has run out.
    Expired(A),
}

impl<A, B> FollowedBy<A, B> {
    /// A `B` must come less than this long after its `A`.
    pub fn within(time: Duration) -> Self {
        Self(time, PhantomData)
    }
}

impl<A: Serialize + DeserializeOwned + 'static, B: Clone + 'static> Keyed for FollowedBy<A, B> {
    type In = Sequence<A, B>;
    type Value = SlotList<(Time, A)>;
    type Out = Followed<A, B>;

    fn update(
        &mut self,
        input: Self::In,
        slot: &mut Slot<'_, Self::Value>,
        out: &mut impl Emit<Self::Out>,
    ) -> Result<()> {
        let (time, waiting) = (slot.time(), slot.or_default());
        let earlier = waiting.partition_point(|(since, _)| *since <= time);
        match input {
            Sequence::First(first) => {
                waiting.insert(earlier, (time, first));
                slot.add_timer(time + self.0);
            }
            Sequence::Then(then) => {
                let answered = (0..earlier).filter_map(|_| waiting.pop_front());
                // On the clock, a timer may be due and not have fired yet.
                answered.for_each(|(since, first)| {
                    out.emit(match time < since + self.0 {
                        true => Followed::InTime((first, then.clone())),
                        false => Followed::Expired(first),
                    })
                });
                if waiting.is_empty() {
                    slot.remove();
                }
            }
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        slot: &mut Slot<'_, Self::Value>,
        out: &mut impl Emit<Self::Out>,
    ) -> Result<()> {
        let (now, waiting) = (slot.time(), slot.or_default());
        let expired = waiting.partition_point(|(since, _)| *since + self.0 <= now);
        (0..expired)
            .filter_map(|_| waiting.pop_front())
            .for_each(|(_, first)| out.emit(Followed::Expired(first)));
        if waiting.is_empty() {
            slot.remove();
        }
        Ok(())
    }
}
