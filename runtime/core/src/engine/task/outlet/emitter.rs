//! The `out` that users' code gets. Whatever an emit does, the input's anchors stand after it.

use std::{
    marker::PhantomData,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
};

use super::traits::Outlet;
use crate::api::{Emit, Held, Maker, Sealed, Time};
use crate::engine::protocol::Mode;
use crate::engine::task::context::Context;

pub struct Emitter<'a, M, O> {
    outlet: &'a mut O,
    cx: &'a mut Context,
    emitted: u32,
    mode: PhantomData<M>,
}

impl<'a, M, O> Emitter<'a, M, O> {
    #[inline]
    pub fn new(outlet: &'a mut O, cx: &'a mut Context) -> Self {
        Self { outlet, cx, emitted: 0, mode: PhantomData }
    }
}

impl<M, O> Sealed for Emitter<'_, M, O> {}

impl<M: Mode, T, O: Outlet<T>> Emit<T> for Emitter<'_, M, O> {
    #[inline(always)]
    fn emit(&mut self, tuple: T) {
        self.cx.counters.emitted += 1;
        if !M::TIMED {
            return self.outlet.send::<M>(tuple, self.cx);
        }
        let inputs = self.cx.stamp.emits;
        self.cx.stamp.emits = inputs.then(self.emitted);
        self.emitted = self.emitted.saturating_add(1);
        self.outlet.send::<M>(tuple, self.cx);
        self.cx.stamp.emits = inputs;
    }

    fn hold(&mut self) -> Held {
        self.cx.hold()
    }

    fn emit_anchored<'a>(&mut self, anchors: impl IntoIterator<Item = &'a Held>, tuple: T) {
        let cx = &mut *self.cx;
        cx.anchored_by_hand = true;
        let mut newest = None;
        let claims = anchors.into_iter().flat_map(|held| {
            if M::TIMED && newest.is_none_or(|it: &Held| it.stamp.time < held.stamp.time) {
                newest = Some(held);
            }
            held.claims.iter().map(|claim| claim.0)
        });
        let (inputs, stamp) = (cx.anchors.replace(claims), cx.stamp);
        let maker = newest.map(|held| {
            cx.stamp = held.stamp;
            cx.set_maker(Maker { is_in_turn: false, ..held.maker.clone() })
        });
        // A panic is to fail the current input, so its anchors come back first.
        let emitted = catch_unwind(AssertUnwindSafe(|| self.emit(tuple)));
        self.cx.anchors.restore(inputs);
        self.cx.stamp = stamp;
        maker.into_iter().for_each(|maker| drop(self.cx.set_maker(maker)));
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

    fn count_late(&mut self) {
        self.cx.counters.late += 1;
    }

    fn random(&mut self) -> u64 {
        self.cx.rng.u64(..)
    }
}
