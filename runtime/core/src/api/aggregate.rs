//! Aggregates: state logic whose partial results can be combined in any order.

use serde::{Serialize, de::DeserializeOwned};

/// A value per key, built by combining one value per tuple.
///
/// `combine` must be associative and commutative: senders combine tuples before they pass them on,
/// and tuples from different tasks come in any order. A tuple of aggregates is one too.
///
/// ```
/// use stormglass::Aggregate;
///
/// #[derive(Default)]
/// struct Longest;
///
/// impl Aggregate for Longest {
///     type In = String;
///     type Value = usize;
///
///     fn init(&self, word: &String) -> usize {
///         word.len()
///     }
///
///     fn combine(&self, longest: &mut usize, other: usize) {
///         *longest = other.max(*longest);
///     }
/// }
/// ```
pub trait Aggregate: 'static {
    /// The tuples that it takes, or [`AnyTuple`]. An enum of one-field variants gives named inputs.
    type In: ?Sized;
    /// Its result. A store keeps it as JSON.
    type Value: Clone + Send + Serialize + DeserializeOwned + 'static;

    #[doc(hidden)]
    const NEEDS_ORDER: bool = false;

    /// The value of one tuple alone.
    fn init(&self, input: &Self::In) -> Self::Value;

    /// Adds `other` to `value`.
    fn combine(&self, value: &mut Self::Value, other: Self::Value);

    /// What a store knows it by. A store whose values were made under another name is refused, so
    /// change it when their meaning changes.
    fn name() -> String {
        "an aggregate of your own".into()
    }
}

/// The input of an [`Aggregate`] that takes tuples of any type, as `Count` does.
// It is unsized so that the impls below cannot overlap with those for a real tuple.
pub type AnyTuple = dyn Anything;

pub trait Anything {}

impl Anything for () {}

/// A tuple that an aggregate with the input `In` can read.
#[doc(hidden)]
pub trait Lend<In: ?Sized> {
    fn lend(&self) -> &In;
}

impl<T> Lend<T> for T {
    #[inline]
    fn lend(&self) -> &T {
        self
    }
}

impl<T: ?Sized> Lend<AnyTuple> for T {
    #[inline]
    fn lend(&self) -> &AnyTuple {
        &()
    }
}

/// The input that suits two aggregates.
#[diagnostic::on_unimplemented(
    message = "the aggregates of one state must take the same tuple, but one takes `{Self}` and another `{Other}`"
)]
pub trait Meet<Other: ?Sized> {
    type Both: ?Sized;
}

impl<T> Meet<T> for T {
    type Both = T;
}

impl<T> Meet<AnyTuple> for T {
    type Both = T;
}

impl<T: ?Sized> Meet<T> for AnyTuple {
    type Both = T;
}

macro_rules! several_aggregates {
    ($(($first:ident $($part:ident $at:tt)*) after $rest:ty;)*) => {$(
        impl<$first: Aggregate, $($part: Aggregate),*> Aggregate for ($first, $($part),*)
        where
            $rest: Aggregate,
            $first::In: Meet<<$rest as Aggregate>::In>,
            Met<$first, $rest>: Lend<$first::In> $(+ Lend<$part::In>)*,
        {
            type In = Met<$first, $rest>;
            type Value = ($first::Value, $($part::Value),*);

            #[inline]
            fn init(&self, input: &Self::In) -> Self::Value {
                (self.0.init(input.lend()), $(self.$at.init(input.lend())),*)
            }

            #[inline]
            fn combine(&self, value: &mut Self::Value, other: Self::Value) {
                self.0.combine(&mut value.0, other.0);
                $(self.$at.combine(&mut value.$at, other.$at);)*
            }

            fn name() -> String {
                format!("({})", [$first::name(), $($part::name()),*].join(", "))
            }
        }
    )*};
}

type Met<A, B> = <<A as Aggregate>::In as Meet<<B as Aggregate>::In>>::Both;

several_aggregates! {
    (A B 1) after B;
    (A B 1 C 2) after (B, C);
    (A B 1 C 2 D 3) after (B, C, D);
    (A B 1 C 2 D 3 E 4) after (B, C, D, E);
    (A B 1 C 2 D 3 E 4 F 5) after (B, C, D, E, F);
}
