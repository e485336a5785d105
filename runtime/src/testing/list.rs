//! The spout that takes another's place in a test. It is transactional, and has one partition.

use std::{ops::Range, sync::Arc};

use stormglass_core::internal::sim::VirtualClock;

use crate::{Cut, PartitionedSpout, Result, Time, TransactionalSpout};

/// A test has few tuples, so small ranges give it many batches.
const RANGES: usize = 24;

#[derive(Clone)]
pub(super) struct List<T> {
    /// In the order of their arrival.
    pub tuples: Arc<[(Time, T)]>,
    /// The input ends when the clock gets here.
    pub ends: Time,
    pub clock: VirtualClock,
}

impl<T: Clone + 'static> PartitionedSpout for List<T> {
    type Out = T;
    type Kind = TransactionalSpout;
    type Position = usize;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["list".into()])
    }

    fn cut(&mut self, _: &str, from: &usize) -> Result<Cut<usize>> {
        let now = self.clock.now();
        let arrived = self.tuples.partition_point(|(arrival, _)| *arrival <= now);
        Ok(if arrived > *from {
            Cut::Until(arrived.min(from + self.tuples.len().div_ceil(RANGES)))
        } else if now < self.ends {
            Cut::Idle
        } else {
            Cut::Exhausted
        })
    }

    fn read(&mut self, _: &str, range: Range<usize>, out: &mut Vec<T>) -> Result<()> {
        out.extend(self.tuples[range].iter().map(|(_, tuple)| tuple.clone()));
        Ok(())
    }
}
