//! The aggregates that estimate in little memory. Like the others, they store the same whatever the
//! order of their tuples.

use std::{collections::BTreeSet, fmt, marker::PhantomData, sync::LazyLock};

use serde::{Deserialize, Serialize};
use simple_hll::HyperLogLog;
use sketches_ddsketch::Config;
use stormglass_core::internal::api::Router;

use super::{aggregates::aggregates_of, sums::Summand};
use crate::{Aggregate, Field, Fold, Key, Measure, Result, Time};

/// Up to this many hashes are kept as they are.
const EXACT: usize = 512;
/// HyperLogLog's standard error is 1.04 over the root of its 2^14 registers.
type Sketch = HyperLogLog<14>;

/// Buckets whose middle is within 1% of all that they hold. Only its mapping is used, since a
/// `DDSketch` keeps a sum and an offset that depend on the order.
static BUCKETS: LazyLock<Config> = LazyLock::new(|| Config::new(0.01, u32::MAX, 1.0));

aggregates_of! {
    /// Estimates how many tuples, or [`Field`]s, differ. They must be [`Key`]s. It is exact up to 512.
    /// Beyond that it takes 16 KiB, and has a standard error of 0.8%.
    ApproxDistinct;
    /// The [`Distribution`] of the tuples' [`Measure`].
    Quantiles;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Seen {
    Hashes(BTreeSet<u64>),
    Registers(Registers),
}

/// It is stored as one character for each register, counted from `0`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Registers(Sketch);

impl Registers {
    fn with(mut self, hashes: &BTreeSet<u64>) -> Self {
        self.add(hashes);
        self
    }

    fn add(&mut self, hashes: &BTreeSet<u64>) {
        hashes.iter().for_each(|&hash| self.0.add_hash(hash));
    }
}

impl From<Registers> for String {
    fn from(Registers(sketch): Registers) -> Self {
        sketch.get_registers().iter().map(|&register| char::from(b'0' + register)).collect()
    }
}

impl TryFrom<String> for Registers {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let registers = Vec::from_iter(text.bytes().map(|byte| byte.wrapping_sub(b'0')));
        // The crate panics on any others.
        if registers.len() != Sketch::number_registers() || registers.iter().any(|&it| it >= 64) {
            return Err("these are not the registers of an `ApproxDistinct`");
        }
        Ok(Self(Sketch::with_registers(registers)))
    }
}

impl<T: 'static, Which: Field<T, Type: Key>> Fold for ApproxDistinct<T, Which> {
    type In = T;
    type Partial = Seen;
    type Value = u64;

    fn start(&self, tuple: &T, _: Time) -> Seen {
        let hash = Router::default().hash::<<Which::Type as Key>::Shape>(Which::of(tuple).view());
        Seen::Hashes([hash].into())
    }

    fn merge(&self, seen: &mut Seen, other: Seen) {
        match (&mut *seen, other) {
            (Seen::Hashes(hashes), Seen::Hashes(more)) => {
                hashes.extend(more);
                if hashes.len() > EXACT {
                    *seen = Seen::Registers(Registers(Sketch::new()).with(hashes));
                }
            }
            (Seen::Hashes(hashes), Seen::Registers(more)) => {
                *seen = Seen::Registers(more.with(hashes));
            }
            (Seen::Registers(registers), Seen::Hashes(more)) => registers.add(&more),
            (Seen::Registers(registers), Seen::Registers(more)) => registers.0.merge(&more.0),
        }
    }

    fn finish(seen: Seen) -> Result<u64> {
        Ok(match seen {
            Seen::Hashes(hashes) => hashes.len(),
            Seen::Registers(Registers(sketch)) => sketch.count().max(EXACT + 1),
        } as u64)
    }

    fn stored_name() -> String {
        ["ApproxDistinct", Which::OF].concat()
    }
}

/// The value of [`Quantiles`]. Its JSON is a list of buckets from the least, each as its middle and
/// its count. There are at most 116 for each factor of ten.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Distribution(Vec<(f64, u64)>);

impl Distribution {
    /// How many numbers it is of.
    pub fn count(&self) -> u64 {
        self.0.iter().map(|(_, count)| count).sum()
    }

    /// The least number that this share of all do not exceed, to within 1% of itself: 0.5 gives the
    /// median, as SQL's `percentile_disc` does. A NaN counts as the greatest. A share that is not
    /// from 0 to 1 gives NaN.
    pub fn quantile(&self, share: f64) -> f64 {
        let (all, mut below) = (self.count() as f64, 0);
        let bucket = self.0.iter().find(|(_, count)| {
            below += count;
            below as f64 / all >= share
        });
        bucket.filter(|_| share >= 0.0).map_or(f64::NAN, |&(middle, _)| middle)
    }
}

fn middle_of_bucket(number: f64) -> f64 {
    match number.abs() {
        size if size.is_nan() => f64::NAN,
        0.0 => 0.0,
        // There, a bucket's middle may be no float.
        size if !(f64::MIN_POSITIVE..f64::MAX / 2.0).contains(&size) => number,
        size => BUCKETS.value(BUCKETS.key(size)).copysign(number),
    }
}

impl<T: Measure<Which, Number: Summand>, Which: 'static> Aggregate for Quantiles<T, Which> {
    type In = T;
    type Value = Distribution;

    fn init(&self, tuple: &T) -> Distribution {
        let number = T::Number::float_of(tuple.measure().for_mean());
        Distribution(vec![(middle_of_bucket(number), 1)])
    }

    fn combine(&self, Distribution(buckets): &mut Distribution, other: Distribution) {
        for (middle, count) in other.0 {
            match buckets.binary_search_by(|(it, _)| it.total_cmp(&middle)) {
                Ok(at) => buckets[at].1 += count,
                Err(at) => buckets.insert(at, (middle, count)),
            }
        }
    }

    fn name() -> String {
        ["Quantiles", T::OF].concat()
    }
}
