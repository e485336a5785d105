//! The task of a state with a shared value: it takes the changes, and leaves the rest to a state's task.
//!
//! All tasks get all changes of a round and apply them in one order, so the first can store the value for all.

use std::{any::Any, marker::PhantomData, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use stormglass_core::internal::{
    api::guard,
    operators::state::{self, Codecs},
    protocol::{Batch, Ending, Make, Mode, Notice, Parcel, Report, Round, SHARED, lasting_table},
    task::{Building, Context, Flow, Operator, Outlet},
};

use super::{
    Broadcast, Sharing,
    board::{Place, SharedBoard},
};
use crate::{Result, Shape, Time, store::Changes};

/// A change, and the task that has sent it.
#[derive(Serialize, Deserialize)]
pub struct Sent<T>(pub u32, pub T);

struct SharingTask<M, L: Broadcast> {
    state: Box<dyn Operator>,
    board: SharedBoard<L>,
    is_ordered: bool,
    /// Earlier turns are over.
    closed: Time,
    mode: PhantomData<M>,
}

pub fn build<M: Mode, S: Shape, L: Broadcast>(
    make: Make<Sharing<L>>,
    outlet: (impl Outlet<L::Out>, Codecs<L::In, L::Out>),
    building: &mut Building<'_>,
) -> Result<Box<dyn Operator>> {
    let (committed, is_ordered) = (building.committed(), building.cx.node().is_ordered());
    let board = SharedBoard::<L>::load(&committed.shared)?;
    let given = board.clone();
    let make = Arc::new(move |task| Ok(Sharing { logic: make(task)?.logic, board: given.clone() }));
    let state = state::build::<M, S, _>(make, outlet, building)?;
    let closed = committed.closed.unwrap_or(Time::MIN);
    Ok(Box::new(SharingTask::<M, L> { state, board, is_ordered, closed, mode: PhantomData }))
}

impl<M: Mode, L: Broadcast> Operator for SharingTask<M, L> {
    fn consume(&mut self, parcel: &mut dyn Parcel, cx: &mut Context) -> Result<Flow> {
        let Some(batch) = (parcel as &mut dyn Any).downcast_mut::<Batch<Sent<L::Change>>>() else {
            return self.state.consume(parcel, cx);
        };
        batch.each::<M>(usize::MAX, cx, |Sent(sender, change), cx| {
            let (turn, maker, position) = match self.is_ordered {
                true => {
                    (cx.stamp.turn().max(self.closed), cx.maker().order.to_vec(), cx.stamp.position)
                }
                false => (Time::MAX, Vec::new(), 0),
            };
            let emits = self.is_ordered.then_some(cx.stamp.emits);
            let place =
                Place { turn: turn.as_micros(), maker, round: cx.txid, position, emits, sender };
            self.board.lock().add(place, change);
            Ok(())
        })?;
        Ok(Flow::Done)
    }

    fn poll(&mut self, cx: &mut Context) -> Result<bool> {
        self.state.poll(cx)
    }

    fn barrier(&mut self, round: &Round, report: &mut Report, cx: &mut Context) -> Result<Flow> {
        let flow = self.state.barrier(round, report, cx)?;
        if flow != Flow::Done {
            return Ok(flow);
        }
        self.closed = report.closed.unwrap_or(self.closed);
        // A turn that has failed is taken again, and must not see later changes.
        let over = report.times.acked.map(|acked| acked - Duration::from_micros(1));
        let mut board = self.board.lock();
        if let Some(turn) = if self.is_ordered { over } else { Some(Time::MAX) } {
            guard(|| Ok(_ = board.at(turn))).map(drop)?;
        }
        if round.ending != Ending::Defer && cx.task().index == 0 {
            let (table, records) =
                (lasting_table(&cx.node().table(), SHARED), board.take_changes()?);
            report.changes.extend((!records.is_empty()).then_some(Changes { table, records }));
        }
        Ok(Flow::Done)
    }

    fn notice(&mut self, notice: Notice, cx: &mut Context) -> Result<()> {
        self.state.notice(notice, cx)
    }

    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        self.state.flush(barrier, cx);
    }

    fn pending(&self) -> usize {
        self.state.pending()
    }

    fn salvage(self: Box<Self>) -> Option<Box<dyn Any>> {
        self.state.salvage()
    }
}
