//! Types as values, so that generated code can pass on what it cannot name.
//!
//! A check gives a [`Passed`]. If it fails, rustc leaves that type unknown, and so is all that went
//! through [`Passed::then`]. Nothing is reported about an unknown type, so a mistake gives one error.

use std::{marker::PhantomData, sync::Arc};

use crate::{Result, Task};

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

pub fn type_of<T: ?Sized>(_: &T) -> Of<T> {
    of()
}

/// Lets a path such as `<B as Bolt>::Out` stand before a variant's name.
pub type Named<T> = T;

/// One argument for two types, so that rustc knows both before it checks either.
pub struct Pair<A: ?Sized, B: ?Sized>(Of<A>, Of<B>);

pub fn pair<A: ?Sized, B: ?Sized>(a: Of<A>, b: Of<B>) -> Pair<A, B> {
    Pair(a, b)
}

/// The argument of a check: the type parameter that is asked, and the types that are checked.
pub fn argument<Site, T>(witness: T) -> (Of<Site>, T) {
    (of(), witness)
}

/// The verdict of a check that has passed.
#[derive(Clone, Copy, Default)]
pub struct Passed;

impl Passed {
    pub fn then<T>(self, value: T) -> T {
        value
    }
}

/// Nothing implements it.
pub trait Never {}

pub trait Known {
    type Verdict: Default;
}

impl<T: ?Sized> Known for T {
    type Verdict = Passed;
}

/// Passes unless an earlier error has left the type unknown.
pub fn known<T: ?Sized + Known>(_: Of<T>) -> T::Verdict {
    T::Verdict::default()
}

/// `T`, unless the constant has an error. The type then has one too, which rustc has reported.
pub type Checked<const CHECKS: bool, T> = <Given<CHECKS, T> as Gives>::Type;

pub struct Given<const CHECKS: bool, T>(Of<T>);

pub trait Gives {
    type Type;
}

impl<const CHECKS: bool, T> Gives for Given<CHECKS, T> {
    type Type = T;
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
