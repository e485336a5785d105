//! One value for each key, in memory. Short text keys have a table of their own.

use std::{
    hash::BuildHasher,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use smallvec::SmallVec;

use crate::api::{Packed, PackedTable, Result, Shape, View, prefetch, to_text};

const PAGE_SLOTS: usize = 4096;
/// How many keys are fetched from memory at a time.
pub const WARMED: usize = 64;

pub struct Totals<S: Shape, V> {
    pub(crate) short: PackedTable<V>,
    long: HashTable<(S::Owned, V)>,
    hasher: FixedState,
}

/// Where a key's value belongs. It does not borrow the key, so the tuple can become the value.
pub(crate) enum Spot<'a, S: Shape, V> {
    /// With its hash. The table has not been read yet.
    Short(Packed, u32),
    Found(&'a S::Owned, &'a mut V),
    Vacant(Vacancy<S>),
}

pub struct Vacancy<S: Shape>(S::Owned, u64);

impl<S: Shape, V> Totals<S, V> {
    pub fn new(rng: &mut fastrand::Rng) -> Self {
        let (short, long) = (PackedTable::new([rng.u64(..), rng.u64(..)]), HashTable::new());
        Self { short, long, hasher: FixedState::with_seed(rng.u64(..)) }
    }

    pub(crate) fn len(&self) -> usize {
        self.short.len() + self.long.len()
    }

    #[inline(always)]
    pub(crate) fn seek(&mut self, key: View<'_, S>) -> Spot<'_, S, V> {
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
            Some((key, value)) => Spot::Found(key, value),
            None => Spot::Vacant(Vacancy(S::own(key), hash)),
        }
    }

    /// Starts to load the values of these keys, so that their cache misses overlap.
    pub fn warm<'a>(&self, keys: impl Iterator<Item = &'a S::Owned>) {
        let mut hashes = SmallVec::<[u64; WARMED]>::new();
        for key in keys.map(S::lend) {
            match S::pack(key) {
                Some(key) => self.short.prefetch(self.short.hash(key)),
                None => hashes.push(hash::<S>(&self.hasher, key)),
            }
        }
        hashes
            .iter()
            .filter_map(|&hash| self.long.iter_hash(hash).next())
            .for_each(|entry| prefetch(entry));
    }

    #[inline(never)]
    pub fn fill(&mut self, Vacancy(key, hash): Vacancy<S>, value: V) {
        self.long.insert_unique(hash, (key, value), |(key, _)| {
            self::hash::<S>(&self.hasher, S::lend(key))
        });
    }

    /// Merges `value` into that of the key, or inserts it.
    #[inline]
    pub fn add(&mut self, key: View<'_, S>, value: V, merge: impl FnOnce(&mut V, V)) {
        match self.seek(key) {
            Spot::Short(key, hash) => self.short.add(key, hash, value, merge),
            Spot::Found(_, total) => merge(total, value),
            Spot::Vacant(vacancy) => self.fill(vacancy, value),
        }
    }

    pub fn drain(&mut self, take: &mut dyn FnMut(S::Owned, V)) {
        for (key, value) in self.long.drain() {
            take(key, value);
        }
        if S::PACKS {
            self.short.drain(|(key, value)| take(unpack::<S>(key), value));
        }
    }
}

#[inline]
fn hash<S: Shape>(hasher: &FixedState, key: View<'_, S>) -> u64 {
    if size_of::<S::Owned>() == 0 { 0 } else { hasher.hash_one(key) }
}

/// The text of a short key.
pub(crate) fn text_of<S: Shape>(key: Packed) -> Result<String> {
    to_text::<S>(&unpack::<S>(key))
}

fn unpack<S: Shape>(key: Packed) -> S::Owned {
    S::unpack(key).expect("the same shape packed it")
}

/// What one task of an aggregate ends with, in a run without a store. Readers take the values from
/// here as they are, which spares a copy of the whole state as JSON.
pub trait Finals<S: Shape, V>: Send {
    fn get(&self, key: View<'_, S>) -> Option<V>;
    /// Gives `take` some of the entries. Returns false after the last page.
    fn page(&self, page: usize, take: &mut dyn FnMut(View<'_, S>, V)) -> bool;
}

/// Values, each with a note of its task's, that the task and its readers share.
pub struct Shared<S: Shape, V, N>(pub Arc<Mutex<Totals<S, (V, N)>>>);

impl<S: Shape, V, N> Shared<S, V, N> {
    pub fn lock(&self) -> MutexGuard<'_, Totals<S, (V, N)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<S: Shape, V: Clone + Send, N: Send> Finals<S, V> for Shared<S, V, N> {
    fn get(&self, key: View<'_, S>) -> Option<V> {
        let Totals { short, long, hasher } = &*self.lock();
        let (value, _) = match S::pack(key) {
            Some(key) => short.get(key)?,
            None => &long.find(hash::<S>(hasher, key), |(other, _)| S::matches(other, key))?.1,
        };
        Some(value.clone())
    }

    fn page(&self, page: usize, take: &mut dyn FnMut(View<'_, S>, V)) -> bool {
        let (Totals { short, long, .. }, start) = (&*self.lock(), page * PAGE_SLOTS);
        for (key, (value, _)) in short.slots().iter().skip(start).take(PAGE_SLOTS).flatten() {
            take(S::lend(&unpack::<S>(*key)), value.clone());
        }
        for (key, (value, _)) in (start..start + PAGE_SLOTS).filter_map(|at| long.get_bucket(at)) {
            take(S::lend(key), value.clone());
        }
        start < short.slots().len().max(long.num_buckets())
    }
}
