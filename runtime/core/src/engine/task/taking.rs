//! The receiver's side of a batch. A run is acked after its last tuple, and after their failures.

use std::{iter::once, marker::PhantomData, mem, ops::Range, panic::resume_unwind, vec};

use super::context::Context;
use crate::api::{Anchor, Cause, Error, Result, Root, Semantics, guard};
use crate::engine::protocol::{Batch, Fault, Mode, Run, Tags};

/// What came of [`Batch::each`].
#[derive(PartialEq)]
pub enum Fed {
    Calmly,
    /// The callee panicked, so its fields cannot be trusted.
    Panicked,
}

impl<T: 'static> Batch<T> {
    /// Gives tuples to `callee` until `limit` are taken or none is left, the task is blocked, or
    /// `callee` panics. A tuple is acked when `callee` returns, and failed when it errs.
    pub fn each<M: Mode>(
        &mut self,
        limit: usize,
        cx: &mut Context,
        callee: impl FnMut(T, &mut Context) -> Result<()>,
    ) -> Result<Fed> {
        if self.tags.taking.total == 0 {
            self.tags.taking.total = self.tuples.len();
            self.rest = mem::take(&mut self.tuples).into_iter();
        }
        let mut calls = Calls::<M, _, _> { rest: &mut self.rest, callee, mode: PhantomData };
        let fed = self.tags.feed(limit, &mut calls, cx);
        if self.rest.len() == 0 {
            self.clear();
        }
        fed
    }
}

/// The tuples of a batch, and their callee.
trait Taker {
    fn left(&self) -> usize;
    fn skip(&mut self);
    /// Takes tuples of one run.
    fn take(&mut self, stretch: Range<usize>, tags: &Tags, cx: &mut Context);
}

struct Calls<'a, M, T, F> {
    rest: &'a mut vec::IntoIter<T>,
    callee: F,
    mode: PhantomData<M>,
}

/// Keeps the iterator in registers, and puts it back even after a panic.
pub struct Borrowed<'a, T>(pub vec::IntoIter<T>, &'a mut vec::IntoIter<T>);

impl<'a, T> Borrowed<'a, T> {
    #[inline]
    pub fn of(home: &'a mut vec::IntoIter<T>) -> Self {
        Self(mem::take(home), home)
    }
}

impl<T> Drop for Borrowed<'_, T> {
    #[inline]
    fn drop(&mut self) {
        mem::swap(&mut self.0, self.1);
    }
}

impl<M: Mode, T, F: FnMut(T, &mut Context) -> Result<()>> Taker for Calls<'_, M, T, F> {
    fn left(&self) -> usize {
        self.rest.len()
    }

    fn skip(&mut self) {
        self.rest.next();
    }

    /// This is the only call of `callee`, so that it is inlined.
    fn take(&mut self, stretch: Range<usize>, tags: &Tags, cx: &mut Context) {
        let (era, offset) = (cx.anchors.era(), cx.anchors.place.wrapping_sub(stretch.start as u64));
        let (parts, stamps) = (&tags.parts[..], &tags.stamps[..]);
        let mut rest = Borrowed::of(self.rest);
        for index in stretch {
            let Some(tuple) = rest.0.next() else { break };
            if M::TRACKED {
                cx.anchors.place = match parts.get(index) {
                    None => offset.wrapping_add(index as u64),
                    Some(&part) => {
                        std::hint::cold_path();
                        era | u64::from(part)
                    }
                };
            }
            if M::TIMED && index < stamps.len() {
                cx.stamp = stamps[index];
            }
            if let Err(error) = (self.callee)(tuple, cx) {
                cx.fail(Cause::Error, error);
            }
            if cx.ports.blocked {
                break;
            }
        }
    }
}

impl Tags {
    fn feed(&mut self, limit: usize, taker: &mut dyn Taker, cx: &mut Context) -> Result<Fed> {
        let (total, before) = (self.taking.total, taker.left());
        let last = total - before.saturating_sub(limit);
        let outcome = guard(|| {
            if let Some(fault) = cx.next_fault().filter(|_| !cx.ports.blocked && before > 0) {
                self.enter_run(total - before, cx);
                suffer(fault, taker, cx);
                self.finish_run(total - taker.left(), cx);
            }
            while !cx.ports.blocked && total - taker.left() < last {
                self.enter_run(total - taker.left(), cx);
                let end = self.enter_maker(total - taker.left(), cx).min(self.run_end()).min(last);
                taker.take(total - taker.left()..end, self, cx);
                self.finish_run(total - taker.left(), cx);
            }
            Ok(())
        })?;
        cx.counters.executed += (before - taker.left()) as u64;
        let Err((cause, error)) = outcome else { return Ok(Fed::Calmly) };
        cx.fail(cause, error);
        self.finish_run(total - taker.left(), cx);
        Ok(Fed::Panicked)
    }

    fn run_end(&self) -> usize {
        self.runs.get(self.taking.run + 1).map_or(self.taking.total, |next| next.start as usize)
    }

    /// Takes on the maker of the tuple at `index`, and gives where its tuples end.
    fn enter_maker(&self, index: usize, cx: &mut Context) -> usize {
        let next = self.makers.partition_point(|(start, _)| *start as usize <= index);
        if let Some((_, maker)) = self.makers[..next].last() {
            cx.set_maker(maker.clone());
        }
        self.makers.get(next).map_or(usize::MAX, |(start, _)| *start as usize)
    }

    /// Takes on the anchors of the tuple at `index`.
    fn enter_run(&self, index: usize, cx: &mut Context) {
        if cx.semantics == Semantics::AtLeastOnce {
            let run = self.runs.get(self.taking.run).unwrap_or(&Run::UNTRACKED);
            let part = self.parts.get(index).copied().unwrap_or(run.part(index));
            let extras = self.extras[self.taking.extra..][..run.extras as usize].iter();
            cx.anchors.set(once(Anchor { root: run.root, part }).chain(extras.map(|it| it.0)));
        }
    }

    /// Acks the current run, if it has no tuple left.
    fn finish_run(&mut self, taken: usize, cx: &mut Context) {
        let Some(run) = self.runs.get(self.taking.run).filter(|_| taken == self.run_end()) else {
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

/// Injects a fault into the next tuple.
#[cold]
fn suffer(fault: Fault, taker: &mut dyn Taker, cx: &mut Context) {
    if fault != Fault::FailsAfterwards {
        taker.skip();
    }
    match fault {
        Fault::Panics => resume_unwind(Box::new("the simulator injected a panic")),
        Fault::Vanishes if cx.anchors.root() != Root::NONE => _ = cx.mint(cx.anchors.root()),
        _ => cx.fail(Cause::Error, Error::new("the simulator injected a failure")),
    }
}
