//! Short text as two words, and a table of such keys. A lookup reads one cache line and calls no
//! `memcmp`. With a general table, word count took twice as long as a hand-written loop.

use std::num::NonZeroU64;

const LONGEST: usize = 15;
const FEWEST_SLOTS: usize = 16;

/// The bytes in little-endian order, and in the last byte their number plus one.
#[derive(Clone, Copy, PartialEq)]
pub struct Packed(u64, NonZeroU64);

impl Packed {
    /// The loads overlap, so that no loop depends on the length.
    #[inline]
    pub(super) fn new(bytes: &[u8]) -> Option<Self> {
        let len = bytes.len();
        let (low, high) = match len {
            0 => (0, 0),
            1..4 => {
                let byte = |at: usize| u64::from(bytes[at]) << (8 * at);
                (byte(0) | byte(len / 2) | byte(len - 1), 0)
            }
            4..8 => {
                let word = |chunk: &[u8; 4]| u64::from(u32::from_le_bytes(*chunk));
                (word(bytes.first_chunk()?) | word(bytes.last_chunk()?) << (8 * (len - 4)), 0)
            }
            8..=LONGEST => {
                let last = u64::from_le_bytes(*bytes.last_chunk()?);
                (u64::from_le_bytes(*bytes.first_chunk()?), last >> 8 >> (8 * (LONGEST - len)))
            }
            _ => return None,
        };
        Some(Self(low, NonZeroU64::new(high | (len as u64 + 1) << 56)?))
    }

    pub(super) fn with_bytes<T>(self, read: impl FnOnce(&[u8]) -> T) -> T {
        let bytes = (u128::from(self.1.get()) << 64 | u128::from(self.0)).to_le_bytes();
        read(&bytes[..usize::from(bytes[LONGEST]) - 1])
    }
}

/// Linear probing. Frequent keys tend to come first, and so to get the slot that they hash to.
pub(crate) struct PackedTable<V> {
    /// A power of two, of which a fifth or more is empty.
    slots: Vec<Option<(Packed, V)>>,
    len: usize,
    /// Random, so that no input can be made to collide.
    seeds: [u64; 2],
}

impl<V> PackedTable<V> {
    pub fn new(seeds: [u64; 2]) -> Self {
        Self { slots: empty_slots(FEWEST_SLOTS), len: 0, seeds }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The slot that has the key, or the empty one where it belongs.
    #[inline]
    fn slot(&mut self, key: Packed) -> &mut Option<(Packed, V)> {
        let product = u128::from(key.0 ^ self.seeds[0]) * u128::from(key.1.get() ^ self.seeds[1]);
        let folded = product as u64 ^ (product >> 64) as u64;
        let mask = self.slots.len() - 1;
        let mut index = (folded.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize & mask;
        while self.slots[index].as_ref().is_some_and(|(other, _)| *other != key) {
            index = (index + 1) & mask;
        }
        &mut self.slots[index]
    }

    #[inline]
    pub fn get_mut(&mut self, key: Packed) -> Option<&mut V> {
        self.slot(key).as_mut().map(|(_, value)| value)
    }

    /// The key must be new.
    #[inline(never)]
    pub fn insert(&mut self, key: Packed, value: V) {
        self.len += 1;
        if self.len * 5 > self.slots.len() * 4 {
            let larger = empty_slots(self.slots.len() * 2);
            for (key, value) in std::mem::replace(&mut self.slots, larger).into_iter().flatten() {
                *self.slot(key) = Some((key, value));
            }
        }
        *self.slot(key) = Some((key, value));
    }

    /// A table that was mostly empty shrinks, so that the next drain is quick.
    pub fn drain(&mut self, take: impl FnMut((Packed, V))) {
        self.slots.iter_mut().filter_map(Option::take).for_each(take);
        if std::mem::take(&mut self.len) < self.slots.len() / 16 {
            self.slots = empty_slots((self.slots.len() / 4).max(FEWEST_SLOTS));
        }
    }
}

fn empty_slots<T>(count: usize) -> Vec<Option<T>> {
    std::iter::repeat_with(|| None).take(count).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn the_table_counts_as_a_map_does() {
        let (mut rng, mut table) = (fastrand::Rng::with_seed(1), PackedTable::new([3, 5]));
        for keys in [20_000, 3, 0, 500] {
            let (mut expected, mut found) = (BTreeMap::new(), BTreeMap::new());
            for _ in 0..keys {
                let bytes =
                    Vec::from_iter((0..rng.usize(..18)).map(|_| [0, 1, 255][rng.usize(..3)]));
                let key = Packed::new(&bytes);
                assert_eq!(key.is_some(), bytes.len() <= LONGEST);
                let Some(key) = key else { continue };
                match table.get_mut(key) {
                    Some(count) => *count += 1,
                    None => table.insert(key, 1),
                }
                *expected.entry(bytes).or_insert(0) += 1;
            }
            assert_eq!(table.len(), expected.len());
            table.drain(|(key, count)| _ = found.insert(key.with_bytes(<[u8]>::to_vec), count));
            assert_eq!(found, expected);
        }
    }
}
