//! The typed side of a task's outputs. Generated code composes these, and rustc inlines them into
//! the bolt's `execute`.

mod buffers;
mod combiner;
mod edge;
mod emitter;

pub(crate) use self::{buffers::Buffers, emitter::Emitter};
pub use self::{combiner::ToState, edge::Edge};
use super::{context::Context, plan::Mode};
use crate::Time;

/// Why buffers are flushed.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Lull,
    Barrier,
}

pub trait Flush: 'static {
    fn flush<M: Mode>(&mut self, occasion: Occasion, cx: &mut Context);
}

/// Takes tuples of type `T`.
pub trait Outlet<T>: Flush {
    fn send<M: Mode>(&mut self, tuple: T, cx: &mut Context);
}

/// `-> _`, or no output at all.
impl Flush for () {
    fn flush<M: Mode>(&mut self, _: Occasion, _: &mut Context) {}
}

impl<T> Outlet<T> for () {
    #[inline]
    fn send<M: Mode>(&mut self, _: T, _: &mut Context) {}
}

impl<A: Flush, B: Flush> Flush for (A, B) {
    fn flush<M: Mode>(&mut self, occasion: Occasion, cx: &mut Context) {
        self.0.flush::<M>(occasion, cx);
        self.1.flush::<M>(occasion, cx);
    }
}

/// Two edges from one stream.
pub struct Both<A, B, C> {
    pub(crate) outlets: (A, B),
    pub(crate) clone: C,
}

impl<A: Flush, B: Flush, C: 'static> Flush for Both<A, B, C> {
    fn flush<M: Mode>(&mut self, occasion: Occasion, cx: &mut Context) {
        self.outlets.flush::<M>(occasion, cx);
    }
}

impl<T, A: Outlet<T>, B: Outlet<T>, C: Fn(&T) -> T + 'static> Outlet<T> for Both<A, B, C> {
    #[inline]
    fn send<M: Mode>(&mut self, tuple: T, cx: &mut Context) {
        self.outlets.0.send::<M>((self.clone)(&tuple), cx);
        self.outlets.1.send::<M>(tuple, cx);
    }
}

/// Named streams: `route` matches on the variant, and sends its field to one of the nested pairs.
pub struct Streams<O, F> {
    pub(crate) outlets: O,
    pub(crate) route: F,
}

impl<O: Flush, F: 'static> Flush for Streams<O, F> {
    fn flush<M: Mode>(&mut self, occasion: Occasion, cx: &mut Context) {
        self.outlets.flush::<M>(occasion, cx);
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
    pub(crate) outlet: O,
    pub(crate) time: F,
}

impl<O: Flush, F: 'static> Flush for Stamped<O, F> {
    fn flush<M: Mode>(&mut self, occasion: Occasion, cx: &mut Context) {
        self.outlet.flush::<M>(occasion, cx);
    }
}

impl<T, O: Outlet<T>, F: Fn(&T) -> Time + 'static> Outlet<T> for Stamped<O, F> {
    #[inline(always)]
    fn send<M: Mode>(&mut self, tuple: T, cx: &mut Context) {
        let inputs = cx.stamp;
        cx.marks.stamp(&mut cx.stamp, (self.time)(&tuple));
        self.outlet.send::<M>(tuple, cx);
        cx.stamp = inputs;
    }
}
