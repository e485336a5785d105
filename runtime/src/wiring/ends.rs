//! From one type to another, at the ends of nodes and edges.

use std::{marker::PhantomData, ops::Deref};

use stormglass_core::internal::{
    api::{KeyShape, StateKind},
    fields::{Computed, Field, KeyOf},
    logic::Machine,
};

use super::{
    kinds::AnyLogic,
    witness::{Of, Pair, of},
};
use crate::{
    DeadLetter, Direct, Fold, NonTransactional, Opaque, Shape, Transactional,
    library::window::{Windowed, Windows},
};

/// A state's type, taken apart without asking anything of its key.
pub trait Parts {
    type Key: ?Sized;
    type Logic;
}

/// What a state's expression may give: the state, or its logic.
pub trait Builds<State: ?Sized> {
    fn build(self) -> State
    where
        State: Sized;
}

macro_rules! parts {
    ($($kind:ident),*) => {$(
        impl<K: ?Sized, L> Parts for $kind<K, L> {
            type Key = K;
            type Logic = L;
        }

        impl<K, L> Builds<Self> for $kind<K, L> {
            fn build(self) -> Self {
                self
            }
        }

        impl<K, L> Builds<$kind<K, L>> for L {
            fn build(self) -> $kind<K, L> {
                $kind::new(self)
            }
        }
    )*};
}

parts!(Transactional, Opaque, NonTransactional);

pub fn build_state<S>(given: impl Builds<S>, _: Of<S>) -> S {
    given.build()
}

/// The key and the logic.
pub fn state_parts<S: Parts>(_: Of<S>) -> (Of<S::Key>, Of<S::Logic>) {
    (of(), of())
}

pub fn key_shape<S: StateKind>(_: Of<S>) -> Of<KeyShape<S>> {
    of()
}

pub fn aggregate_input<A: Fold>(_: Of<A>) -> Of<A::In> {
    of()
}

/// What the edges into a state need to know of it: the shape of its key, and its machine.
type Target<S, X> = Of<(KeyShape<S>, X)>;

type MachineOf<S, How, With> =
    <<S as StateKind>::Logic as AnyLogic<How, With>>::Machine<KeyShape<S>>;

pub fn machine<S: StateKind<Logic: AnyLogic<How, With>>, How, With>(
    _: Of<S>,
    _: Of<With>,
) -> Target<S, MachineOf<S, How, With>> {
    of()
}

pub fn windowed_machine<S: StateKind, T>(
    _: Of<S>,
    _: Of<T>,
) -> Target<S, Windows<S::Key, S::Logic, T>> {
    of()
}

type WindowValue<S> = <<S as StateKind>::Logic as Fold>::Value;

pub fn windowed_output<S: StateKind<Logic: Fold>, T>(
    _: Of<S>,
    _: Of<T>,
) -> Of<Windowed<S::Key, WindowValue<S>, T>> {
    of()
}

/// What a sender passes on to a state.
pub fn item<S: Shape, X: Machine<S>>(_: Of<(S, X)>) -> Of<X::Sent> {
    of()
}

/// The field of the variant that `pick` matches.
pub fn stream<T, P>(_: Of<T>, _pick: impl FnOnce(T) -> Of<P>) -> Of<P> {
    of()
}

/// The field of the variant that `wrap` makes.
pub fn input<P, In, F: Fn(P) -> In>(wrap: F) -> (Of<P>, F) {
    (of(), wrap)
}

/// Gives the closure of a `custom` grouping its parameters, and tells its result.
pub fn picker<P, N, R, F: FnMut(&P, N) -> R>(_: Of<P>, pick: F) -> (F, Of<R>) {
    (pick, of())
}

pub fn dead_letter<T>(_: Of<T>) -> Of<DeadLetter<T>> {
    of()
}

pub fn addressed<T>(_: Of<Direct<T>>) -> Of<T> {
    of()
}

/// The ends of an edge that only `direct` would make agree.
impl<T> Pair<Direct<T>, T> {
    pub fn address(&self) -> Of<Direct<T>> {
        of()
    }
}

impl<T> Pair<T, T> {
    /// Has rustc infer one type from the other, as for `Default::default()`, if they can be equal.
    pub fn equate(&self) {}
}

/// Any other pair. rustc looks here only if a method above does not apply.
pub struct OtherPair;

impl OtherPair {
    pub fn equate(&self) {}

    pub fn address(&self) -> Of<()> {
        of()
    }
}

impl<A: ?Sized, B: ?Sized> Deref for Pair<A, B> {
    type Target = OtherPair;

    fn deref(&self) -> &OtherPair {
        &OtherPair
    }
}

pub fn field<P, K: ?Sized, F: Fn(&P) -> &K>(_: Of<P>, read: F) -> (Field<F, K>, Of<K>) {
    (Field(read, PhantomData), of())
}

pub fn computed<P, K, F: Fn(&P) -> K>(_: Of<P>, compute: F) -> (Computed<F, K>, Of<K>) {
    (Computed(compute, None), of())
}

pub fn shape<P, K: KeyOf<P>>(_: Of<P>, _: &K) -> Of<K::Shape> {
    of()
}
