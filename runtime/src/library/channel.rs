//! A spout that the program around the topology feeds.
//!
//! It keeps each tuple until its position is settled, so that a failed one can be read again. The
//! capacity counts those too.

use std::{
    collections::VecDeque,
    ops::Range,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    task::Waker,
};

use crate::{Cut, Error, OpaqueSpout, Opening, PartitionedSpout, Result, metrics::Progress};

const PARTITION: &str = "channel";
const RANGE_TUPLES: u64 = 1024;

/// Makes a [`Channel`] spout, and the [`Feeder`] that sends to it. A send waits while `capacity`
/// tuples are unfinished. A capacity of 0 is taken as 1.
pub fn channel<T: Clone>(capacity: usize) -> (Feeder<T>, Channel<T>) {
    let queue = Queue {
        tuples: VecDeque::new(),
        settled: 0,
        origin: None,
        capacity: capacity.max(1),
        feeders: 1,
        spouts: 1,
        waiting: 0,
        stopping: false,
        ended: false,
        waker: Waker::noop().clone(),
    };
    let shared = Arc::new(Shared { queue: Mutex::new(queue), changed: Condvar::new() });
    (Feeder(shared.clone()), Channel { shared, is_cutter: false })
}

/// Sends tuples to a [`Channel`]. The input ends when the last clone is dropped.
pub struct Feeder<T>(Arc<Shared<T>>);

/// The spout of a [`channel`]. Put it in the topology's arguments, and clone it in the node's
/// expression. It serves one run.
///
/// It is opaque, and lives in memory: a tuple outlives the process only once
/// [`Feeder::flush`] has returned.
pub struct Channel<T> {
    shared: Arc<Shared<T>>,
    is_cutter: bool,
}

struct Shared<T> {
    queue: Mutex<Queue<T>>,
    changed: Condvar,
}

struct Queue<T> {
    tuples: VecDeque<T>,
    /// How many tuples have left the queue.
    settled: u64,
    /// The position of the first tuple, once the run has said where the last one ended.
    origin: Option<u64>,
    capacity: usize,
    feeders: usize,
    spouts: usize,
    /// Calls that wait for tuples to settle.
    waiting: usize,
    stopping: bool,
    ended: bool,
    waker: Waker,
}

impl<T> Shared<T> {
    fn lock(&self) -> MutexGuard<'_, Queue<T>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until `is_ready`, and hurries the commit meanwhile.
    fn when(&self, is_ready: impl Fn(&Queue<T>) -> bool) -> Result<MutexGuard<'_, Queue<T>>> {
        let mut queue = self.lock();
        if !is_ready(&queue) {
            queue.waiting += 1;
            queue.waker.wake_by_ref();
            let waited = self.changed.wait_while(queue, |queue| !is_ready(queue) && !queue.ended);
            queue = waited.unwrap_or_else(PoisonError::into_inner);
            queue.waiting -= 1;
        }
        if is_ready(&queue) { Ok(queue) } else { Err(stopped()) }
    }
}

impl<T> Queue<T> {
    fn has_room(&self) -> bool {
        self.tuples.len() < self.capacity
    }

    fn push(&mut self, tuple: T) -> Result<()> {
        if self.stopping || self.ended {
            return Err(stopped());
        }
        self.tuples.push_back(tuple);
        self.waker.wake_by_ref();
        Ok(())
    }

    fn first_position(&self) -> u64 {
        self.origin.unwrap_or(0) + self.settled
    }
}

fn stopped() -> Error {
    Error::permanent("the topology has stopped")
}

impl<T> Feeder<T> {
    /// Sends a tuple, and first waits for room.
    ///
    /// # Errors
    ///
    /// If the run is stopping or has ended. The tuple is then not sent.
    pub fn send(&self, tuple: T) -> Result<()> {
        self.0.when(Queue::has_room)?.push(tuple)
    }

    /// Waits until all that was sent so far is committed, so that a query sees its effect.
    ///
    /// # Errors
    ///
    /// If the run ends first.
    pub fn flush(&self) -> Result<()> {
        let queue = self.0.lock();
        let sent = queue.settled + queue.tuples.len() as u64;
        drop(queue);
        self.0.when(|queue| queue.settled >= sent).map(drop)
    }
}

#[cfg(feature = "async")]
impl<T: Send + 'static> Feeder<T> {
    /// As [`send`](Self::send), for async code. The tuple may be sent even if the future is dropped.
    ///
    /// # Errors
    ///
    /// If the run is stopping or has ended.
    pub async fn send_async(&self, tuple: T) -> Result<()> {
        if let mut queue = self.0.lock()
            && queue.has_room()
        {
            return queue.push(tuple);
        }
        let feeder = self.clone();
        stormglass_core::internal::reactor::unblock(move || feeder.send(tuple)).await
    }

    /// As [`flush`](Self::flush), for async code.
    ///
    /// # Errors
    ///
    /// If the run ends first.
    pub async fn flush_async(&self) -> Result<()> {
        let feeder = self.clone();
        stormglass_core::internal::reactor::unblock(move || feeder.flush()).await
    }
}

impl<T: Clone + 'static> PartitionedSpout for Channel<T> {
    type Out = T;
    type Kind = OpaqueSpout;
    type Position = u64;

    const PINNED: bool = true;

    fn open(&mut self, start: &Opening<u64>) -> Result<()> {
        let mut queue = self.shared.lock();
        if !self.is_cutter && queue.origin.is_some() {
            return Err(Error::permanent("this channel has served a spout before; make a new one"));
        }
        self.is_cutter = true;
        queue.origin.get_or_insert(start.positions.get(PARTITION).copied().unwrap_or(0));
        queue.waker = start.waker.clone();
        Ok(())
    }

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec![PARTITION.into()])
    }

    fn cut(&mut self, _: &str, from: &u64) -> Result<Cut<u64>> {
        let queue = self.shared.lock();
        let end = queue.first_position() + queue.tuples.len() as u64;
        Ok(if end > *from {
            Cut::Until(end.min(from + RANGE_TUPLES))
        } else if queue.feeders == 0 || queue.stopping {
            Cut::Exhausted
        } else if queue.waiting > 0 && !queue.tuples.is_empty() {
            Cut::Full
        } else {
            Cut::Idle
        })
    }

    fn read(&mut self, _: &str, range: Range<u64>, out: &mut Vec<T>) -> Result<()> {
        let queue = self.shared.lock();
        // A reader may still be at a range that timed out, and whose replay has settled.
        let index = |position: u64| position.saturating_sub(queue.first_position()) as usize;
        out.extend(queue.tuples.range(index(range.start)..index(range.end)).cloned());
        Ok(())
    }

    fn settled(&mut self, _: &str, position: &u64) -> Result<()> {
        let mut queue = self.shared.lock();
        let count = position.saturating_sub(queue.first_position());
        queue.tuples.drain(..count as usize);
        queue.settled += count;
        self.shared.changed.notify_all();
        Ok(())
    }

    fn progress(&mut self, _: &str, &done: &u64) -> Option<Progress> {
        let queue = self.shared.lock();
        let end = queue.first_position() + queue.tuples.len() as u64;
        Some(Progress { done, left: end.saturating_sub(done), endless: true })
    }

    fn fingerprint(&mut self) -> Result<String> {
        Err(Error::permanent("a channel lives in one process, so a cluster cannot read it"))
    }

    fn drains_on_stop(&mut self) -> bool {
        self.shared.lock().stopping = true;
        true
    }
}

impl<T> Clone for Feeder<T> {
    fn clone(&self) -> Self {
        self.0.lock().feeders += 1;
        Self(self.0.clone())
    }
}

impl<T> Drop for Feeder<T> {
    fn drop(&mut self) {
        let mut queue = self.0.lock();
        queue.feeders -= 1;
        queue.waker.wake_by_ref();
    }
}

impl<T> Clone for Channel<T> {
    fn clone(&self) -> Self {
        self.shared.lock().spouts += 1;
        Self { shared: self.shared.clone(), is_cutter: false }
    }
}

impl<T> Drop for Channel<T> {
    fn drop(&mut self) {
        let mut queue = self.shared.lock();
        queue.spouts -= 1;
        queue.ended |= self.is_cutter || queue.spouts == 0;
        self.shared.changed.notify_all();
    }
}
