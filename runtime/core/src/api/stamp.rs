//! Where a tuple stands in the order of event time.
//!
//! Tuples go by their *turn*, then by their maker, round, position and emits. None of that depends on
//! when they arrive.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::key::SortKey;
use crate::Time;

/// In the order of makers, the first state.
const STATES: u32 = 1 << 23;

/// What each tuple carries, where there is event time.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stamp {
    pub time: Time,
    /// Its partition's when it was read. `Time::MAX` until `#[event_time]` lowers it.
    pub watermark: Time,
    pub partition: u64,
    /// Its line in a file. Elsewhere, it grows with each tuple that its maker's task reads or handles.
    pub position: u64,
    pub emits: EmitPath,
}

impl Stamp {
    /// The stamp of a tuple that only a state's watermark can make late.
    pub fn at(time: Time) -> Self {
        Self { time, watermark: Time::MIN, partition: 0, position: 0, emits: EmitPath::EMPTY }
    }

    /// The stamp of the tuple that a spout's task reads after this one. A replay is never late.
    pub fn read(self, now: Time, partition: u64, is_replay: bool) -> Self {
        let watermark = if is_replay { Time::MIN } else { Time::MAX };
        Self { watermark, partition, position: self.position, ..Self::at(now) }
    }

    pub fn is_replay(&self) -> bool {
        self.watermark == Time::MIN && self.partition != 0
    }

    /// A late tuple takes its turn at the watermark.
    pub fn turn(&self) -> Time {
        self.time.max(self.watermark)
    }
}

/// Which emit of each bolt on its way a tuple comes from, as bits that end with a one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EmitPath(u64);

impl EmitPath {
    const EMPTY: Self = Self(1 << 63);

    /// Adds a step, in a code that keeps the order and is short for small numbers. A full path stays.
    #[inline]
    pub fn then(self, nth: u32) -> Self {
        let (number, free) = (u64::from(nth) + 1, self.0.trailing_zeros());
        let digits = number.ilog2();
        let Some(left) = free.checked_sub(2 * digits + 1) else { return self };
        let code = ((1 << digits) - 1) << (digits + 1) | (number - (1 << digits));
        Self(self.0 ^ 1 << free | (code << 1 | 1) << left)
    }
}

/// The partition of a spout, or the key of a state, that a tuple comes from. Neighbours share it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Maker {
    /// The spouts as they are declared, and then the states, each by its partitions' names or its keys.
    pub order: SortKey,
    /// Whether a sink sorts the tuple: a state has made it in its turn, and no bolt has held it since.
    pub is_in_turn: bool,
    pub file: Option<Arc<str>>,
}

impl Maker {
    pub fn partition(spout: usize, name: &str) -> Self {
        Self { order: Self::order(spout as u32, name.as_bytes()), ..Self::default() }
    }

    pub fn key(rank: usize, key: &[u8], is_in_turn: bool) -> Self {
        Self { order: Self::order(STATES | rank as u32, key), is_in_turn, file: None }
    }

    /// Where its tuple of this position comes from, in words, unless that is a state.
    pub fn place(&self, position: u64) -> Option<String> {
        let name = self.order.get(3..)?;
        match &self.file {
            Some(file) => Some(format!("{file}, line {position}")),
            None => Self::is_partition(&self.order)
                .then(|| format!("the partition {}", String::from_utf8_lossy(name))),
        }
    }

    pub fn is_partition(order: &[u8]) -> bool {
        *order < *Self::order(STATES, &[])
    }

    fn order(node: u32, within: &[u8]) -> SortKey {
        let mut order = SortKey::from_slice(&node.to_be_bytes()[1..]);
        order.extend_from_slice(within);
        order
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_ordered_as_their_steps() {
        let steps = [0, 1, 2, 3, 6, 7, 8, 1000, 1022];
        let mut paths = vec![EmitPath::EMPTY];
        for _ in 0..3 {
            paths = paths.iter().flat_map(|path| steps.map(|nth| path.then(nth))).collect();
            assert!(paths.is_sorted_by(|a, b| a < b));
        }
        let full = EmitPath::EMPTY.then(u32::MAX - 1);
        assert_eq!((full.then(0), EmitPath::EMPTY.then(u32::MAX)), (full, EmitPath::EMPTY));
    }
}
