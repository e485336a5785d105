//! The batches that a task is filling. None stays here once it is full.

use std::{any::Any, mem};

use crate::api::{Result, guard, halt};
use crate::engine::protocol::{Batch, Mode, Parcel, Spelt};
use crate::engine::task::context::Context;

/// As `AsText::spell`.
pub type Spell<T> = fn(&T, &mut String) -> Result<()>;

/// One edge's unfinished batches, one for each receiving task.
pub struct Buffers<T> {
    pub port: usize,
    pub anchored: bool,
    pub full: usize,
    pub spell: Option<Spell<T>>,
    batches: Vec<Batch<T>>,
}

impl<T: Send + 'static> Buffers<T> {
    #[inline(never)]
    pub fn new(link: usize, cx: &Context) -> Self {
        let layout = &cx.job.layout;
        let anchored = cx.job.plan.edges.get(link).is_none_or(|edge| !edge.unanchored);
        let link = &layout.links[link];
        let batches = layout.stages[link.to].tasks.clone().map(|_| Batch::default()).collect();
        Self { port: link.port, anchored, full: link.batch, spell: None, batches }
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
        let (batch, spare) = (&mut self.batches[target], cx.ports.spare(self.port));
        let parcel = match self.spell {
            Some(spell) => spelt(batch, spell, spare).unwrap_or_else(|| Box::new(mem::take(batch))),
            None => {
                let mut parcel = spare.unwrap_or_else(|| Box::<Batch<T>>::default());
                mem::swap(Batch::of(parcel.as_mut()), batch);
                parcel
            }
        };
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

/// Empties the batch, unless a tuple cannot be spelt. That is then for the sink to find, and to fail.
fn spelt<T>(
    batch: &mut Batch<T>,
    spell: Spell<T>,
    spare: Option<Box<dyn Parcel>>,
) -> Option<Box<dyn Parcel>> {
    let mut spelt: Box<Spelt> =
        spare.and_then(|it| (it as Box<dyn Any>).downcast().ok()).unwrap_or_default();
    let Spelt { text, places } = &mut *spelt;
    text.clear();
    let each = |tuple| {
        let start = text.len();
        spell(tuple, text).map(|()| places.tuples.push(start..text.len()))
    };
    guard(|| batch.tuples.iter().try_for_each(each)).ok()?.ok()?;
    batch.tuples.clear();
    mem::swap(&mut batch.tags, &mut places.tags);
    Some(spelt)
}

#[cold]
fn no_such_task(target: usize, count: usize) -> ! {
    halt(format_args!(
        "it sent a tuple to task {target}, but the receiver's tasks are 0 to {}",
        count - 1
    ))
}
