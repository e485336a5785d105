//! The numbers that aggregates read.

use std::cmp::Ordering;

use serde::{Serialize, de::DeserializeOwned};

use super::{bolt::sealed::Sealed, unwind::halt};

/// The number in a tuple that `Sum`, `Min`, `Max`, `Mean` and `TopK` read.
///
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
/// assert_eq!(Sum::<Order>::default().init(&Order { cents: 250 }), 250);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say which of its numbers to aggregate",
    note = "add `impl Measure for {Self}`, with `type Number` and `fn measure(&self)`"
)]
pub trait Measure<Which = ()>: 'static {
    /// An integer or a float.
    type Number: Number;

    /// The tuple's number.
    fn measure(&self) -> Self::Number;
}

/// A built-in integer or float.
pub trait Number: Sealed + Copy + Send + Serialize + DeserializeOwned + 'static {
    #[doc(hidden)]
    fn plus(self, other: Self) -> Self;
    #[doc(hidden)]
    fn order(self, other: Self) -> Ordering;
    #[doc(hidden)]
    fn to_f64(self) -> f64;
}

macro_rules! numbers {
    ($($type:ty),*; |$a:ident, $b:ident| $plus:expr, $order:expr) => {$(
        impl Sealed for $type {}

        impl Number for $type {
            #[inline]
            fn plus(self, other: Self) -> Self {
                let ($a, $b) = (self, other);
                $plus
            }

            #[inline]
            fn order(self, other: Self) -> Ordering {
                let ($a, $b) = (self, other);
                $order
            }

            #[inline]
            fn to_f64(self) -> f64 {
                self as f64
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

numbers!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize; |a, b| {
    a.checked_add(b).unwrap_or_else(|| overflow(&a))
}, a.cmp(&b));
numbers!(f32, f64; |a, b| a + b, a.total_cmp(&b));

#[cold]
fn overflow<N>(number: &N) -> ! {
    let name = std::any::type_name_of_val(number);
    halt(format_args!("a sum does not fit `{name}`; measure in a wider type"))
}
