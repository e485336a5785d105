//! A join of tuples that are near each other in time.

use std::{marker::PhantomData, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Emit, Keyed, Result, Side, Slot, SlotList, Time};

/// Keyed logic that pairs each `Left` tuple with each `Right` one of its key and near its time.
///
/// The streams that you route choose the kind of join: `Both` alone is the inner one, and `Left` and
/// `Right` add the rows of the outer ones.
pub struct IntervalJoin<L, R> {
    before: Duration,
    after: Duration,
    sides: PhantomData<fn(L, R)>,
}

/// The streams of an [`IntervalJoin`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Paired<L, R> {
    /// A pair, at the turn of the later of the two.
    Both((L, R)),
    /// A left tuple, once no match for it can come.
    Left(L),
    /// A right tuple, once no match for it can come.
    Right(R),
}

/// A tuple that may still get a match.
#[derive(Serialize, Deserialize)]
pub struct Open<T> {
    time: Time,
    is_matched: bool,
    tuple: T,
}

impl<L, R> IntervalJoin<L, R> {
    /// A right tuple matches from `before` the left one's time to `after` it, both included.
    pub fn new(before: Duration, after: Duration) -> Self {
        Self { before, after, sides: PhantomData }
    }

    /// Tuples match however far apart they are, so all are kept and none is ever alone. `#[expire]`
    /// limits what a state keeps.
    pub fn forever() -> Self {
        Self::new(Duration::MAX, Duration::MAX)
    }
}

/// When nothing can match a tuple of this time any more, if a match may be `reach` later.
fn expiry(time: Time, reach: Duration) -> Time {
    time + reach + Duration::from_micros(1)
}

/// Keeps `tuple`, after calling `pair` with each of the `others` from `back` before it to `forth` after it.
fn take<T, O>(
    (time, tuple): (Time, T),
    (own, others): (&mut SlotList<Open<T>>, &mut SlotList<Open<O>>),
    [back, forth]: [Duration; 2],
    mut pair: impl FnMut(&T, &O),
) {
    let near = others.partition_point(|it| it.time < time - back)
        ..others.partition_point(|it| it.time <= time + forth);
    let is_matched = !near.is_empty();
    for index in near {
        pair(&tuple, &others[index].tuple);
        // Only an entry that changes is stored again.
        if !others[index].is_matched
            && let Some(other) = others.get_mut(index)
        {
            other.is_matched = true;
        }
    }
    own.insert(own.partition_point(|it| it.time <= time), Open { time, is_matched, tuple });
}

fn expire<T>(
    open: &mut SlotList<Open<T>>,
    (now, reach): (Time, Duration),
    mut alone: impl FnMut(T),
) {
    while open.front().is_some_and(|it| expiry(it.time, reach) <= now) {
        open.pop_front().into_iter().filter(|it| !it.is_matched).for_each(|it| alone(it.tuple));
    }
}

impl<L, R> Keyed for IntervalJoin<L, R>
where
    L: Clone + Serialize + DeserializeOwned + 'static,
    R: Clone + Serialize + DeserializeOwned + 'static,
{
    type In = Side<L, R>;
    type Value = (SlotList<Open<L>>, SlotList<Open<R>>);
    type Out = Paired<L, R>;

    fn update(
        &mut self,
        side: Side<L, R>,
        slot: &mut Slot<'_, Self::Value>,
        out: &mut impl Emit<Self::Out>,
    ) -> Result<()> {
        let (time, (lefts, rights)) = (slot.time(), slot.or_default());
        let mut pair = |left: &L, right: &R| out.emit(Paired::Both((left.clone(), right.clone())));
        let reach = match side {
            Side::Left(left) => {
                take((time, left), (lefts, rights), [self.before, self.after], pair);
                self.after
            }
            Side::Right(right) => {
                take((time, right), (rights, lefts), [self.after, self.before], |right, left| {
                    pair(left, right)
                });
                self.before
            }
        };
        if reach < Duration::MAX {
            slot.add_timer(expiry(time, reach));
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        slot: &mut Slot<'_, Self::Value>,
        out: &mut impl Emit<Self::Out>,
    ) -> Result<()> {
        let (now, (lefts, rights)) = (slot.time(), slot.or_default());
        expire(lefts, (now, self.after), |left| out.emit(Paired::Left(left)));
        expire(rights, (now, self.before), |right| out.emit(Paired::Right(right)));
        if lefts.is_empty() && rights.is_empty() {
            slot.remove();
        }
        Ok(())
    }
}
