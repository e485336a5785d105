//! The batches that a task is filling. None stays here once it is full.

use std::mem;

use crate::api::halt;
use crate::engine::protocol::{Batch, Mode};
use crate::engine::task::context::Context;

/// One edge's unfinished batches, one for each receiving task.
pub struct Buffers<T> {
    pub port: usize,
    pub anchored: bool,
    pub full: usize,
    batches: Vec<Batch<T>>,
}

impl<T: Send + 'static> Buffers<T> {
    #[inline(never)]
    pub fn new(link: usize, cx: &Context) -> Self {
        let layout = &cx.job.layout;
        let anchored = cx.job.plan.edges.get(link).is_none_or(|edge| !edge.unanchored);
        let link = &layout.links[link];
        let batches = layout.stages[link.to].tasks.clone().map(|_| Batch::default()).collect();
        Self { port: link.port, anchored, full: link.batch, batches }
    }

    pub fn count(&self) -> usize {
        self.batches.len()
    }

    pub fn batch(&mut self, target: usize) -> &mut Batch<T> {
        &mut self.batches[target]
    }

    /// A batch that is full leaves.
    #[inline(always)]
    pub fn push<M: Mode>(&mut self, target: usize, tuple: T, cx: &mut Context) {
        let Some(batch) = self.batches.get_mut(target) else { no_such_task(target, self.count()) };
        batch.push::<M>(tuple, self.anchored, cx);
        if batch.tuples.len() >= self.full {
            self.ship(target, cx);
        }
    }

    #[cold]
    #[inline(never)]
    pub fn ship(&mut self, target: usize, cx: &mut Context) {
        let mut parcel = cx.ports.spare(self.port).unwrap_or_else(|| Box::<Batch<T>>::default());
        mem::swap(Batch::of(parcel.as_mut()), &mut self.batches[target]);
        cx.ports.ship(self.port, target, parcel);
    }

    #[inline(never)]
    pub fn flush(&mut self, cx: &mut Context) {
        for target in 0..self.count() {
            if !self.batches[target].tuples.is_empty() {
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
