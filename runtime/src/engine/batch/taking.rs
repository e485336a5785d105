//! The receiver's side of a batch. A run is acked after its last tuple, and after their failures.

use std::{iter::once, mem, panic::resume_unwind, vec};

use super::{Batch, Run};
use crate::{
    Cause, Error, Result,
    engine::{chaos::Fault, context::Context, plan::Mode},
    held::{Anchor, Root},
    unwind::guard,
};

/// Keeps the iterator in registers, and puts it back even after a panic.
struct Borrowed<'a, T>(vec::IntoIter<T>, &'a mut vec::IntoIter<T>);

impl<T> Drop for Borrowed<'_, T> {
    #[inline]
    fn drop(&mut self) {
        mem::swap(&mut self.0, self.1);
    }
}

/// What came of [`Batch::each`].
#[derive(PartialEq)]
pub(crate) enum Fed {
    Calmly,
    /// The callee panicked, so its fields cannot be trusted.
    Panicked,
}

impl<T> Batch<T> {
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
        limit: usize,
        cx: &mut Context,
        callee: impl FnMut(T, &mut Context) -> Result<()>,
    ) -> Result<Fed> {
        if self.taking.total == 0 {
            self.taking.total = self.tuples.len();
            self.taking.rest = mem::take(&mut self.tuples).into_iter();
        }
        let (before, last) = (self.taking.rest.len(), self.taken().saturating_add(limit));
        let outcome = guard(|| {
            if let Some(fault) = cx.next_fault().filter(|_| !cx.ports.blocked && before > 0) {
                self.suffer::<M>(fault, cx);
            }
            self.feed::<M>(last.min(self.taking.total), cx, callee);
            Ok(())
        })?;
        cx.counters.executed += (before - self.taking.rest.len()) as u64;
        let fed = match outcome {
            Ok(()) => Fed::Calmly,
            Err((cause, error)) => {
                cx.fail(cause, error);
                self.finish_run(cx);
                Fed::Panicked
            }
        };
        if self.taking.rest.len() == 0 {
            self.clear();
        }
        Ok(fed)
    }

    /// Injects a fault into the next tuple.
    #[cold]
    fn suffer<M: Mode>(&mut self, fault: Fault, cx: &mut Context) {
        if M::TRACKED {
            self.enter_run(cx);
        }
        if !matches!(fault, Fault::FailsAfterwards) {
            self.taking.rest.next();
        }
        match fault {
            Fault::Panics => resume_unwind(Box::new("the simulator injected a panic")),
            Fault::Vanishes if cx.anchors.root() != Root::NONE => _ = cx.mint(cx.anchors.root()),
            _ => cx.fail(Cause::Error, Error::new("the simulator injected a failure")),
        }
        self.finish_run(cx);
    }

    /// This is the only call of `callee`, so that it is inlined.
    #[inline]
    fn feed<M: Mode>(
        &mut self,
        last: usize,
        cx: &mut Context,
        mut callee: impl FnMut(T, &mut Context) -> Result<()>,
    ) {
        while !cx.ports.blocked && self.taken() < last {
            if M::TRACKED {
                self.enter_run(cx);
            }
            let stretch = self.taken()..self.run_end().min(last);
            let (era, offset) =
                (cx.anchors.era(), cx.anchors.place.wrapping_sub(stretch.start as u64));
            let (parts, stamps) = (&self.parts[..], &self.stamps[..]);
            let mut rest = Borrowed(mem::take(&mut self.taking.rest), &mut self.taking.rest);
            for (index, tuple) in stretch.zip(&mut rest.0) {
                if M::TRACKED {
                    cx.anchors.place = match parts.get(index) {
                        None => offset.wrapping_add(index as u64),
                        Some(&part) => {
                            std::hint::cold_path();
                            era | u64::from(part)
                        }
                    };
                }
                if let Some(&stamp) = stamps.get(index).filter(|_| M::TIMED) {
                    cx.stamp = stamp;
                }
                if let Err(error) = callee(tuple, cx) {
                    cx.fail(Cause::Error, error);
                }
                if cx.ports.blocked {
                    break;
                }
            }
            drop(rest);
            self.finish_run(cx);
        }
    }

    fn taken(&self) -> usize {
        self.taking.total - self.taking.rest.len()
    }

    fn run_end(&self) -> usize {
        self.runs.get(self.taking.run + 1).map_or(self.taking.total, |next| next.start as usize)
    }

    /// Takes on the anchors of the next tuple.
    fn enter_run(&self, cx: &mut Context) {
        let run = self.runs.get(self.taking.run).unwrap_or(&Run::UNTRACKED);
        let part = self.parts.get(self.taken()).copied().unwrap_or(run.part(self.taken()));
        let extras = self.extras[self.taking.extra..][..run.extras as usize].iter();
        cx.anchors.set(once(Anchor { root: run.root, part }).chain(extras.map(|extra| extra.0)));
    }

    /// Acks the current run, if it has no tuple left.
    fn finish_run(&mut self, cx: &mut Context) {
        let Some(run) = self.runs.get(self.taking.run).filter(|_| self.taken() == self.run_end())
        else {
            return;
        };
        cx.done_with(run.root, run.id);
        for &(anchor, id) in &self.extras[self.taking.extra..][..run.extras as usize] {
            cx.done_with(anchor.root, id);
        }
        self.taking.run += 1;
        self.taking.extra += run.extras as usize;
    }
}
