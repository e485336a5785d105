//! Types as values, so that generated code can pass on what it cannot name.
//!
//! A check gives an `Of<Passed>`. If it fails, rustc leaves that type unknown, and so is all that
//! went through [`after`]. Nothing is reported about an unknown type, so a mistake gives one error.

use std::{marker::PhantomData, sync::Arc};

use crate::{
    Aggregate, Bolt, DeadLetter, Direct, Key, PartitionedSpout, Result, Shape, Sink, Task,
    grouping::{Field, KeyOf},
    state::{
        kind::StateKind,
        logic::{Logic, Machine},
    },
    window::Windowed,
};

pub struct Of<T: ?Sized>(PhantomData<fn(&T)>);

impl<T: ?Sized> Clone for Of<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Of<T> {}

pub const fn of<T: ?Sized>() -> Of<T> {
    Of(PhantomData)
}

/// Lets a path such as `<B as Bolt>::Out` stand before a variant's name.
pub type Named<T> = T;

/// One argument for two types, so that rustc knows both before it checks either.
pub struct Pair<A: ?Sized, B: ?Sized>(Of<A>, Of<B>);

pub fn pair<A: ?Sized, B: ?Sized>(a: Of<A>, b: Of<B>) -> Pair<A, B> {
    Pair(a, b)
}

pub fn single<A: ?Sized>(a: Of<A>) -> Of<A> {
    a
}

pub enum Passed {}

pub trait Verdict<V> {
    type Then;

    fn then(value: V) -> Self::Then;
}

impl<V> Verdict<V> for Passed {
    type Then = V;

    fn then(value: V) -> V {
        value
    }
}

pub fn after<C: Verdict<V>, V>(_: Of<C>, value: V) -> C::Then {
    C::then(value)
}

/// The expression of a node of type `T`, in a topology with the arguments `A`.
pub struct Declared<A, T>(pub(super) fn(Arc<A>, Task) -> Result<T>);

impl<A, T> Clone for Declared<A, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A, T> Copy for Declared<A, T> {}

pub fn declared<A, T>(make: fn(Arc<A>, Task) -> Result<T>) -> Declared<A, T> {
    Declared(make)
}

pub fn defaulted<A, T: Default>(_: Of<T>) -> Declared<A, T> {
    Declared(|_, _| Ok(T::default()))
}

/// The output and the kind.
pub fn spout_types<S: PartitionedSpout>(_: Of<S>) -> (Of<S::Out>, Of<S::Kind>) {
    (of(), of())
}

/// The input and the output.
pub fn bolt_types<B: Bolt>(_: Of<B>) -> (Of<B::In>, Of<B::Out>) {
    (of(), of())
}

#[cfg(feature = "async")]
pub fn async_bolt_types<B: crate::AsyncBolt>(_: Of<B>) -> (Of<B::In>, Of<B::Out>) {
    (of(), of())
}

pub fn sink_input<S: Sink>(_: Of<S>) -> Of<S::In> {
    of()
}

/// A state's type, taken apart without asking anything of its key.
pub trait Parts {
    type Key;
    type Logic;
}

/// The key and the logic.
pub fn state_parts<S: Parts>(_: Of<S>) -> (Of<S::Key>, Of<S::Logic>) {
    (of(), of())
}

type KeyShape<S> = <<S as StateKind>::Key as Key>::Shape;

/// The kind and the key's shape.
pub fn state_types<S: StateKind>(_: Of<S>) -> (Of<S::Tag>, Of<KeyShape<S>>) {
    (of(), of())
}

/// The input, the output and the value.
#[expect(clippy::type_complexity)]
pub fn logic_types<L: Logic<How>, How>(
    _: Of<L>,
    _: Of<How>,
) -> (Of<L::In>, Of<L::Out>, Of<L::Value>) {
    (of(), of(), of())
}

/// The input and the value.
pub fn aggregate_types<A: Aggregate>(_: Of<A>) -> (Of<A::In>, Of<A::Value>) {
    (of(), of())
}

/// The output of a windowed state.
pub fn windowed_output<K, V, T>(_: Of<K>, _: Of<V>, _: Of<T>) -> Of<Windowed<K, V, T>> {
    of()
}

/// The field of the variant that `pick` matches.
pub fn stream<T, P>(_: Of<T>, _pick: impl FnOnce(T) -> Option<P>) -> Of<P> {
    of()
}

/// The field of the variant that `wrap` makes.
pub fn input<P, In, F: Fn(P) -> In>(wrap: F) -> (Of<P>, F) {
    (of(), wrap)
}

/// What a sender passes on to a state.
pub fn item<S: Shape, X: Machine<S>>(_: Of<(S, X)>) -> Of<X::Item> {
    of()
}

pub fn dead_letter<T>(_: Of<T>) -> Of<DeadLetter<T>> {
    of()
}

pub fn addressed<T>(_: Of<Direct<T>>) -> Of<T> {
    of()
}

pub fn field<P, K: ?Sized, F: Fn(&P) -> &K>(_: Of<P>, read: F) -> (Field<F, K>, Of<K>) {
    (Field(read, PhantomData), of())
}

pub fn shape<P, K: KeyOf<P>>(_: Of<P>, _: &K) -> Of<K::Shape> {
    of()
}
