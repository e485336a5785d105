//! The task of an aggregate in a run without a store. It keeps bare values, which readers get at the end.

use std::{any::Any, collections::VecDeque, marker::PhantomData, mem, sync::Arc};

use crate::api::{Fold, Result, Shape, blaming, to_text};
use crate::engine::protocol::{
    Batch, Ending, Mode, Notice, Parcel, Phase, Report, Round, RoundNote,
};
use crate::engine::task::{Building, Context, Flow, Operator};
use crate::state::totals::{Finals, Shared, Totals, WARMED};

pub struct TotalsTask<M: Mode, S: Shape, A: Fold> {
    aggregate: A,
    kept: Kept<S, A::Partial, M::Note>,
    /// The first round since the last that commits.
    open: u64,
    mode: PhantomData<M>,
}

/// What outlives an abort. Exactly once, each value has a note of the round that last changed it.
struct Kept<S: Shape, V, N> {
    totals: Shared<S, V, N>,
    /// What these rounds found in the keys that had a value.
    undo: VecDeque<(u64, S::Owned, (V, N))>,
}

impl<S: Shape, V, N: RoundNote> Kept<S, V, N> {
    fn committed(&mut self, txid: u64) {
        while self.undo.pop_front_if(|(round, ..)| *round <= txid).is_some() {}
    }

    #[cold]
    fn undo_from(&mut self, txid: u64, rng: &mut fastrand::Rng) {
        self.committed(txid - 1);
        let totals = &mut *self.totals.lock();
        while let Some((_, key, before)) = self.undo.pop_back() {
            totals.add(S::lend(&key), before, |value, before| *value = before);
        }
        mem::replace(totals, Totals::new(rng)).drain(&mut |key, value| {
            if value.1 < N::of(txid) {
                totals.add(S::lend(&key), value, |_, _| {});
            }
        });
    }
}

impl<M: Mode, S: Shape, A: Fold> TotalsTask<M, S, A> {
    pub fn build(aggregate: A, building: &mut Building<'_>) -> Box<dyn Operator> {
        let totals = Shared(Arc::new(Totals::new(&mut building.cx.rng).into()));
        let (mut kept, open) = (Kept { totals, undo: VecDeque::new() }, building.cx.txid);
        if M::UNDOES
            && let Some(salvaged) = building.salvaged()
        {
            kept = salvaged;
            kept.undo_from(open, &mut building.cx.rng);
        }
        Box::new(Self { aggregate, kept, open, mode: PhantomData })
    }
}

impl<M: Mode, S: Shape, A: Fold> Operator for TotalsTask<M, S, A> {
    fn consume(&mut self, parcel: &mut dyn Parcel, cx: &mut Context) -> Result<Flow> {
        let Self { aggregate, kept: Kept { totals, undo }, open, .. } = self;
        let (totals, batch) = (&mut *totals.lock(), Batch::<(S::Owned, A::Partial)>::of(parcel));
        let (name, note) = (cx.node().spec.name, M::Note::of(*open));
        while !batch.rest().is_empty() && !cx.ports.blocked {
            totals.warm(batch.rest().iter().take(WARMED).map(|(key, _)| key));
            batch.each::<M>(WARMED, cx, |(key, value), _| {
                totals.add(S::lend(&key), (value, note), |total, (value, _)| {
                    if M::UNDOES && total.1 < note {
                        undo.push_back((*open, key.clone(), total.clone()));
                        total.1 = note;
                    }
                    blaming(name, || to_text::<S>(&key), || aggregate.merge(&mut total.0, value));
                });
                Ok(())
            })?;
        }
        Ok(Flow::Done)
    }

    fn barrier(&mut self, round: &Round, report: &mut Report, _: &mut Context) -> Result<Flow> {
        if round.ending != Ending::Defer {
            self.open = round.txid + 1;
        }
        if round.phase == Phase::Last {
            let finals: Box<dyn Finals<S, A::Partial>> =
                Box::new(Shared(self.kept.totals.0.clone()));
            report.finals = Some(Box::new(finals));
        }
        Ok(Flow::Done)
    }

    fn notice(&mut self, notice: Notice, _: &mut Context) -> Result<()> {
        if M::UNDOES
            && let Notice::Committed(committed) = &notice
        {
            self.kept.committed(committed.txid);
        }
        Ok(())
    }

    fn salvage(self: Box<Self>) -> Option<Box<dyn Any>> {
        Some(Box::new(self.kept))
    }
}
