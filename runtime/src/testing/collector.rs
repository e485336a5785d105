//! The sink that takes another's place in a test. It shows each committed batch once.

use std::{
    fmt::Debug,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use stormglass_core::internal::{
    operators::sink,
    protocol::{AtLeastOnce, AtMostOnce, Make},
    task::Build,
};

use crate::{Result, Semantics, Sink};

/// What a sink of a [`Test`](super::Test) has published in the latest run.
#[derive(Debug)]
pub struct Collected<T>(Arc<Mutex<Batches<T>>>);

#[derive(Debug)]
struct Batches<T> {
    /// Each batch that was prepared. Publishing empties it.
    prepared: Vec<Vec<T>>,
    published: Vec<T>,
}

impl<T> Collected<T> {
    pub(super) fn new() -> Self {
        Self(Arc::new(Mutex::new(Batches { prepared: Vec::new(), published: Vec::new() })))
    }

    /// Takes the tuples that were published since the last call, in the order of publishing.
    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.lock().published)
    }

    fn lock(&self) -> MutexGuard<'_, Batches<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Clone for Collected<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// A [`Collected`] of any type.
pub(super) trait Output {
    fn reset(&self);
    /// Each published tuple, as `Debug` prints it.
    fn printed(&self) -> Vec<String>;
}

impl<T: Debug> Output for Collected<T> {
    fn reset(&self) {
        *self.lock() = Batches { prepared: Vec::new(), published: Vec::new() };
    }

    fn printed(&self) -> Vec<String> {
        self.lock().published.iter().map(|tuple| format!("{tuple:?}")).collect()
    }
}

struct Collector<T> {
    batch: Vec<T>,
    collected: Collected<T>,
}

impl<T: 'static> Sink for Collector<T> {
    type In = T;
    type Prepared = usize;

    fn write(&mut self, tuple: T) -> Result<()> {
        self.batch.push(tuple);
        Ok(())
    }

    fn prepare(&mut self, _: u64) -> Result<Option<usize>> {
        if self.batch.is_empty() {
            return Ok(None);
        }
        let mut batches = self.collected.lock();
        batches.prepared.push(std::mem::take(&mut self.batch));
        Ok(Some(batches.prepared.len() - 1))
    }

    fn publish(&mut self, batch: usize) -> Result<()> {
        let Batches { prepared, published } = &mut *self.collected.lock();
        published.extend(prepared.get_mut(batch).map(std::mem::take).unwrap_or_default());
        Ok(())
    }
}

pub(super) fn build<T: Send + 'static>(collected: Collected<T>, semantics: Semantics) -> Build {
    let make: Make<_> =
        Arc::new(move |_| Ok(Collector { batch: Vec::new(), collected: collected.clone() }));
    // A sink's task differs only in whether its input is tracked, and in dropping any stamps.
    match semantics {
        Semantics::AtLeastOnce => sink::recipe::<AtLeastOnce<true>, _>(make),
        _ => sink::recipe::<AtMostOnce<true>, _>(make),
    }
}
