//! The `out` that users' code gets. Whatever an emit does, the input's anchors stand after it.

use std::{
    marker::PhantomData,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
};

use super::traits::Outlet;
use crate::api::{Emit, Held, Sealed, Stamp, Time};
use crate::engine::protocol::Mode;
use crate::engine::task::context::Context;

pub struct Emitter<'a, M, O> {
    outlet: &'a mut O,
    cx: &'a mut Context,
    mode: PhantomData<M>,
}

impl<'a, M, O> Emitter<'a, M, O> {
    #[inline]
    pub fn new(outlet: &'a mut O, cx: &'a mut Context) -> Self {
        Self { outlet, cx, mode: PhantomData }
    }
}

impl<M, O> Sealed for Emitter<'_, M, O> {}

impl<M: Mode, T, O: Outlet<T>> Emit<T> for Emitter<'_, M, O> {
    #[inline(always)]
    fn emit(&mut self, tuple: T) {
        self.cx.counters.emitted += 1;
        self.outlet.send::<M>(tuple, self.cx);
    }

    fn hold(&mut self) -> Held {
        self.cx.hold()
    }

    fn emit_anchored<'a>(&mut self, anchors: impl IntoIterator<Item = &'a Held>, tuple: T) {
        let cx = &mut *self.cx;
        cx.anchored_by_hand = true;
        let mut newest = None;
        let claims = anchors.into_iter().flat_map(|held| {
            if newest.is_none_or(|stamp: Stamp| stamp.time < held.stamp.time) {
                newest = Some(held.stamp);
            }
            held.claims.iter().map(|claim| claim.0)
        });
        let (inputs, stamp) = (cx.anchors.replace(claims), cx.stamp);
        cx.stamp = newest.unwrap_or(cx.stamp);
        // A panic is to fail the current input, so its anchors come back first.
        let emitted = catch_unwind(AssertUnwindSafe(|| self.emit(tuple)));
        self.cx.anchors.restore(inputs);
        self.cx.stamp = stamp;
        emitted.unwrap_or_else(|panic| resume_unwind(panic));
    }

    fn now(&self) -> Time {
        self.cx.now
    }

    #[inline]
    fn count(&mut self, name: &'static str, amount: u64) {
        self.cx.tally.custom.count(name, amount);
    }

    #[inline]
    fn gauge(&mut self, name: &'static str, value: f64) {
        self.cx.tally.custom.gauge(name, value);
    }

    fn random(&mut self) -> u64 {
        self.cx.rng.u64(..)
    }
}
