//! What every outlet does.

use crate::engine::protocol::{Mode, Round};
use crate::engine::task::context::Context;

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
