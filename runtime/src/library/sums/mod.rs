//! Sums that do not depend on the order of their terms, since nothing is rounded before the end.

mod decimal;
mod float;
mod scaled;
#[cfg(test)]
mod tests;

use serde::{Serialize, de::DeserializeOwned};
use stormglass_core::internal::api::halt;

use self::{decimal::DecimalSum, float::FloatSum};
use crate::{Decimal, Error, Number, Result, type_name};

/// A sum so far. Its JSON is that of a number of its terms' type, with as many digits as it takes.
pub trait Total: Clone + Send + Serialize + DeserializeOwned + 'static {
    fn add(&mut self, other: Self);
}

/// How a type of number is added up, for a sum and for a mean.
pub trait Summand: Number {
    type Sum: Total;
    type Mean: Total;

    fn for_sum(self) -> Self::Sum;
    fn of_sum(sum: Self::Sum) -> Result<Self>;
    fn for_mean(self) -> Self::Mean;
    fn float_of(sum: Self::Mean) -> f64;
}

#[cold]
fn overflow<N>() -> Error {
    Error::permanent(format_args!(
        "a sum does not fit `{}`; measure in a wider type",
        type_name::<N>()
    ))
}

macro_rules! integer_totals {
    ($($type:ty),*) => {$(
        impl Total for $type {
            #[inline]
            fn add(&mut self, other: Self) {
                *self = self.checked_add(other).unwrap_or_else(|| halt(overflow::<Self>()));
            }
        }
    )*};
}

integer_totals!(u8, u16, u32, u64, u128, usize, i128);

macro_rules! integers {
    ($($type:ty: $sum:ty),*) => {$(
        impl Summand for $type {
            type Sum = $sum;
            type Mean = FloatSum<f64>;

            #[inline]
            fn for_sum(self) -> $sum {
                self as $sum
            }

            fn of_sum(sum: $sum) -> Result<Self> {
                sum.try_into().map_err(|_| overflow::<Self>())
            }

            #[inline]
            fn for_mean(self) -> FloatSum<f64> {
                FloatSum::of_integer(self)
            }

            fn float_of(sum: FloatSum<f64>) -> f64 {
                sum.rounded()
            }
        }
    )*};
}

integers!(u8: u8, u16: u16, u32: u32, u64: u64, u128: u128, usize: usize);
// A later term may bring a signed sum back into range.
integers!(i8: i128, i16: i128, i32: i128, i64: i128, i128: i128, isize: i128);

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Summand for $type {
            type Sum = FloatSum<Self>;
            type Mean = FloatSum<f64>;

            #[inline]
            fn for_sum(self) -> FloatSum<Self> {
                FloatSum::of(self.into())
            }

            fn of_sum(sum: FloatSum<Self>) -> Result<Self> {
                Ok(sum.rounded())
            }

            #[inline]
            fn for_mean(self) -> FloatSum<f64> {
                FloatSum::of(self.into())
            }

            fn float_of(sum: FloatSum<f64>) -> f64 {
                sum.rounded()
            }
        }
    )*};
}

floats!(f32, f64);

impl Summand for Decimal {
    type Sum = DecimalSum;
    type Mean = DecimalSum;

    #[inline]
    fn for_sum(self) -> DecimalSum {
        self.into()
    }

    fn of_sum(sum: DecimalSum) -> Result<Self> {
        sum.to_decimal()
            .ok_or_else(|| Error::permanent(format_args!("the sum {sum} does not fit a `Decimal`")))
    }

    #[inline]
    fn for_mean(self) -> DecimalSum {
        self.into()
    }

    fn float_of(sum: DecimalSum) -> f64 {
        sum.to_string().parse().unwrap_or(f64::NAN)
    }
}
