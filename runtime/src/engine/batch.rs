//! Tuples on their way from one task to another. Their type is erased once per batch.

use std::{any::Any, collections::VecDeque, panic::resume_unwind};

use serde::{Deserialize, Serialize};

use super::{chaos::Fault, context::Context, plan::Mode};
use crate::{
    Cause, Error, Result,
    held::{Anchor, Root, Stamp},
    unwind::guard,
};

pub(crate) trait Parcel: Any + Send {
    fn len(&self) -> usize;
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Batch<T> {
    pub tuples: VecDeque<T>,
    /// At least once: they cover the tuples, in order.
    runs: VecDeque<Run>,
    /// The further anchors of the runs that have several.
    extras: VecDeque<(Anchor, u64)>,
    /// With event time: one for each tuple.
    stamps: VecDeque<Stamp>,
}

/// Neighbouring tuples with the same anchors. They share one id in each tree.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Run {
    anchor: Anchor,
    len: u32,
    extras: u32,
    id: u64,
}

impl<T: Send + 'static> Parcel for Batch<T> {
    fn len(&self) -> usize {
        self.tuples.len()
    }
}

impl<T> Batch<T> {
    pub fn clear(&mut self) {
        self.tuples.clear();
        self.runs.clear();
        self.extras.clear();
        self.stamps.clear();
    }
}

impl<T> Default for Batch<T> {
    fn default() -> Self {
        let (runs, extras, stamps) = Default::default();
        Self { tuples: VecDeque::new(), runs, extras, stamps }
    }
}

/// What came of [`Batch::each`].
#[derive(PartialEq)]
pub(crate) enum Fed {
    Calmly,
    /// The callee panicked, so its fields cannot be trusted.
    Panicked,
}

impl<T: 'static> Batch<T> {
    pub fn of(parcel: &mut dyn Parcel) -> &mut Self {
        let parcel: &mut dyn Any = parcel;
        parcel.downcast_mut().expect("an edge carries the type that its receiver takes")
    }

    /// Appends a tuple, with the anchors and the stamp of the sender's current input.
    #[inline]
    pub fn push<M: Mode>(&mut self, tuple: T, anchored: bool, cx: &mut Context) {
        self.tuples.push_back(tuple);
        if M::TIMED {
            self.stamps.push_back(cx.stamp);
        }
        if M::TRACKED {
            let anchor = if anchored { cx.anchor } else { Anchor::NONE };
            let several = anchored && !cx.extras.is_empty();
            match self.runs.back_mut() {
                Some(run) if run.anchor == anchor && run.extras == 0 && !several => run.len += 1,
                _ if several => self.push_shared_run(cx),
                _ => {
                    self.runs.push_back(Run { anchor, len: 1, extras: 0, id: cx.mint(anchor.root) })
                }
            }
        }
    }

    #[cold]
    fn push_shared_run(&mut self, cx: &mut Context) {
        for index in 0..cx.extras.len() {
            let anchor = cx.extras[index];
            self.extras.push_back((anchor, cx.mint(anchor.root)));
        }
        let (anchor, extras) = (cx.anchor, cx.extras.len() as u32);
        self.runs.push_back(Run { anchor, len: 1, extras, id: cx.mint(anchor.root) });
    }

    /// Anchors all tuples of a combined batch to each of `roots`.
    pub fn anchor_all<M: Mode>(&mut self, roots: impl Iterator<Item = Root>, cx: &mut Context) {
        if M::TIMED {
            self.stamps.resize(self.tuples.len(), cx.stamp);
        }
        if M::TRACKED {
            let claim = |root| (Anchor { root, part: Anchor::WHOLE }, cx.mint(root));
            self.extras.extend(roots.map(claim));
            let (len, extras) = (self.tuples.len() as u32, self.extras.len() as u32);
            self.runs.push_back(Run { anchor: Anchor::NONE, len, extras, id: 0 });
        }
    }

    /// Gives tuples to `callee` until none is left, the task is blocked, or `callee` panics. A tuple
    /// is acked when `callee` returns, and failed when it errs.
    pub fn each<M: Mode>(
        &mut self,
        cx: &mut Context,
        callee: impl FnMut(T, &mut Context) -> Result<()>,
    ) -> Result<Fed> {
        self.some::<M>(usize::MAX, cx, callee)
    }

    /// As [`Self::each`], for `limit` tuples at most.
    pub fn some<M: Mode>(
        &mut self,
        mut limit: usize,
        cx: &mut Context,
        mut callee: impl FnMut(T, &mut Context) -> Result<()>,
    ) -> Result<Fed> {
        let before = self.tuples.len();
        let fault = cx.next_fault();
        let outcome = guard(|| {
            if let Some(fault) = fault {
                self.feed::<M>(1, cx, &mut |tuple, cx| suffer(fault, tuple, cx, &mut callee));
                limit -= 1;
            }
            self.feed::<M>(limit, cx, &mut callee);
            Ok(())
        })?;
        cx.counters.executed += (before - self.tuples.len()) as u64;
        let Err((cause, error)) = outcome else { return Ok(Fed::Calmly) };
        cx.fail(cause, error);
        self.finish_run(cx);
        Ok(Fed::Panicked)
    }

    #[inline]
    fn feed<M: Mode>(
        &mut self,
        mut limit: usize,
        cx: &mut Context,
        callee: &mut impl FnMut(T, &mut Context) -> Result<()>,
    ) {
        let mut entered = false;
        while !cx.ports.blocked
            && limit > 0
            && let Some(tuple) = self.tuples.pop_front()
        {
            limit -= 1;
            let mut ends_run = false;
            if M::TRACKED
                && let Some(run) = self.runs.front_mut()
            {
                if !entered {
                    cx.anchor = run.anchor;
                    cx.extras.clear();
                    if run.extras > 0 {
                        cx.extras.extend(self.extras.range(..run.extras as usize).map(|e| e.0));
                    }
                }
                run.len -= 1;
                ends_run = run.len == 0;
                entered = !ends_run;
            }
            if M::TIMED
                && let Some(stamp) = self.stamps.pop_front()
            {
                cx.stamp = stamp;
            }
            if let Err(error) = callee(tuple, cx) {
                cx.fail(Cause::Error, error);
            }
            if ends_run {
                self.finish_run(cx);
            }
        }
    }

    /// Acks the first run, if it has no tuple left.
    #[inline]
    fn finish_run(&mut self, cx: &mut Context) {
        let Some(run) = self.runs.pop_front_if(|run| run.len == 0) else { return };
        cx.done_with(run.anchor.root, run.id);
        if run.extras > 0 {
            for (anchor, id) in self.extras.drain(..run.extras as usize) {
                cx.done_with(anchor.root, id);
            }
        }
    }
}

#[cold]
fn suffer<T>(
    fault: Fault,
    tuple: T,
    cx: &mut Context,
    callee: &mut dyn FnMut(T, &mut Context) -> Result<()>,
) -> Result<()> {
    match fault {
        Fault::Panics => resume_unwind(Box::new("the simulator injected a panic")),
        Fault::Vanishes if cx.anchor.root != Root::NONE => {
            cx.mint(cx.anchor.root);
            return Ok(());
        }
        Fault::FailsAfterwards => callee(tuple, cx)?,
        Fault::Fails | Fault::Vanishes => {}
    }
    Err(Error::new("the simulator injected a failure"))
}
