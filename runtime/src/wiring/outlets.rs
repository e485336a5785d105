//! The pieces that generated code builds a task's outputs from.

use stormglass_core::internal::{
    fields::Field,
    logic::Machine,
    protocol::plan::Mode,
    routes::{All, Custom, Grouping},
    task::{
        context::Context,
        operator::Building,
        outlet::{Both, Edge, Outlet, Stamped, Streams, ToState},
    },
};

use super::witness::Of;
use crate::{Result, Shape, Time};

/// An edge into a bolt or a sink.
pub fn edge<G: Grouping, T, In: Send + 'static, F: Fn(T) -> In>(
    building: &Building<'_>,
    index: usize,
    grouping: G,
    (_, convert): (Of<T>, F),
) -> Edge<G, F, In> {
    Edge::new(index, grouping, convert, building.cx)
}

/// An edge into a state with the machine `X`.
pub fn state_edge<K, P, T, F: Fn(P) -> T, S: Shape, X: Machine<S, Item: Send>>(
    building: &mut Building<'_>,
    index: usize,
    (key, _): (K, Of<(S, X)>),
    (_, convert): (Of<P>, F),
) -> Result<ToState<K, F, S, X>> {
    ToState::new(index, key, convert, building)
}

pub fn all<P: Clone>(_: Of<P>) -> All<P> {
    All(P::clone)
}

pub fn custom<P, F: FnMut(&P, usize) -> usize>(_: Of<P>, pick: F) -> Custom<F> {
    Custom(pick)
}

pub fn both<P: Clone, A, B>(
    _: Of<P>,
    first: A,
    second: B,
) -> Both<A, B, impl Fn(&P) -> P + use<P, A, B>> {
    Both { outlets: (first, second), clone: P::clone }
}

pub fn streams<T, O, F: Fn(T, &mut O, &mut Context)>(
    _: Of<T>,
    outlets: O,
    route: F,
) -> Streams<O, F> {
    Streams { outlets, route }
}

#[inline]
pub fn send<M: Mode, T>(_: Of<M>, outlet: &mut impl Outlet<T>, tuple: T, cx: &mut Context) {
    outlet.send::<M>(tuple, cx);
}

pub fn stamped<P, K: Copy + Into<Time>, F: Fn(&P) -> &K, O>(
    _: Of<P>,
    Field(read, _): Field<F, K>,
    outlet: O,
) -> Stamped<O, impl Fn(&P) -> Time + use<P, K, F, O>> {
    Stamped { outlet, time: move |tuple: &P| (*read(tuple)).into() }
}
