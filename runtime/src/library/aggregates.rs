//! The aggregates that come with Stormglass.

use std::{cmp::Ordering, fmt, marker::PhantomData};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Aggregate, AnyTuple, Measure, Number};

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

macro_rules! measuring {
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

measuring! {
    /// Adds up the [`Measure`] of each tuple. An integer that overflows stops the run. The last
    /// digits of a sum of floats depend on the order in which the tuples come.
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
                stringify!($name).into()
            }
        }
    )*};
}

folding! {
    Sum, |a, b| a.plus(b);
    Min, |a, b| std::cmp::min_by(a, b, |a, b| a.order(*b));
    Max, |a, b| std::cmp::max_by(a, b, |a, b| a.order(*b));
}

/// The value of [`Mean`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Average {
    count: u64,
    sum: f64,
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

impl<T: Measure<Which>, Which: 'static> Aggregate for Mean<T, Which> {
    type In = T;
    type Value = Average;

    fn init(&self, tuple: &T) -> Average {
        Average { count: 1, sum: tuple.measure().to_f64() }
    }

    fn combine(&self, average: &mut Average, other: Average) {
        average.count += other.count;
        average.sum += other.sum;
    }

    fn name() -> String {
        "Mean".into()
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
        for tuple in other {
            let place = top.partition_point(|kept| match kept.measure().order(tuple.measure()) {
                Ordering::Equal => *kept <= tuple,
                order => order.is_gt(),
            });
            top.insert(place, tuple);
            top.truncate(K);
        }
    }

    fn name() -> String {
        format!("TopK<{K}>")
    }
}
