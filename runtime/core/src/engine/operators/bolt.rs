//! The task of a bolt.

use std::{any::Any, cell::RefCell, marker::PhantomData, mem, rc::Rc};

use crate::api::{Bolt, Cause, Error, Result, Semantics, Task, guard};
use crate::engine::protocol::{Batch, Ending, Make, Mode, Parcel, Report, Round};
use crate::engine::task::{
    Context, Emitter, Fed, Flow, Follower, Intake, Operator, Outlet, TakesOne,
};

/// Only a `FUSIBLE` one has the code to take tuples one by one.
pub fn build<M: Mode, B: Bolt<In: 'static>, const FUSIBLE: bool>(
    make: Make<B>,
    outlet: impl Outlet<B::Out>,
    cx: &Context,
) -> Result<Box<dyn Operator>> {
    let bolt = Rc::new(RefCell::new(Typed {
        bolt: make(cx.task())?,
        make,
        outlet,
        mode: PhantomData::<M>,
    }));
    let intake =
        if FUSIBLE { Some(Rc::<Intake<B::In>>::new(bolt.clone()) as Rc<dyn Any>) } else { None };
    Ok(erased(bolt, intake))
}

fn erased(bolt: Rc<RefCell<dyn AnyBolt>>, intake: Option<Rc<dyn Any>>) -> Box<dyn Operator> {
    Box::new(BoltTask { bolt, intake, has_warned: false })
}

/// A method of a bolt that has no input.
#[derive(Clone, Copy)]
enum Method {
    Tick,
    Flush,
}

trait AnyBolt {
    fn execute(&mut self, parcel: &mut dyn Parcel, cx: &mut Context) -> Result<Fed>;
    fn call(&mut self, method: Method, cx: &mut Context) -> Result<()>;
    fn rebuild(&mut self, task: Task) -> Result<()>;
    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context);
}

struct Typed<M, B, O> {
    bolt: B,
    make: Make<B>,
    outlet: O,
    mode: PhantomData<M>,
}

impl<M: Mode, B: Bolt<In: 'static>, O: Outlet<B::Out>> AnyBolt for Typed<M, B, O> {
    fn execute(&mut self, parcel: &mut dyn Parcel, cx: &mut Context) -> Result<Fed> {
        let Self { bolt, outlet, .. } = self;
        Batch::of(parcel).each::<M>(usize::MAX, cx, move |tuple, cx| {
            bolt.execute(tuple, &mut Emitter::<M, O>::new(outlet, cx))
        })
    }

    fn call(&mut self, method: Method, cx: &mut Context) -> Result<()> {
        let out = &mut Emitter::<M, O>::new(&mut self.outlet, cx);
        match method {
            Method::Tick => self.bolt.tick(out),
            Method::Flush => self.bolt.flush(out),
        }
    }

    fn rebuild(&mut self, task: Task) -> Result<()> {
        self.bolt = (self.make)(task)?;
        Ok(())
    }

    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        self.outlet.flush(barrier, cx);
    }
}

impl<M: Mode, B: Bolt, O: Outlet<B::Out>> TakesOne<B::In> for Typed<M, B, O> {
    fn take_one(&mut self, tuple: B::In, follower: &mut Follower) {
        follower.call(
            #[inline(always)]
            |cx| self.bolt.execute(tuple, &mut Emitter::<M, O>::new(&mut self.outlet, cx)),
        );
    }
}

struct BoltTask {
    /// The reader before it may call it too, between its own steps.
    bolt: Rc<RefCell<dyn AnyBolt>>,
    intake: Option<Rc<dyn Any>>,
    has_warned: bool,
}

impl BoltTask {
    fn call(&mut self, method: Method, cx: &mut Context) -> Result<()> {
        cx.unanchor();
        cx.anchored_by_hand = false;
        let (emitted, held) = (cx.counters.emitted, cx.holdings.live.get());
        let outcome = guard(|| self.bolt.borrow_mut().call(method, cx))?;
        if cx.semantics == Semantics::AtLeastOnce
            && cx.counters.emitted > emitted
            && cx.holdings.live.get() < held
            && !cx.anchored_by_hand
            && !mem::replace(&mut self.has_warned, true)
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

impl Operator for BoltTask {
    fn consume(&mut self, parcel: &mut dyn Parcel, cx: &mut Context) -> Result<Flow> {
        if self.bolt.borrow_mut().execute(parcel, cx)? == Fed::Panicked {
            self.rebuild(cx)?;
        }
        Ok(Flow::Done)
    }

    fn intake(&self) -> Option<Rc<dyn Any>> {
        self.intake.clone()
    }

    fn rebuild(&mut self, cx: &Context) -> Result<()> {
        self.bolt.borrow_mut().rebuild(cx.task())
    }

    fn tick(&mut self, cx: &mut Context) -> Result<()> {
        self.call(Method::Tick, cx)
    }

    fn barrier(&mut self, round: &Round, _: &mut Report, cx: &mut Context) -> Result<Flow> {
        let exactly_once = cx.semantics == Semantics::ExactlyOnce;
        if exactly_once || round.ending == Ending::Flush {
            self.call(Method::Flush, cx)?;
        }
        if exactly_once && cx.holdings.live.get() > 0 {
            let message = "it still holds a tuple at the end of a batch, where a replay would \
                           lose it; ack or fail every `Held` in `flush`, or keep it in a state";
            cx.fail(Cause::Error, Error::permanent(message));
        }
        Ok(Flow::Done)
    }

    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        self.bolt.borrow_mut().flush(barrier, cx);
    }
}
