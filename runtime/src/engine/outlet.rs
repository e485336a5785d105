//! The typed side of a task's outputs. Generated code composes these, and rustc inlines them into
//! the bolt's `execute`.

use std::{
    marker::PhantomData,
    mem,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
};

use super::{batch::Batch, context::Context, plan::Mode};
use crate::{
    Emit, Held, Time,
    bolt::sealed::Sealed,
    grouping::{Deal, Grouping, Targets},
    unwind::halt,
};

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

/// One edge's unfinished batches, one for each receiving task.
pub struct Buffers<T> {
    pub(crate) port: usize,
    pub(crate) anchored: bool,
    full: usize,
    batches: Vec<Batch<T>>,
}

impl<T: Send + 'static> Buffers<T> {
    pub(crate) fn new(link: usize, cx: &Context) -> Self {
        let layout = &cx.job.layout;
        let anchored = cx.job.plan.edges.get(link).is_none_or(|edge| !edge.unanchored);
        let link = &layout.links[link];
        let batches = layout.stages[link.to].tasks.clone().map(|_| Batch::default()).collect();
        Self { port: link.port, anchored, full: link.batch, batches }
    }

    pub(crate) fn count(&self) -> usize {
        self.batches.len()
    }

    pub(crate) fn batch(&mut self, target: usize) -> &mut Batch<T> {
        &mut self.batches[target]
    }

    /// A batch that is full leaves.
    #[inline(always)]
    pub(crate) fn push<M: Mode>(&mut self, target: usize, tuple: T, cx: &mut Context) {
        let Some(batch) = self.batches.get_mut(target) else { no_such_task(target, self.count()) };
        batch.push::<M>(tuple, self.anchored, cx);
        if batch.filled() >= self.full {
            self.ship(target, cx);
        }
    }

    #[cold]
    pub(crate) fn ship(&mut self, target: usize, cx: &mut Context) {
        let mut parcel = cx.ports.spare::<T>(self.port);
        mem::swap(&mut *parcel, &mut self.batches[target]);
        cx.ports.ship(self.port, target, parcel);
    }

    pub(crate) fn flush(&mut self, cx: &mut Context) {
        for target in 0..self.count() {
            if self.batches[target].filled() > 0 {
                self.ship(target, cx);
            }
        }
    }
}

#[cold]
fn no_such_task(target: usize, count: usize) -> ! {
    halt(format_args!(
        "it sent a tuple to task {target}, but the receiver's tasks are 0 to {}",
        count - 1
    ))
}

/// An edge into a bolt or a sink, which takes `In`.
pub struct Edge<G, F, In> {
    grouping: G,
    convert: F,
    targets: Targets,
    buffers: Buffers<In>,
    /// For a grouping that deals: what is yet to be dealt, and how, from the first tuple on.
    hand: Batch<In>,
    hand_size: usize,
    deal: Deal,
}

impl<G, F, In: Send + 'static> Edge<G, F, In> {
    pub(crate) fn new(link: usize, grouping: G, convert: F, cx: &Context) -> Self {
        let buffers = Buffers::new(link, cx);
        let (targets, hand) = (cx.ports.targets(buffers.port), Batch::default());
        Self { grouping, convert, targets, buffers, hand, hand_size: 0, deal: Deal::First }
    }

    /// The edge learns its grouping's `deal` here, since only a tuple's type leads to it.
    #[cold]
    fn deal_if_full(&mut self, deal: Deal, cx: &mut Context) {
        (self.deal, self.hand_size) = (deal, self.buffers.full * self.targets.takers(deal));
        if self.hand.filled() >= self.hand_size {
            self.deal(cx);
        }
    }

    /// Those whose turn it is get the odd tuples, so no two tasks are ever more than one apart.
    fn deal(&mut self, cx: &mut Context) {
        let takers = self.targets.takers(self.deal);
        let (share, odd) = (self.hand.filled() / takers, self.hand.filled() % takers);
        for nth in 0..takers.min(self.hand.filled()) {
            let target = self.targets.taker(self.deal, nth);
            match takers {
                1 => mem::swap(&mut self.hand, self.buffers.batch(target)),
                _ => self.hand.move_tail(
                    share + usize::from(nth < odd),
                    self.buffers.batch(target),
                    cx,
                ),
            }
            self.buffers.ship(target, cx);
        }
        self.targets.turn = (self.targets.turn + odd) % takers;
        cx.ports.aim(self.buffers.port, &mut self.targets);
    }
}

impl<G: 'static, F: 'static, In: Send + 'static> Flush for Edge<G, F, In> {
    fn flush<M: Mode>(&mut self, _: Occasion, cx: &mut Context) {
        if self.hand.filled() > 0 {
            self.deal(cx);
        }
        self.buffers.flush(cx);
    }
}

impl<P, G, F, In> Outlet<P> for Edge<G, F, In>
where
    G: Grouping<P>,
    F: Fn(G::Tuple) -> In + 'static,
    In: Send + 'static,
{
    #[inline(always)]
    fn send<M: Mode>(&mut self, tuple: P, cx: &mut Context) {
        self.grouping.route(
            tuple,
            &mut self.targets,
            #[inline(always)]
            |target, tuple| match (G::DEAL, (self.convert)(tuple)) {
                (Some(_), tuple) => self.hand.push::<M>(tuple, self.buffers.anchored, cx),
                (None, tuple) => self.buffers.push::<M>(target, tuple, cx),
            },
        );
        if let Some(deal) = G::DEAL
            && self.hand.filled() >= self.hand_size
        {
            self.deal_if_full(deal, cx);
        }
    }
}

/// The `out` that users' code gets.
pub(crate) struct Emitter<'a, M, O> {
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
        let inputs = (cx.anchor, mem::take(&mut cx.extras), cx.stamp);
        let mut newest = None;
        let claims = anchors.into_iter().flat_map(|held| {
            if newest.is_none_or(|stamp: crate::held::Stamp| stamp.time < held.stamp.time) {
                newest = Some(held.stamp);
            }
            held.claims.iter().map(|claim| claim.0)
        });
        cx.anchor_to(claims);
        cx.stamp = newest.unwrap_or(cx.stamp);
        // A panic is to fail the current input, so its anchors come back first.
        let emitted = catch_unwind(AssertUnwindSafe(|| self.emit(tuple)));
        (self.cx.anchor, self.cx.extras, self.cx.stamp) = inputs;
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
