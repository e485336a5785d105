//! A task of a partitioned spout: it reads the ranges that the cutter sends, and emits their tuples.

use std::{collections::BTreeMap, marker::PhantomData, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Flow, Operator, roots::Patience};
use crate::{
    Cause, DeadLetter, Failure, Result, Semantics,
    acker::Event,
    engine::{
        batch::{Batch, Parcel},
        context::Context,
        message::{Report, Round},
        outlet::{Flush, Occasion, Outlet},
        plan::{Make, Mode},
    },
    held::{Anchor, Stamp},
    source::{Position, Reading},
    unwind::guard,
};

/// A range to read.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Slice {
    pub partition: Arc<str>,
    pub lane: u64,
    pub from: Position,
    pub to: Position,
    pub replay: Option<Arc<Replay>>,
}

/// Which tuples of a range go out again, and where.
#[derive(Serialize, Deserialize)]
pub(crate) struct Replay {
    /// By their number in the range, or [`Anchor::WHOLE`] for all.
    pub parts: BTreeMap<u32, Failure>,
    /// How many tuples the range had. With another count, the numbers mean nothing.
    pub count: Option<u32>,
    pub as_letters: bool,
}

enum Pick<'a> {
    Again,
    Letter(&'a Failure),
    Skip,
}

impl Replay {
    #[cold]
    fn pick(&self, part: u32, count: u32) -> Pick<'_> {
        let all = self.parts.contains_key(&Anchor::WHOLE) || self.count != Some(count);
        match self.parts.get(&part).or(self.parts.values().next_back().filter(|_| all)) {
            Some(failure) if self.as_letters => Pick::Letter(failure),
            Some(_) => Pick::Again,
            None => Pick::Skip,
        }
    }
}

pub(crate) struct ReaderTask<M, T, O, D> {
    source: Box<dyn Reading<T>>,
    make: Make<Box<dyn Reading<T>>>,
    outlets: (O, D),
    tuples: Vec<T>,
    patience: Patience,
    mode: PhantomData<M>,
}

impl<M: Mode, T, O: Outlet<T>, D: Outlet<DeadLetter<T>>> ReaderTask<M, T, O, D> {
    pub fn new(make: Make<Box<dyn Reading<T>>>, outlets: (O, D), cx: &Context) -> Result<Self> {
        let (tuples, patience) = Default::default();
        Ok(Self { source: make(cx.task())?, make, outlets, tuples, patience, mode: PhantomData })
    }

    fn emit(&mut self, slice: &Slice, cx: &mut Context) -> Result<()> {
        let count = self.tuples.len() as u32;
        if M::TRACKED {
            cx.acks.events.push((cx.anchors.first(), Event::Counted(count)));
        }
        cx.stamp = Stamp::read(cx.now, slice.lane, slice.replay.is_some());
        let (outlet, letters) = &mut self.outlets;
        let replay = slice.replay.as_deref().filter(|_| M::TRACKED);
        let mut tuples = (cx.anchors.era()..).zip(self.tuples.drain(..));
        let mut send_rest = |cx: &mut Context| {
            for (place, tuple) in tuples.by_ref() {
                if M::TRACKED {
                    cx.anchors.place = place;
                }
                match replay.map(|replay| replay.pick(place as u32, count)) {
                    None | Some(Pick::Again) => outlet.send::<M>(tuple, cx),
                    Some(Pick::Letter(failure)) => {
                        cx.counters.dead_letters += 1;
                        letters.send::<M>(DeadLetter { tuple, failure: failure.clone() }, cx);
                    }
                    Some(Pick::Skip) => continue,
                }
                cx.counters.emitted += 1;
            }
            Ok(())
        };
        // A grouping or an aggregate may panic on a tuple. Only that one fails.
        while let Err((cause, error)) = guard(|| send_rest(cx))? {
            cx.fail(cause, error);
        }
        Ok(())
    }
}

impl<M: Mode, T, O: Outlet<T>, D: Outlet<DeadLetter<T>>> Operator for ReaderTask<M, T, O, D> {
    fn consume(&mut self, parcel: &mut dyn Parcel, cx: &mut Context) -> Result<Flow> {
        // A cutter's batch holds one slice.
        let batch = Batch::<Slice>::of(parcel);
        let Some(slice) = batch.rest().first().filter(|_| !self.patience.is_waiting(cx)) else {
            return Ok(Flow::Waiting);
        };
        self.tuples.clear();
        let read = || self.source.read(&slice.partition, &slice.from, &slice.to, &mut self.tuples);
        if let Err((cause, error)) = guard(read)? {
            if M::SEMANTICS == Semantics::ExactlyOnce {
                cx.fail(cause, error);
                return Ok(Flow::Waiting);
            }
            self.patience.failed(cause, error, cx)?;
            if cause == Cause::Panic {
                self.source = (self.make)(cx.task())?;
            }
            return Ok(Flow::Waiting);
        }
        self.patience.succeeded();
        let executed = cx.counters.executed;
        let mut emitted = Ok(());
        batch.each::<M>(cx, |slice, cx| {
            emitted = self.emit(&slice, cx);
            Ok(())
        })?;
        cx.counters.executed = executed;
        emitted.map(|()| Flow::Done)
    }

    fn barrier(&mut self, _: &Round, _: &mut Report, _: &mut Context) -> Result<Flow> {
        Ok(Flow::Done)
    }

    fn flush(&mut self, occasion: Occasion, cx: &mut Context) {
        self.outlets.flush::<M>(occasion, cx);
    }
}
