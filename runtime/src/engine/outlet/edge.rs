//! An edge into a bolt or a sink. Tuples from one task to another keep their order.

use std::mem;

use super::{Buffers, Flush, Occasion, Outlet};
use crate::{
    engine::{batch::Batch, context::Context, plan::Mode},
    grouping::{Deal, Grouping, Routes, Targets},
};

/// Its receiver takes `In`.
pub struct Edge<G, F, In> {
    grouping: G,
    convert: F,
    targets: Targets,
    buffers: Buffers<In>,
    /// For a grouping that deals: what is yet to be dealt.
    hand: Batch<In>,
    hand_size: usize,
}

impl<G: Grouping, F, In: Send + 'static> Edge<G, F, In> {
    pub(crate) fn new(link: usize, grouping: G, convert: F, cx: &Context) -> Self {
        let buffers = Buffers::new(link, cx);
        let targets = cx.ports.targets(buffers.port);
        let hand_size = G::DEAL.map_or(0, |deal| buffers.full * targets.takers(deal));
        Self { grouping, convert, targets, buffers, hand: Batch::default(), hand_size }
    }

    /// Those whose turn it is get the odd tuples, so no two tasks are ever more than one apart.
    #[cold]
    fn deal(&mut self, deal: Deal, cx: &mut Context) {
        let takers = self.targets.takers(deal);
        let (share, odd) = (self.hand.filled() / takers, self.hand.filled() % takers);
        for nth in 0..takers.min(self.hand.filled()) {
            let target = self.targets.taker(deal, nth);
            let batch = self.buffers.batch(target);
            match takers {
                1 => mem::swap(&mut self.hand, batch),
                _ => self.hand.move_tail(share + usize::from(nth < odd), batch, cx),
            }
            self.buffers.ship(target, cx);
        }
        self.targets.turn = (self.targets.turn + odd) % takers;
        cx.ports.aim(self.buffers.port, &mut self.targets);
    }
}

impl<G: Grouping, F: 'static, In: Send + 'static> Flush for Edge<G, F, In> {
    fn flush<M: Mode>(&mut self, _: Occasion, cx: &mut Context) {
        match G::DEAL {
            Some(deal) if self.hand.filled() > 0 => self.deal(deal, cx),
            Some(_) => {}
            None => self.buffers.flush(cx),
        }
    }
}

impl<P, G, F, In> Outlet<P> for Edge<G, F, In>
where
    G: Routes<P>,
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
            self.deal(deal, cx);
        }
    }
}
