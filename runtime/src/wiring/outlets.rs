//! The pieces that generated code builds a task's outputs from.

use stormglass_core::internal::{
    fields::Field,
    logic::Machine,
    protocol::{Mode, Round},
    routes::{All, Custom, Grouping},
    task::{Building, Context, Edge, Flush, Outlet, ToState},
};

use super::witness::Of;
use crate::{Result, Shape, Time, library::broadcast::Sent};

/// An edge into a bolt or a sink.
pub fn edge<G: Grouping, T, In: Send + 'static, F: Fn(T) -> In>(
    building: &Building<'_>,
    index: usize,
    grouping: G,
    (_, convert): (Of<T>, F),
) -> Edge<G, F, In> {
    Edge::new(index, grouping, convert, building)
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

/// An edge `by all` into a state.
pub fn shared_edge<T: 'static, Change: Send + 'static, F: Fn(T) -> Change>(
    building: &Building<'_>,
    index: usize,
    grouping: All<T>,
    (_, convert): (Of<T>, F),
) -> Edge<All<T>, impl Fn(T) -> Sent<Change> + use<T, Change, F>, Sent<Change>> {
    let sender = building.cx.id;
    Edge::new(index, grouping, move |tuple| Sent(sender, convert(tuple)), building)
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

/// On the stream `Bad` of a bolt or a state, where a `BadRow` counts as a spout's does.
pub fn send_bad<M: Mode, T: 'static>(
    mode: Of<M>,
    outlet: &mut impl Outlet<T>,
    tuple: T,
    cx: &mut Context,
) {
    #[cfg(feature = "files")]
    if let Some(row) = (&tuple as &dyn std::any::Any).downcast_ref::<crate::BadRow>() {
        cx.count_bad(row.into());
    }
    send(mode, outlet, tuple, cx);
}

pub fn stamped<P, K: Copy + Into<Time>, F: Fn(&P) -> &K, O>(
    _: Of<P>,
    Field(read, _): Field<F, K>,
    outlet: O,
) -> Stamped<O, impl Fn(&P) -> Time + use<P, K, F, O>> {
    Stamped { outlet, time: move |tuple: &P| (*read(tuple)).into() }
}

/// Two edges from one stream.
pub struct Both<A, B, C> {
    outlets: (A, B),
    clone: C,
}

impl<A: Flush, B: Flush, C: 'static> Flush for Both<A, B, C> {
    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        self.outlets.flush(barrier, cx);
    }
}

impl<T, A: Outlet<T>, B: Outlet<T>, C: Fn(&T) -> T + 'static> Outlet<T> for Both<A, B, C> {
    #[inline]
    fn send<M: Mode>(&mut self, tuple: T, cx: &mut Context) {
        let copy = (self.clone)(&tuple);
        if !M::TIMED {
            self.outlets.0.send::<M>(copy, cx);
            return self.outlets.1.send::<M>(tuple, cx);
        }
        // Where the two meet again, the first edge goes first.
        let emits = cx.stamp.emits;
        cx.stamp.emits = emits.then(0);
        self.outlets.0.send::<M>(copy, cx);
        cx.stamp.emits = emits.then(1);
        self.outlets.1.send::<M>(tuple, cx);
        cx.stamp.emits = emits;
    }
}

/// Named streams: `route` matches on the variant, and sends its field to one of the nested pairs.
pub struct Streams<O, F> {
    outlets: O,
    route: F,
}

impl<O: Flush, F: 'static> Flush for Streams<O, F> {
    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        self.outlets.flush(barrier, cx);
    }
}

impl<T, O: Flush, F: Fn(T, &mut O, &mut Context) + 'static> Outlet<T> for Streams<O, F> {
    #[inline]
    fn send<M: Mode>(&mut self, tuple: T, cx: &mut Context) {
        (self.route)(tuple, &mut self.outlets, cx);
    }
}

/// `#[event_time]`.
pub struct Stamped<O, F> {
    outlet: O,
    time: F,
}

impl<O: Flush, F: 'static> Flush for Stamped<O, F> {
    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        self.outlet.flush(barrier, cx);
    }
}

impl<T, O: Outlet<T>, F: Fn(&T) -> Time + 'static> Outlet<T> for Stamped<O, F> {
    #[inline(always)]
    fn send<M: Mode>(&mut self, tuple: T, cx: &mut Context) {
        let inputs = cx.stamp;
        cx.set_time((self.time)(&tuple));
        self.outlet.send::<M>(tuple, cx);
        cx.stamp = inputs;
    }
}

/// An edge from `#[first]` spouts without event time, into a state that has it.
pub struct Earliest<O>(pub O);

impl<O: Flush> Flush for Earliest<O> {
    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        self.0.flush(barrier, cx);
    }
}

impl<T, O: Outlet<T>> Outlet<T> for Earliest<O> {
    #[inline]
    fn send<M: Mode>(&mut self, tuple: T, cx: &mut Context) {
        let inputs = cx.stamp;
        (cx.stamp.time, cx.stamp.watermark) = (Time::EARLIEST, Time::MIN);
        self.0.send::<M>(tuple, cx);
        cx.stamp = inputs;
    }
}
