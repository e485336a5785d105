//! An edge into a bolt or a sink. Tuples from one task to another keep their order.

use std::mem;

use super::{
    buffers::Buffers,
    traits::{Flush, Outlet},
};
use crate::engine::protocol::{Batch, Mode, Round};
use crate::engine::task::{context::Context, fusion::Fusion, operator::Building};
use crate::grouping::routes::{Deal, Grouping, Routes, Targets};

/// Its receiver takes `In`.
pub struct Edge<G, F, In> {
    grouping: G,
    convert: F,
    targets: Targets,
    buffers: Buffers<In>,
    /// For a grouping that deals: what is yet to be dealt.
    hand: Batch<In>,
    hand_size: usize,
    fusion: Fusion<In>,
}

impl<G: Grouping, F, In: Send + 'static> Edge<G, F, In> {
    pub fn new(
        link: usize,
        grouping: G,
        convert: F,
        Building { cx, recipes, .. }: &Building<'_>,
    ) -> Self {
        let (mut buffers, receiver) =
            (Buffers::new(link, cx), &recipes[cx.job.plan.edges[link].to]);
        // Only tuples can cross between processes.
        buffers.spell = receiver
            .for_senders
            .as_ref()
            .filter(|_| cx.job.layout.processes == 1)
            .and_then(|it| it.downcast_ref())
            .copied();
        let targets = cx.ports.targets(buffers.port);
        let hand_size = G::DEAL.map_or(0, |deal| buffers.full * targets.takers(deal));
        Self {
            grouping,
            convert,
            targets,
            buffers,
            hand: Batch::default(),
            hand_size,
            fusion: Fusion::new(),
        }
    }

    /// Those whose turn it is get the odd tuples, so no two tasks are ever more than one apart.
    #[cold]
    #[inline(never)]
    fn deal(&mut self, deal: Deal, cx: &mut Context) {
        let takers = self.targets.takers(deal);
        let (share, odd) = (self.hand.tuples.len() / takers, self.hand.tuples.len() % takers);
        for nth in 0..takers.min(self.hand.tuples.len()) {
            let target = self.targets.taker(deal, nth);
            let batch = self.buffers.batch(target);
            match takers {
                1 => mem::swap(&mut self.hand, batch),
                _ => {
                    let at = self.hand.tuples.len() - share - usize::from(nth < odd);
                    batch.tuples.extend(self.hand.tuples.drain(at..));
                    self.hand.tags.move_tail(at, &mut batch.tags, cx);
                }
            }
            self.buffers.ship(target, cx);
        }
        self.targets.turn = (self.targets.turn + odd) % takers;
        cx.ports.aim(self.buffers.port, &mut self.targets);
    }
}

impl<G: Grouping, F: 'static, In: Send + 'static> Flush for Edge<G, F, In> {
    fn flush(&mut self, _: Option<&Round>, cx: &mut Context) {
        match G::DEAL {
            Some(deal) if !self.hand.tuples.is_empty() => self.deal(deal, cx),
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
                (Some(Deal::Nearest), tuple)
                    if cx
                        .follower
                        .as_ref()
                        .is_some_and(|it| it.port == Some(self.buffers.port)) =>
                {
                    self.fusion.pass::<M>(tuple, cx)
                }
                (Some(_), tuple) => self.hand.push::<M>(tuple, self.buffers.anchored, cx),
                (None, tuple) => self.buffers.push::<M>(target, tuple, cx),
            },
        );
        if let Some(deal) = G::DEAL
            && self.hand.tuples.len() >= self.hand_size
        {
            self.deal(deal, cx);
        }
    }
}
