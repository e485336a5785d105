//! The task of a bolt.

use std::marker::PhantomData;

use super::{Flow, Operator};
use crate::{
    Bolt, Cause, Error, Result, Semantics,
    engine::{
        batch::{Batch, Fed, Parcel},
        context::Context,
        message::{Report, Round},
        outlet::{Emitter, Occasion, Outlet},
        plan::{Make, Mode},
    },
    unwind::guard,
};

pub(crate) struct BoltTask<M, B, O> {
    bolt: B,
    make: Make<B>,
    outlet: O,
    has_warned: bool,
    mode: PhantomData<M>,
}

impl<M: Mode, B: Bolt, O: Outlet<B::Out>> BoltTask<M, B, O> {
    pub fn new(make: Make<B>, outlet: O, cx: &Context) -> Result<Self> {
        Ok(Self { bolt: make(cx.task())?, make, outlet, has_warned: false, mode: PhantomData })
    }

    fn rebuild(&mut self, cx: &Context) -> Result<()> {
        self.bolt = (self.make)(cx.task())?;
        Ok(())
    }

    /// Calls a method that has no input.
    fn call(
        &mut self,
        cx: &mut Context,
        method: impl FnOnce(&mut B, &mut Emitter<'_, M, O>) -> Result<()>,
    ) -> Result<()> {
        cx.unanchor();
        cx.anchored_by_hand = false;
        let (emitted, held) = (cx.counters.emitted, cx.holdings.live.get());
        let outcome = guard(|| method(&mut self.bolt, &mut Emitter::new(&mut self.outlet, cx)))?;
        if M::TRACKED
            && cx.counters.emitted > emitted
            && cx.holdings.live.get() < held
            && !cx.anchored_by_hand
            && !std::mem::replace(&mut self.has_warned, true)
        {
            tracing::warn!(
                "its `tick` or `flush` released held tuples, but anchored no emit to them, so a \
                 failure downstream loses that output; use `emit_anchored`"
            );
        }
        let Err((cause, error)) = outcome else { return Ok(()) };
        cx.unanchor();
        cx.fail(cause, error);
        if cause == Cause::Panic { self.rebuild(cx) } else { Ok(()) }
    }
}

impl<M: Mode, B: Bolt<In: 'static>, O: Outlet<B::Out>> Operator for BoltTask<M, B, O> {
    fn consume(&mut self, parcel: &mut dyn Parcel, cx: &mut Context) -> Result<Flow> {
        let (bolt, outlet) = (&mut self.bolt, &mut self.outlet);
        let execute =
            |tuple, cx: &mut _| bolt.execute(tuple, &mut Emitter::<M, O>::new(outlet, cx));
        if Batch::of(parcel).each::<M>(cx, execute)? == Fed::Panicked {
            self.rebuild(cx)?;
        }
        Ok(Flow::Done)
    }

    fn tick(&mut self, cx: &mut Context) -> Result<()> {
        self.call(cx, |bolt, out| bolt.tick(out))
    }

    fn barrier(&mut self, round: &Round, _: &mut Report, cx: &mut Context) -> Result<Flow> {
        if round.flush {
            self.call(cx, |bolt, out| bolt.flush(out))?;
        }
        if M::SEMANTICS == Semantics::ExactlyOnce && cx.holdings.live.get() > 0 {
            let message = "it still holds a tuple at the end of a batch, where a replay would \
                           lose it; ack or fail every `Held` in `flush`, or keep it in a state";
            cx.fail(Cause::Error, Error::permanent(message));
        }
        Ok(Flow::Done)
    }

    fn flush(&mut self, occasion: Occasion, cx: &mut Context) {
        self.outlet.flush::<M>(occasion, cx);
    }
}
