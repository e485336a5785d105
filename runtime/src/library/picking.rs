//! The aggregates that keep tuples, or one field of each.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    fmt,
    marker::PhantomData,
};

use serde::{Serialize, de::DeserializeOwned};

use stormglass_core::internal::api::Lend;

use super::aggregates::aggregates_of;
use crate::{Fold, Result, Time};

/// The part of a tuple that [`First`], [`Last`], [`Collect`] and [`Distinct`] keep, or that [`Per`] goes by. `()` is the whole.
/// In a topology, `Distinct<Click, user: String>` names a field, and implements this.
pub trait Field<T>: 'static {
    /// The part's type.
    type Type;

    /// As in ` of user`.
    #[doc(hidden)]
    const OF: &str = "";

    /// The part.
    fn of(tuple: &T) -> &Self::Type;
}

impl<T> Field<T> for () {
    type Type = T;

    fn of(tuple: &T) -> &T {
        tuple
    }
}

pub trait Keepable: Clone + PartialOrd + Send + Serialize + DeserializeOwned + 'static {}

impl<T: Clone + PartialOrd + Send + Serialize + DeserializeOwned + 'static> Keepable for T {}

aggregates_of! {
    /// The earliest tuple, or its [`Field`]. Of those of one time, it is the least.
    First;
    /// The latest tuple, or its [`Field`]. Of those of one time, it is the greatest.
    Last;
    /// All tuples, or their [`Field`]s, by time. Those of one time go from the least.
    Collect;
    /// Counts the tuples, or their [`Field`]s, that differ. It keeps one of each.
    Distinct;
}

/// By time, and then by value. What cannot be compared, as a NaN, goes by its JSON.
fn order<V: Keepable>(a: &(Time, V), b: &(Time, V)) -> Ordering {
    let json = |it: &V| crate::store::to_json(it).unwrap_or_default();
    let is_odd = |it: &V| it.partial_cmp(it).is_none();
    a.0.cmp(&b.0).then_with(|| match [is_odd(&a.1), is_odd(&b.1)] {
        [false, false] if let Some(order) = a.1.partial_cmp(&b.1) => order,
        [a_is, b_is] => a_is.cmp(&b_is).then_with(|| json(&a.1).cmp(&json(&b.1))),
    })
}

macro_rules! ends {
    ($($name:ident: $replaces:ident),*) => {$(
        impl<T: 'static, Which: Field<T, Type: Keepable>> Fold for $name<T, Which> {
            type In = T;
            type Partial = (Time, Which::Type);
            type Value = Which::Type;

            fn start(&self, tuple: &T, time: Time) -> Self::Partial {
                (time, Which::of(tuple).clone())
            }

            fn merge(&self, kept: &mut Self::Partial, other: Self::Partial) {
                if order(&other, kept).$replaces() {
                    *kept = other;
                }
            }

            fn finish((_, value): Self::Partial) -> Result<Which::Type> {
                Ok(value)
            }

            fn stored_name() -> String {
                [stringify!($name), Which::OF].concat()
            }
        }
    )*};
}

ends!(First: is_lt, Last: is_gt);

impl<T: 'static, Which: Field<T, Type: Keepable>> Fold for Collect<T, Which> {
    type In = T;
    /// It is kept in order, so that each run stores the same.
    type Partial = Vec<(Time, Which::Type)>;
    type Value = Vec<Which::Type>;

    fn start(&self, tuple: &T, time: Time) -> Self::Partial {
        vec![(time, Which::of(tuple).clone())]
    }

    fn merge(&self, all: &mut Self::Partial, other: Self::Partial) {
        let Some(first) = other.first() else { return };
        let settled = all.partition_point(|it| order(it, first).is_le());
        all.extend(other);
        all[settled..].sort_by(order);
    }

    fn finish(all: Self::Partial) -> Result<Self::Value> {
        Ok(all.into_iter().map(|(_, value)| value).collect())
    }

    fn stored_name() -> String {
        ["Collect", Which::OF].concat()
    }
}

impl<T: 'static, Which: Field<T, Type: Keepable + Ord>> Fold for Distinct<T, Which> {
    type In = T;
    type Partial = BTreeSet<Which::Type>;
    type Value = u64;

    fn start(&self, tuple: &T, _: Time) -> Self::Partial {
        BTreeSet::from([Which::of(tuple).clone()])
    }

    fn merge(&self, all: &mut Self::Partial, other: Self::Partial) {
        all.extend(other);
    }

    fn include(&self, all: &mut Self::Partial, tuple: &T, _: Time) {
        if !all.contains(Which::of(tuple)) {
            all.insert(Which::of(tuple).clone());
        }
    }

    fn finish(all: Self::Partial) -> Result<u64> {
        Ok(all.len() as u64)
    }

    fn stored_name() -> String {
        ["Distinct", Which::OF].concat()
    }
}

/// The aggregate `A` apart for each value of a [`Field`], within one key: `Per<Order, country: String, Count>`.
pub struct Per<T, Which, A>(A, PhantomData<fn(&T, Which)>);

impl<T, Which, A> Per<T, Which, A> {
    /// For an aggregate that has no `Default`.
    pub fn new(aggregate: A) -> Self {
        Self(aggregate, PhantomData)
    }
}

impl<T, Which, A: Default> Default for Per<T, Which, A> {
    fn default() -> Self {
        Self::new(A::default())
    }
}

impl<T: Lend<A::In> + 'static, Which: Field<T, Type: Keepable + Ord>, A: Fold> Fold
    for Per<T, Which, A>
{
    type In = T;
    type Partial = BTreeMap<Which::Type, A::Partial>;
    type Value = BTreeMap<Which::Type, A::Value>;

    const NEEDS_ORDER: bool = A::NEEDS_ORDER;

    fn start(&self, tuple: &T, time: Time) -> Self::Partial {
        BTreeMap::from([(Which::of(tuple).clone(), self.0.start(tuple.lend(), time))])
    }

    fn merge(&self, all: &mut Self::Partial, other: Self::Partial) {
        for (field, partial) in other {
            match all.entry(field) {
                Entry::Occupied(kept) => self.0.merge(kept.into_mut(), partial),
                Entry::Vacant(place) => _ = place.insert(partial),
            }
        }
    }

    fn include(&self, all: &mut Self::Partial, tuple: &T, time: Time) {
        match all.get_mut(Which::of(tuple)) {
            Some(kept) => self.0.include(kept, tuple.lend(), time),
            None => _ = all.insert(Which::of(tuple).clone(), self.0.start(tuple.lend(), time)),
        }
    }

    fn finish(all: Self::Partial) -> Result<Self::Value> {
        all.into_iter().map(|(field, partial)| Ok((field, A::finish(partial)?))).collect()
    }

    fn stored_name() -> String {
        format!("{} for each{}", A::stored_name(), Which::OF)
    }
}
