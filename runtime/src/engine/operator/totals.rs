//! The task of an aggregate in a run without a store. No round needs its changes, so it keeps the
//! values alone, and hands them over at the end.

use std::{marker::PhantomData, mem};

use super::{Flow, Operator};
use crate::{
    Aggregate, Result, Shape,
    engine::{
        batch::{Batch, Parcel},
        context::Context,
        message::{Report, Round},
        plan::Mode,
    },
    state::totals::{Finals, Spot, Totals},
};

/// How many tuples ahead a key's slot is fetched.
const AHEAD: usize = 16;

pub(crate) struct TotalsTask<M, S: Shape, A: Aggregate> {
    aggregate: A,
    totals: Totals<S, A::Value>,
    hashes: Vec<u32>,
    mode: PhantomData<M>,
}

impl<M, S: Shape, A: Aggregate> TotalsTask<M, S, A> {
    pub fn new(aggregate: A, cx: &mut Context) -> Self {
        Self { aggregate, totals: Totals::new(&mut cx.rng), hashes: Vec::new(), mode: PhantomData }
    }
}

impl<M: Mode, S: Shape, A: Aggregate> Operator for TotalsTask<M, S, A> {
    fn consume(&mut self, parcel: &mut dyn Parcel, cx: &mut Context) -> Result<Flow> {
        let (Self { aggregate, totals, hashes, .. }, batch) =
            (self, Batch::<(S::Owned, A::Value)>::of(parcel));
        let packed = batch.rest().iter().filter_map(|(key, _)| S::pack(S::lend(key)));
        hashes.clear();
        hashes.extend(packed.map(|key| totals.short.hash(key)));
        let mut coming = hashes.iter().copied();
        coming.by_ref().take(AHEAD).for_each(|hash| totals.short.prefetch(hash));
        batch.each::<M>(cx, |(key, value), _| {
            let combine = |total: &mut _, value| aggregate.combine(total, value);
            match totals.seek(S::lend(&key)) {
                Spot::Short(key, hash) => {
                    coming.next().inspect(|&hash| totals.short.prefetch(hash));
                    totals.short.add(key, hash, value, combine);
                }
                Spot::Found(total) => combine(total, value),
                Spot::Vacant(vacancy) => totals.fill(vacancy, value),
            }
            Ok(())
        })?;
        Ok(Flow::Done)
    }

    fn barrier(&mut self, round: &Round, report: &mut Report, cx: &mut Context) -> Result<Flow> {
        if round.last {
            let totals = mem::replace(&mut self.totals, Totals::new(&mut cx.rng));
            report.finals = Some(Box::new(Finals::new(totals)));
        }
        Ok(Flow::Done)
    }
}
