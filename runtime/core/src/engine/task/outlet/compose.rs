//! What an outlet is, and the ways to make one of several.

use crate::{
    Time,
    engine::{
        protocol::{message::Round, plan::Mode},
        task::context::Context,
    },
};

pub trait Flush: 'static {
    /// Sends unfinished batches, in a lull or before this barrier.
    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context);
}

/// Takes tuples of type `T`.
pub trait Outlet<T>: Flush {
    fn send<M: Mode>(&mut self, tuple: T, cx: &mut Context);
}

/// `-> _`, or no output at all.
impl Flush for () {
    fn flush(&mut self, _: Option<&Round>, _: &mut Context) {}
}

impl<T> Outlet<T> for () {
    #[inline]
    fn send<M: Mode>(&mut self, _: T, _: &mut Context) {}
}

impl<A: Flush, B: Flush> Flush for (A, B) {
    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        self.0.flush(barrier, cx);
        self.1.flush(barrier, cx);
    }
}

/// Two edges from one stream.
pub struct Both<A, B, C> {
    pub outlets: (A, B),
    pub clone: C,
}

impl<A: Flush, B: Flush, C: 'static> Flush for Both<A, B, C> {
    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        self.outlets.flush(barrier, cx);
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
    pub outlets: O,
    pub route: F,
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
    pub outlet: O,
    pub time: F,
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
        cx.stamper.stamp(&mut cx.stamp, (self.time)(&tuple));
        self.outlet.send::<M>(tuple, cx);
        cx.stamp = inputs;
    }
}
