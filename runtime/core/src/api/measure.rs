//! The numbers that aggregates read.

use std::cmp::Ordering;

use rust_decimal::Decimal;
use serde::{Serialize, de::DeserializeOwned};

use super::bolt::sealed::Sealed;

/// The number in a tuple that `Sum`, `Min`, `Max`, `Mean` and `TopK` read.
///
/// In a topology, `Sum<Order, cents: u64>` names a field, and needs none of this.
/// A tuple with several numbers implements it once for each, told apart by a marker type of your
/// own: `impl Measure<Price> for Order`, and then `Sum<Order, Price>`.
///
/// ```
/// use stormglass::prelude::*;
///
/// struct Order {
///     cents: u64,
/// }
///
/// impl Measure for Order {
///     type Number = u64;
///
///     fn measure(&self) -> u64 {
///         self.cents
///     }
/// }
///
/// assert_eq!(Max::<Order>::default().init(&Order { cents: 250 }), 250);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say which of its numbers to aggregate",
    note = "add `impl Measure for {Self}`, with `type Number` and `fn measure(&self)`"
)]
pub trait Measure<Which = ()>: 'static {
    /// An integer, a float or a [`Decimal`].
    type Number: Number;

    /// The field that a topology has named, as in ` of cents`.
    #[doc(hidden)]
    const OF: &str = "";

    /// The tuple's number.
    fn measure(&self) -> Self::Number;
}

/// A built-in integer or float, or a [`Decimal`].
pub trait Number: Sealed + Copy + Send + Serialize + DeserializeOwned + 'static {
    #[doc(hidden)]
    fn order(self, other: Self) -> Ordering;
}

macro_rules! numbers {
    ($($type:ty),*; |$a:ident, $b:ident| $order:expr) => {$(
        impl Sealed for $type {}

        impl Number for $type {
            #[inline]
            fn order(self, other: Self) -> Ordering {
                let ($a, $b) = (self, other);
                $order
            }
        }

        impl Measure for $type {
            type Number = Self;

            #[inline]
            fn measure(&self) -> Self {
                *self
            }
        }
    )*};
}

numbers!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize; |a, b| a.cmp(&b));
numbers!(f32, f64; |a, b| a.total_cmp(&b));
// Or it would depend on their order whether the least of 1.0 and 1.00 is the one or the other.
numbers!(Decimal; |a, b| a.cmp(&b).then(a.scale().cmp(&b.scale())));
