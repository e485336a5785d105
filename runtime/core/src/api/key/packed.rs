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
    #[inline(always)]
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

/// Starts to load both ends of a value, which may lie across two cache lines.
#[inline]
pub fn prefetch<T>(value: *const T) {
    #[cfg(target_arch = "x86_64")]
    #[expect(unsafe_code, reason = "it takes a quarter off the inner loop of word count")]
    // SAFETY: a prefetch is a hint that cannot fault, and every x86-64 processor has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(value.cast());
        _mm_prefetch::<_MM_HINT_T0>(value.wrapping_add(1).cast());
    }
    _ = value;
}

/// Linear probing. Frequent keys tend to come first, and so to get the slot that they hash to.
pub(crate) struct PackedTable<V> {
    /// A power of two, of which a third or more is empty.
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

    #[inline]
    pub fn hash(&self, key: Packed) -> u32 {
        let product = u128::from(key.0 ^ self.seeds[0]) * u128::from(key.1.get() ^ self.seeds[1]);
        let folded = product as u64 ^ (product >> 64) as u64;
        (folded.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32
    }

    /// Starts to load the slot of a key with this hash, so that a later call finds it in the cache.
    #[inline]
    pub fn prefetch(&self, hash: u32) {
        let slot = self.slots.as_ptr().wrapping_add(hash as usize & (self.slots.len() - 1));
        prefetch(slot);
    }

    /// The slot that has the key, or the empty one where it belongs.
    #[inline]
    fn find(&self, key: Packed, hash: u32) -> usize {
        let mask = self.slots.len() - 1;
        let mut index = hash as usize & mask;
        while self.slots[index].as_ref().is_some_and(|(other, _)| *other != key) {
            index = (index + 1) & mask;
        }
        index
    }

    pub fn get(&self, key: Packed) -> Option<&V> {
        self.slots[self.find(key, self.hash(key))].as_ref().map(|(_, value)| value)
    }

    /// The value of the key, whose [`hash`](Self::hash) this is.
    #[inline]
    pub fn get_mut(&mut self, key: Packed, hash: u32) -> Option<&mut V> {
        let index = self.find(key, hash);
        self.slots[index].as_mut().map(|(_, value)| value)
    }

    pub fn slots(&self) -> &[Option<(Packed, V)>] {
        &self.slots
    }

    /// Merges `value` into that of the key, whose [`hash`](Self::hash) this is, or inserts it.
    #[inline]
    pub fn add(&mut self, key: Packed, hash: u32, value: V, merge: impl FnOnce(&mut V, V)) {
        let index = self.find(key, hash);
        match &mut self.slots[index] {
            Some((_, total)) => merge(total, value),
            empty => {
                *empty = Some((key, value));
                self.len += 1;
                if self.len * 3 > self.slots.len() * 2 {
                    self.grow();
                }
            }
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = empty_slots(self.slots.len() * 2);
        for (key, value) in std::mem::replace(&mut self.slots, larger).into_iter().flatten() {
            let index = self.find(key, self.hash(key));
            self.slots[index] = Some((key, value));
        }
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
    let mut slots = Vec::new();
    reserve_huge(&mut slots, count);
    slots.resize_with(count, || None);
    slots
}

/// As `Vec::reserve`, and asks for huge pages if the list is large.
#[inline]
pub fn reserve_huge<T>(list: &mut Vec<T>, more: usize) {
    if list.capacity() - list.len() < more {
        list.reserve(more);
        #[cfg(target_os = "linux")]
        ask_for_huge_pages(list.as_mut_ptr().cast(), list.capacity() * size_of::<T>());
    }
}

/// It covers the pages at both ends whole, since a mapping that the advice has split must be copied to grow.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "it takes 12% to 46% off inserting ten million keys")]
fn ask_for_huge_pages(start: *mut u8, len: usize) {
    if len >= 4 << 20 {
        // SAFETY: the pages hold the list, and the advice changes none of their bytes.
        unsafe {
            let before = start.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(start.wrapping_sub(before).cast(), before + len, libc::MADV_HUGEPAGE);
        }
    }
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
                table.add(key, table.hash(key), 1, |count, one| *count += one);
                let count = expected.entry(bytes).or_insert(0);
                *count += 1;
                assert_eq!(table.get(key), Some(&*count));
            }
            assert_eq!(table.len(), expected.len());
            table.drain(|(key, count)| _ = found.insert(key.with_bytes(<[u8]>::to_vec), count));
            assert_eq!(found, expected);
        }
    }
}
