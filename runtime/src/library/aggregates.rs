//! The aggregates that come with Stormglass.

use std::{borrow::Cow, cmp::Ordering, fmt, marker::PhantomData};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::sums::{Summand, Total};
use crate::{Aggregate, AnyTuple, Fold, Measure, Number, Result, Time};

/// Counts tuples of any type.
#[derive(Clone, Copy, Debug, Default)]
pub struct Count;

impl Aggregate for Count {
    type In = AnyTuple;
    type Value = u64;

    #[inline]
    fn init(&self, _: &AnyTuple) -> u64 {
        1
    }

    #[inline]
    fn combine(&self, count: &mut u64, other: u64) {
        *count += other;
    }

    fn name() -> String {
        "Count".into()
    }
}

/// Declares aggregates of a `T`, or of the part of it that `Which` names.
macro_rules! aggregates_of {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        pub struct $name<T, Which = ()>(PhantomData<fn(&T, Which)>);

        impl<T, Which> Default for $name<T, Which> {
            fn default() -> Self {
                Self(PhantomData)
            }
        }

        impl<T, Which> fmt::Debug for $name<T, Which> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(stringify!($name))
            }
        }
    )*};
}

pub(super) use aggregates_of;

aggregates_of! {
    /// Adds up the [`Measure`] of each tuple. The sum is exact, so the order of its terms does not
    /// matter. Floats, and decimals of over 28 digits, are rounded once, at the end. A sum of
    /// integers or decimals that is too great for its type is an error.
    Sum;
    /// The least [`Measure`] of any tuple.
    Min;
    /// The greatest [`Measure`] of any tuple.
    Max;
    /// The mean of the tuples' [`Measure`], as an [`Average`].
    Mean;
}

macro_rules! folding {
    ($($name:ident, |$a:ident, $b:ident| $fold:expr;)*) => {$(
        impl<T: Measure<Which>, Which: 'static> Aggregate for $name<T, Which> {
            type In = T;
            type Value = T::Number;

            #[inline]
            fn init(&self, tuple: &T) -> T::Number {
                tuple.measure()
            }

            #[inline]
            fn combine(&self, value: &mut T::Number, $b: T::Number) {
                let $a = *value;
                *value = $fold;
            }

            fn name() -> String {
                [stringify!($name), T::OF].concat()
            }
        }
    )*};
}

folding! {
    Min, |a, b| std::cmp::min_by(a, b, |a, b| a.order(*b));
    Max, |a, b| std::cmp::max_by(a, b, |a, b| a.order(*b));
}

impl<T: Measure<Which, Number: Summand>, Which: 'static> Fold for Sum<T, Which> {
    type In = T;
    type Partial = <T::Number as Summand>::Sum;
    type Value = T::Number;

    #[inline]
    fn start(&self, tuple: &T, _: Time) -> Self::Partial {
        tuple.measure().for_sum()
    }

    #[inline]
    fn merge(&self, sum: &mut Self::Partial, other: Self::Partial) {
        sum.add(other);
    }

    fn finish(sum: Self::Partial) -> Result<T::Number> {
        Summand::of_sum(sum)
    }

    fn stored_name() -> String {
        ["Sum", T::OF].concat()
    }
}

/// The value of [`Mean`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Average<Sum = f64> {
    count: u64,
    sum: Sum,
}

impl Average {
    /// The mean.
    pub fn mean(&self) -> f64 {
        self.sum / self.count as f64
    }

    /// How many tuples it is the mean of.
    pub fn count(&self) -> u64 {
        self.count
    }
}

impl<T: Measure<Which, Number: Summand>, Which: 'static> Fold for Mean<T, Which> {
    type In = T;
    type Partial = Average<<T::Number as Summand>::Mean>;
    type Value = Average;

    fn start(&self, tuple: &T, _: Time) -> Self::Partial {
        Average { count: 1, sum: tuple.measure().for_mean() }
    }

    fn merge(&self, average: &mut Self::Partial, other: Self::Partial) {
        average.count += other.count;
        average.sum.add(other.sum);
    }

    fn finish(Average { count, sum }: Self::Partial) -> Result<Average> {
        Ok(Average { count, sum: T::Number::float_of(sum) })
    }

    fn stored_name() -> String {
        ["Mean", T::OF].concat()
    }
}

/// The `K` tuples with the greatest [`Measure`], greatest first. Among equals the lesser tuple wins,
/// so the result does not depend on the order of arrival.
pub struct TopK<T, const K: usize, Which = ()>(PhantomData<fn(&T, Which)>);

impl<T, const K: usize, Which> Default for TopK<T, K, Which> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T, const K: usize, Which> fmt::Debug for TopK<T, K, Which> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TopK<{K}>")
    }
}

impl<T, const K: usize, Which: 'static> Aggregate for TopK<T, K, Which>
where
    T: Measure<Which> + Clone + PartialOrd + Send + Serialize + DeserializeOwned,
{
    type In = T;
    type Value = Vec<T>;

    fn init(&self, tuple: &T) -> Vec<T> {
        std::iter::once(tuple).take(K).cloned().collect()
    }

    fn combine(&self, top: &mut Vec<T>, other: Vec<T>) {
        other.into_iter().for_each(|tuple| rank::<T, K, Which>(top, Cow::Owned(tuple)));
    }

    fn add(&self, top: &mut Vec<T>, tuple: &T) {
        rank::<T, K, Which>(top, Cow::Borrowed(tuple));
    }

    fn name() -> String {
        format!("TopK<{K}>{}", T::OF)
    }
}

fn rank<T: Measure<Which> + Clone + PartialOrd, const K: usize, Which>(
    top: &mut Vec<T>,
    tuple: Cow<'_, T>,
) {
    let place = top.partition_point(|kept| match kept.measure().order(T::measure(&tuple)) {
        Ordering::Equal => *kept <= *tuple,
        order => order.is_gt(),
    });
    if place < K {
        top.truncate(K - 1);
        top.insert(place, tuple.into_owned());
    }
}

aggregates_of! {
    /// All tuples that share the greatest [`Measure`], from the least.
    Highest;
}

impl<T, Which: 'static> Aggregate for Highest<T, Which>
where
    T: Measure<Which> + Clone + PartialOrd + Send + Serialize + DeserializeOwned,
{
    type In = T;
    type Value = Vec<T>;

    fn init(&self, tuple: &T) -> Vec<T> {
        vec![tuple.clone()]
    }

    fn combine(&self, highest: &mut Vec<T>, other: Vec<T>) {
        other.into_iter().for_each(|tuple| challenge(highest, Cow::Owned(tuple)));
    }

    fn add(&self, highest: &mut Vec<T>, tuple: &T) {
        challenge(highest, Cow::Borrowed(tuple));
    }

    fn name() -> String {
        ["Highest", T::OF].concat()
    }
}

fn challenge<T: Measure<Which> + Clone + PartialOrd, Which>(
    highest: &mut Vec<T>,
    tuple: Cow<'_, T>,
) {
    match highest.first().map(|kept| T::measure(&tuple).order(kept.measure())) {
        Some(Ordering::Less) => return,
        Some(Ordering::Greater) => highest.clear(),
        Some(Ordering::Equal) | None => {}
    }
    highest.insert(highest.partition_point(|kept| *kept <= *tuple), tuple.into_owned());
}
