//! One value for each key, in memory. Short text keys have a table of their own.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use crate::{
    Shape, View,
    key::packed::{Packed, PackedTable},
};

const PAGE_SLOTS: usize = 4096;

pub(crate) struct Totals<S: Shape, V> {
    pub short: PackedTable<V>,
    long: HashTable<(S::Owned, V)>,
    hasher: FixedState,
}

/// Where a key's value belongs. It does not borrow the key, so the tuple can become the value.
pub(crate) enum Spot<'a, S: Shape, V> {
    /// With its hash. The table has not been read yet.
    Short(Packed, u32),
    Found(&'a mut V),
    Vacant(Vacancy<S>),
}

pub(crate) struct Vacancy<S: Shape>(S::Owned, u64);

impl<S: Shape, V> Totals<S, V> {
    pub fn new(rng: &mut fastrand::Rng) -> Self {
        let (short, long) = (PackedTable::new([rng.u64(..), rng.u64(..)]), HashTable::new());
        Self { short, long, hasher: FixedState::with_seed(rng.u64(..)) }
    }

    pub fn len(&self) -> usize {
        self.short.len() + self.long.len()
    }

    #[inline(always)]
    pub fn seek(&mut self, key: View<'_, S>) -> Spot<'_, S, V> {
        if let Some(key) = S::pack(key) {
            return Spot::Short(key, self.short.hash(key));
        }
        // The key of `global` is in the first bucket, and needs no search.
        let hash = hash::<S>(&self.hasher, key);
        let found = match size_of::<S::Owned>() {
            0 => self.long.get_bucket_mut(0),
            _ => self.long.find_mut(hash, |(other, _)| S::matches(other, key)),
        };
        match found {
            Some((_, value)) => Spot::Found(value),
            None => Spot::Vacant(Vacancy(S::own(key), hash)),
        }
    }

    pub fn fill(&mut self, Vacancy(key, hash): Vacancy<S>, value: V) {
        self.long.insert_unique(hash, (key, value), |(key, _)| {
            self::hash::<S>(&self.hasher, S::lend(key))
        });
    }

    pub fn drain(&mut self, mut take: impl FnMut((S::Owned, V))) {
        self.long.drain().for_each(&mut take);
        self.short.drain(|(key, value)| take((unpack::<S>(key), value)));
    }
}

#[inline]
fn hash<S: Shape>(hasher: &FixedState, key: View<'_, S>) -> u64 {
    if size_of::<S::Owned>() == 0 { 0 } else { hasher.hash_one(key) }
}

fn unpack<S: Shape>(key: Packed) -> S::Owned {
    S::unpack(key).expect("the same shape packed it")
}

/// What one task of an aggregate ends with, in a run without a store. Readers take the values from
/// here as they are, which spares a copy of the whole state as JSON.
pub(crate) struct Finals<S: Shape, V> {
    totals: Totals<S, V>,
    clone: fn(&V) -> V,
}

impl<S: Shape, V> Finals<S, V> {
    pub fn new(totals: Totals<S, V>) -> Self
    where
        V: Clone,
    {
        Self { totals, clone: V::clone }
    }

    pub fn get(&self, key: View<'_, S>) -> Option<&V> {
        let Totals { short, long, hasher } = &self.totals;
        match S::pack(key) {
            Some(key) => short.get(key),
            None => {
                Some(&long.find(hash::<S>(hasher, key), |(other, _)| S::matches(other, key))?.1)
            }
        }
    }

    /// Some of the entries, or `None` after the last page.
    pub fn page<E>(&self, page: usize, entry: impl Fn(View<'_, S>, V) -> E) -> Option<Vec<E>> {
        let (Totals { short, long, .. }, start) = (&self.totals, page * PAGE_SLOTS);
        if start >= short.slots().len().max(long.num_buckets()) {
            return None;
        }
        let mut entries = Vec::with_capacity(PAGE_SLOTS);
        let mut push =
            |key: &S::Owned, value| entries.push(entry(S::lend(key), (self.clone)(value)));
        for (key, value) in short.slots().iter().skip(start).take(PAGE_SLOTS).flatten() {
            push(&unpack::<S>(*key), value);
        }
        for (key, value) in (start..start + PAGE_SLOTS).filter_map(|index| long.get_bucket(index)) {
            push(key, value);
        }
        Some(entries)
    }
}
