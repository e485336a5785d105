//! How generated code reads a tuple's key, without copying it.

use std::marker::PhantomData;

use crate::api::{Key, Shape, View};

/// Reads the key of a `P`: one field, or a tuple of such readers.
pub trait KeyOf<P>: 'static {
    type Shape: Shape;

    fn of<'a>(&'a mut self, tuple: &'a P) -> View<'a, Self::Shape>;
}

pub struct Field<F, K: ?Sized>(pub F, pub PhantomData<fn(&K)>);

impl<P, K: Key + ?Sized + 'static, F: Fn(&P) -> &K + 'static> KeyOf<P> for Field<F, K> {
    type Shape = K::Shape;

    #[inline]
    fn of<'a>(&'a mut self, tuple: &'a P) -> View<'a, K::Shape> {
        (self.0)(tuple).view()
    }
}

/// `by key(..)`: its function, and the last key that this gave.
pub struct Computed<F, K>(pub F, pub Option<K>);

impl<P, K: Key + 'static, F: Fn(&P) -> K + 'static> KeyOf<P> for Computed<F, K> {
    type Shape = K::Shape;

    #[inline]
    fn of<'a>(&'a mut self, tuple: &'a P) -> View<'a, K::Shape> {
        K::view(self.1.insert((self.0)(tuple)))
    }
}

/// The key of `global`.
impl<P> KeyOf<P> for () {
    type Shape = ();

    fn of<'a>(&'a mut self, _: &'a P) {}
}

macro_rules! several_fields {
    ($(($($part:ident $at:tt),*))*) => {$(
        impl<P, $($part: KeyOf<P>),*> KeyOf<P> for ($($part,)*) {
            type Shape = ($($part::Shape,)*);

            #[inline]
            fn of<'a>(&'a mut self, tuple: &'a P) -> View<'a, Self::Shape> {
                ($(self.$at.of(tuple),)*)
            }
        }
    )*};
}

several_fields! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}
