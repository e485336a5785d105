//! The task of an async bolt. Its calls run on tokio, and all end before a barrier passes.

use std::{
    collections::BTreeMap,
    future::poll_fn,
    marker::PhantomData,
    pin::pin,
    sync::Arc,
    task::{Poll, Waker},
    time::Duration,
};

use crossbeam_channel::{Receiver, Sender};
use tokio::{runtime::Runtime, task::JoinHandle};

use crate::api::{AsyncBolt, Cause, Emit, Error, Held, Result, guard, reactor};
use crate::engine::protocol::{Batch, Make, Mode, Parcel, Report, Round};
use crate::engine::task::{Building, Context, Emitter, Flow, Operator, Outlet};

type Outcome<T> = Result<Vec<T>, (Cause, Error)>;

pub struct AsyncTask<M, B: AsyncBolt, O> {
    bolt: Arc<B>,
    make: Make<B>,
    outlet: O,
    runtime: &'static Runtime,
    limit: usize,
    timeout: Duration,
    calls: BTreeMap<u64, Call>,
    started: u64,
    report: Sender<(u64, Outcome<B::Out>)>,
    outcomes: Receiver<(u64, Outcome<B::Out>)>,
    waker: Waker,
    mode: PhantomData<M>,
}

struct Call {
    input: Held,
    _running: AbortOnDrop,
}

struct AbortOnDrop(JoinHandle<()>);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl<M, B, O> AsyncTask<M, B, O>
where
    M: Mode,
    B: AsyncBolt<In: Send + 'static, Out: Send + 'static>,
    O: Outlet<B::Out>,
{
    pub fn new(make: Make<B>, outlet: O, building: &Building<'_>) -> Result<Self> {
        let (cx, runtime) = (&*building.cx, reactor::runtime()?);
        let concurrency = cx.node().spec.concurrency;
        let (report, outcomes) = crossbeam_channel::unbounded();
        // A simulation waits for each call, so that its order does not depend on real time.
        let limit = concurrency.filter(|_| cx.job.chaos.is_none()).map_or(1, |c| c.limit as usize);
        let _context = runtime.enter();
        Ok(Self {
            bolt: Arc::new(make(cx.task())?),
            make,
            outlet,
            runtime,
            limit,
            timeout: concurrency.and_then(|c| c.timeout).unwrap_or(cx.job.timeout),
            calls: BTreeMap::new(),
            started: 0,
            report,
            outcomes,
            waker: building.waker.clone(),
            mode: PhantomData,
        })
    }

    fn start(&mut self, tuple: B::In, cx: &mut Context) {
        self.started += 1;
        let (bolt, report, waker) = (self.bolt.clone(), self.report.clone(), self.waker.clone());
        let (number, timeout) = (self.started, self.timeout);
        let running = self.runtime.spawn(async move {
            let outcome = tokio::time::timeout(timeout, call(&*bolt, tuple)).await;
            let outcome = outcome.unwrap_or_else(|_| {
                let timeout = humantime::format_duration(timeout);
                Err((Cause::Timeout, Error::new(format_args!("a call took more than {timeout}"))))
            });
            if report.send((number, outcome)).is_ok() {
                waker.wake();
            }
        });
        self.calls.insert(number, Call { input: cx.hold(), _running: AbortOnDrop(running) });
    }

    fn next_outcome(&self, cx: &Context) -> Option<(u64, Outcome<B::Out>)> {
        let waits = cx.job.chaos.is_some() && !self.calls.is_empty();
        if waits { self.outcomes.recv().ok() } else { self.outcomes.try_recv().ok() }
    }
}

async fn call<B: AsyncBolt>(bolt: &B, tuple: B::In) -> Outcome<B::Out> {
    let mut call = pin!(async { bolt.execute(tuple).await });
    poll_fn(|context| match guard(|| Ok(call.as_mut().poll(context))) {
        Ok(Ok(poll)) => poll.map_err(|error| (Cause::Error, error)),
        Ok(Err(panic)) => Poll::Ready(Err(panic)),
        Err(error) => Poll::Ready(Err((Cause::Error, error))),
    })
    .await
}

impl<M, B, O> Operator for AsyncTask<M, B, O>
where
    M: Mode,
    B: AsyncBolt<In: Send + 'static, Out: Send + 'static>,
    O: Outlet<B::Out>,
{
    fn consume(&mut self, parcel: &mut dyn Parcel, cx: &mut Context) -> Result<Flow> {
        let room = self.limit - self.calls.len();
        if room == 0 {
            return Ok(Flow::Waiting);
        }
        Batch::of(parcel).each::<M>(room, cx, |tuple, cx| {
            self.start(tuple, cx);
            Ok(())
        })?;
        Ok(Flow::Done)
    }

    fn poll(&mut self, cx: &mut Context) -> Result<bool> {
        let mut worked = false;
        while !cx.ports.blocked
            && let Some((number, outcome)) = self.next_outcome(cx)
            && let Some(Call { input, .. }) = self.calls.remove(&number)
        {
            worked = true;
            cx.anchors.set(input.claims.iter().map(|claim| claim.0));
            cx.stamp = input.stamp;
            cx.set_maker(input.maker.clone());
            match outcome {
                Ok(tuples) => cx.send_guarded(|cx| {
                    let mut out = Emitter::<M, O>::new(&mut self.outlet, cx);
                    tuples.into_iter().for_each(|tuple| out.emit(tuple));
                }),
                Err((cause, error)) => {
                    cx.fail(cause, error);
                    if cause == Cause::Panic {
                        let _context = self.runtime.enter();
                        self.bolt = Arc::new((self.make)(cx.task())?);
                    }
                }
            }
            input.ack();
        }
        Ok(worked)
    }

    fn barrier(&mut self, _: &Round, _: &mut Report, _: &mut Context) -> Result<Flow> {
        Ok(if self.calls.is_empty() { Flow::Done } else { Flow::Waiting })
    }

    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        self.outlet.flush(barrier, cx);
    }
}
