//! Aggregates: state logic whose partial results can be combined in any order.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Result, Time};

/// A value per key, built by combining one value per tuple.
///
/// `combine` must be associative and commutative: senders combine tuples before they pass them on,
/// and tuples from different tasks come in any order. If the result is of another type
/// than what is combined, implement [`Fold`].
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

    /// A shortcut for `combine` with the `init` of a tuple, which senders may take. Write it where `init` would
    /// allocate, or copy a tuple that is then dropped.
    #[inline]
    fn add(&self, value: &mut Self::Value, input: &Self::In) {
        self.combine(value, self.init(input));
    }

    /// What a store knows it by. A store whose values were made under another name is refused, so
    /// change it when their meaning changes.
    fn name() -> String {
        "an aggregate of your own".into()
    }
}

/// An aggregate that finishes what it has combined into a value of another type. `Sum` and `Mean`
/// are folds, and so is each [`Aggregate`], and a tuple of folds.
pub trait Fold: 'static {
    /// As [`Aggregate::In`].
    type In: ?Sized;
    /// What is combined, and what a store keeps. `#[stored(from = ..)]` stores a `Value` in its place,
    /// so there it must also read the JSON of one.
    type Partial: Clone + Send + Serialize + DeserializeOwned + 'static;
    /// What a closed window holds, and what a query gives.
    type Value: Serialize + DeserializeOwned + 'static;

    #[doc(hidden)]
    const NEEDS_ORDER: bool = false;

    /// The partial result of one tuple alone, which has this event time, or has come at this time.
    fn start(&self, input: &Self::In, time: Time) -> Self::Partial;

    /// Adds `other` to `partial`. It must be associative and commutative.
    fn merge(&self, partial: &mut Self::Partial, other: Self::Partial);

    /// As [`Aggregate::add`].
    #[inline]
    fn include(&self, partial: &mut Self::Partial, input: &Self::In, time: Time) {
        self.merge(partial, self.start(input, time));
    }

    /// The value of all that was merged.
    ///
    /// # Errors
    ///
    /// If there is no such value. That fails the window, or the query.
    fn finish(partial: Self::Partial) -> Result<Self::Value>;

    /// As [`Aggregate::name`].
    fn stored_name() -> String;
}

#[diagnostic::do_not_recommend]
impl<A: Aggregate> Fold for A {
    type In = A::In;
    type Partial = A::Value;
    type Value = A::Value;

    const NEEDS_ORDER: bool = <A as Aggregate>::NEEDS_ORDER;

    #[inline]
    fn start(&self, input: &A::In, _: Time) -> A::Value {
        self.init(input)
    }

    #[inline]
    fn merge(&self, value: &mut A::Value, other: A::Value) {
        self.combine(value, other);
    }

    #[inline]
    fn include(&self, value: &mut A::Value, input: &A::In, _: Time) {
        self.add(value, input);
    }

    #[inline]
    fn finish(value: A::Value) -> Result<A::Value> {
        Ok(value)
    }

    fn stored_name() -> String {
        A::name()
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
        impl<$first: Fold, $($part: Fold),*> Fold for ($first, $($part),*)
        where
            $rest: Fold,
            $first::In: Meet<<$rest as Fold>::In>,
            Met<$first, $rest>: Lend<$first::In> $(+ Lend<$part::In>)*,
        {
            type In = Met<$first, $rest>;
            type Partial = ($first::Partial, $($part::Partial),*);
            type Value = ($first::Value, $($part::Value),*);

            const NEEDS_ORDER: bool = $first::NEEDS_ORDER $(|| $part::NEEDS_ORDER)*;

            #[inline]
            fn start(&self, input: &Self::In, time: Time) -> Self::Partial {
                (self.0.start(input.lend(), time), $(self.$at.start(input.lend(), time)),*)
            }

            #[inline]
            fn merge(&self, partial: &mut Self::Partial, other: Self::Partial) {
                self.0.merge(&mut partial.0, other.0);
                $(self.$at.merge(&mut partial.$at, other.$at);)*
            }

            #[inline]
            fn include(&self, partial: &mut Self::Partial, input: &Self::In, time: Time) {
                self.0.include(&mut partial.0, input.lend(), time);
                $(self.$at.include(&mut partial.$at, input.lend(), time);)*
            }

            #[inline]
            fn finish(partial: Self::Partial) -> Result<Self::Value> {
                Ok(($first::finish(partial.0)?, $($part::finish(partial.$at)?),*))
            }

            fn stored_name() -> String {
                format!("({})", [$first::stored_name(), $($part::stored_name()),*].join(", "))
            }
        }
    )*};
}

type Met<A, B> = <<A as Fold>::In as Meet<<B as Fold>::In>>::Both;

several_aggregates! {
    (A B 1) after B;
    (A B 1 C 2) after (B, C);
    (A B 1 C 2 D 3) after (B, C, D);
    (A B 1 C 2 D 3 E 4) after (B, C, D, E);
    (A B 1 C 2 D 3 E 4 F 5) after (B, C, D, E, F);
}
