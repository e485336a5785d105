//! How tuples enter a dataflow and cross between workers.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;
use timely::container::{
    CapacityContainerBuilder, ContainerBuilder, LengthPreservingContainerBuilder, PushInto,
};
use timely::dataflow::channels::pact::ExchangeCore;
use timely::dataflow::{InputHandle, ProbeHandle};
use timely::worker::Worker;

pub const MESSAGE_TUPLES: usize = 1024;
/// Timely's channels are unbounded, so this lead over the slowest worker is what bounds memory.
const EPOCHS_AHEAD: u64 = 8;

pub type Batches<T> = CapacityContainerBuilder<Vec<T>>;

/// Builds an exchange's messages. It is faster than timely's own builder, whose messages are 8 KiB
/// and which checks more per tuple.
pub struct Messages<T> {
    filling: Vec<T>,
    ready: Vec<T>,
}

impl<T> Default for Messages<T> {
    fn default() -> Self {
        Self { filling: Vec::new(), ready: Vec::new() }
    }
}

impl<T> PushInto<T> for Messages<T> {
    #[inline]
    fn push_into(&mut self, tuple: T) {
        self.filling.push(tuple);
    }
}

impl<T: Clone + 'static> ContainerBuilder for Messages<T> {
    type Container = Vec<T>;

    #[inline]
    fn extract(&mut self) -> Option<&mut Vec<T>> {
        if self.filling.len() < MESSAGE_TUPLES { None } else { self.finish() }
    }

    fn finish(&mut self) -> Option<&mut Vec<T>> {
        if self.filling.is_empty() {
            return None;
        }
        std::mem::swap(&mut self.filling, &mut self.ready);
        self.filling.clear();
        self.filling.reserve(MESSAGE_TUPLES);
        Some(&mut self.ready)
    }
}

impl<T: Clone + 'static> LengthPreservingContainerBuilder for Messages<T> {}

/// Sends each tuple to the worker that `route` names.
pub fn exchange<T: Clone + 'static, F: FnMut(&T) -> u64 + 'static>(
    route: F,
) -> ExchangeCore<Messages<T>, F> {
    ExchangeCore::<Messages<T>, F>::new_core(route)
}

#[inline]
pub fn hash(key: impl Hash) -> u64 {
    FixedState::default().hash_one(key)
}

/// One worker's end of a dataflow: its input, and a probe on its output.
pub struct Feeder<T: Clone + 'static> {
    pub input: InputHandle<u64, Batches<T>>,
    pub probe: ProbeHandle<u64>,
}

impl<T: Clone + 'static> Feeder<T> {
    pub fn new() -> Self {
        Self { input: InputHandle::new(), probe: ProbeHandle::new() }
    }

    /// Sends `tuples` as an epoch of their own, and empties them.
    pub fn send_epoch(&mut self, worker: &mut Worker, tuples: &mut Vec<T>) {
        self.send(worker, tuples, self.input.time() + 1);
    }

    /// Sends and empties `tuples`, and goes on in the epoch `next`.
    pub fn send(&mut self, worker: &mut Worker, tuples: &mut Vec<T>, next: u64) {
        self.input.send_batch(tuples);
        tuples.clear();
        self.input.advance_to(next);
        worker.step();
        while self.probe.less_than(&next.saturating_sub(EPOCHS_AHEAD)) {
            worker.step_or_park(None);
        }
    }

    pub fn finish(self, worker: &mut Worker) {
        self.input.close();
        while !self.probe.done() {
            worker.step_or_park(None);
        }
    }
}
