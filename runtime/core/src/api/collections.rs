//! A list and a map for large values.

use std::{
    borrow::Borrow,
    collections::{BTreeMap, VecDeque},
    fmt,
    marker::PhantomData,
    ops::{Deref, RangeBounds},
};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeOwned, Visitor},
};

use super::json::{
    encode,
    entries::{ENTRIES, Tracker},
};

/// A list for a state's value, or a part of one, whose entries are stored one by one: a commit writes
/// only those that have changed. It derefs to a `VecDeque`, and is a plain list anywhere else.
///
/// ```
/// use stormglass::prelude::*;
///
/// let mut recent = SlotList::from_iter([1, 2]);
/// recent.push_back(3);
/// assert_eq!((recent.pop_front(), recent.iter().sum::<u32>()), (Some(1), 5));
/// ```
#[derive(Clone)]
pub struct SlotList<T> {
    entries: VecDeque<T>,
    tracker: Tracker,
}

impl<T> SlotList<T> {
    /// Adds an entry at the end.
    #[inline]
    pub fn push_back(&mut self, entry: T) {
        self.insert(self.len(), entry);
    }

    /// Takes the first entry.
    pub fn pop_front(&mut self) -> Option<T> {
        self.entries.pop_front().inspect(|_| self.tracker.drop_first())
    }

    /// Takes the last entry.
    pub fn pop_back(&mut self) -> Option<T> {
        self.entries.pop_back()
    }

    /// An entry, to change it.
    #[inline]
    pub fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        self.entries.get_mut(index).inspect(|_| self.tracker.touch(index..index + 1))
    }

    /// Adds an entry at `index`. Those after it are stored again.
    ///
    /// # Panics
    ///
    /// If `index` is past the end.
    #[inline]
    pub fn insert(&mut self, index: usize, entry: T) {
        self.entries.insert(index, entry);
        self.tracker.touch(index..self.entries.len());
    }

    /// Takes an entry. Those after it are stored again.
    pub fn remove(&mut self, index: usize) -> Option<T> {
        self.entries.remove(index).inspect(|_| self.tracker.touch(index..self.entries.len()))
    }

    /// Removes all entries.
    pub fn clear(&mut self) {
        self.entries.clear();
    }
}

impl<T> Deref for SlotList<T> {
    type Target = VecDeque<T>;

    fn deref(&self) -> &VecDeque<T> {
        &self.entries
    }
}

impl<T> Default for SlotList<T> {
    fn default() -> Self {
        Self::from_iter([])
    }
}

impl<T> FromIterator<T> for SlotList<T> {
    fn from_iter<I: IntoIterator<Item = T>>(entries: I) -> Self {
        Self { entries: entries.into_iter().collect(), tracker: Tracker::default() }
    }
}

impl<T> IntoIterator for SlotList<T> {
    type Item = T;
    type IntoIter = <VecDeque<T> as IntoIterator>::IntoIter;

    fn into_iter(self) -> Self::IntoIter {
        self.entries.into_iter()
    }
}

impl<T: PartialEq> PartialEq for SlotList<T> {
    fn eq(&self, other: &Self) -> bool {
        self.entries == other.entries
    }
}

impl<T: fmt::Debug> fmt::Debug for SlotList<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entries.fmt(f)
    }
}

impl<T: Serialize + DeserializeOwned> Serialize for SlotList<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let entry = |index| encode(&self.entries[index]);
        self.tracker.serialize((self.len(), &entry), serializer, |it| self.entries.serialize(it))
    }
}

struct Entries<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
    type Value = SlotList<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, list: D) -> Result<SlotList<T>, D::Error> {
        Ok(SlotList { tracker: Tracker::offered(), entries: VecDeque::deserialize(list)? })
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for SlotList<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(ENTRIES, Entries(PhantomData))
    }
}

/// An ordered map for a state's value, or a part of one, whose entries are stored one by one: a
/// commit writes only those that have changed. As JSON it is a list of pairs.
///
/// ```
/// use stormglass::prelude::*;
///
/// let mut prices = SlotMap::from_iter([(10, "low"), (30, "high")]);
/// prices.insert(20, "fair");
/// assert_eq!(prices.range(..25).next_back(), Some((&20, &"fair")));
/// ```
#[derive(Clone)]
pub struct SlotMap<K, V> {
    /// In no order, so that a change moves one other at most.
    pairs: SlotList<(K, V)>,
    places: BTreeMap<K, usize>,
}

impl<K: Ord + Clone, V> SlotMap<K, V> {
    /// How many entries it has.
    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// The value of a key.
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        Some(&self.pairs[*self.places.get(key)?].1)
    }

    /// The value of a key, to change it.
    pub fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        Some(&mut self.pairs.get_mut(*self.places.get(key)?)?.1)
    }

    /// The value of a key, to change it, after setting it to its default if there is none.
    pub fn or_default(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        if self.get(&key).is_none() {
            self.insert(key.clone(), V::default());
        }
        self.get_mut(&key).expect("it was just inserted")
    }

    /// Sets the value of a key, and gives the one that it had.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        if let Some(old) = self.get_mut(&key) {
            return Some(std::mem::replace(old, value));
        }
        self.places.insert(key.clone(), self.pairs.len());
        self.pairs.push_back((key, value));
        None
    }

    /// Takes a key out, and gives its value.
    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let (place, last) = (self.places.remove(key)?, self.pairs.pop_back()?);
        let Some(pair) = self.pairs.get_mut(place) else { return Some(last.1) };
        self.places.insert(last.0.clone(), place);
        Some(std::mem::replace(pair, last).1)
    }

    /// Takes the entry with the least key.
    pub fn pop_first(&mut self) -> Option<(K, V)> {
        let key = self.places.first_key_value()?.0.clone();
        self.remove(&key).map(|value| (key, value))
    }

    /// The entries, in the order of their keys.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.range(..)
    }

    /// Those whose keys are in this range.
    pub fn range(&self, keys: impl RangeBounds<K>) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.places.range(keys).map(|(key, &place)| (key, &self.pairs[place].1))
    }
}

impl<K, V> Default for SlotMap<K, V> {
    fn default() -> Self {
        Self { pairs: SlotList::default(), places: BTreeMap::new() }
    }
}

impl<K: Ord + Clone, V> FromIterator<(K, V)> for SlotMap<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut map = Self::default();
        pairs.into_iter().for_each(|(key, value)| drop(map.insert(key, value)));
        map
    }
}

impl<K: Ord + Clone, V> From<BTreeMap<K, V>> for SlotMap<K, V> {
    fn from(map: BTreeMap<K, V>) -> Self {
        Self::from_iter(map)
    }
}

impl<K: Ord + Clone, V: PartialEq> PartialEq for SlotMap<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<K: Ord + Clone + fmt::Debug, V: fmt::Debug> fmt::Debug for SlotMap<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl<K, V> Serialize for SlotMap<K, V>
where
    K: Ord + Clone + Serialize + DeserializeOwned,
    V: Serialize + DeserializeOwned,
{
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (pairs, entry) = (&self.pairs, |place| encode(&self.pairs[place]));
        pairs.tracker.serialize((pairs.len(), &entry), serializer, |whole| {
            whole.collect_seq(self.places.values().map(|&place| &pairs[place]))
        })
    }
}

impl<'de, K: Ord + Clone + Deserialize<'de>, V: Deserialize<'de>> Deserialize<'de>
    for SlotMap<K, V>
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let pairs = SlotList::<(K, V)>::deserialize(deserializer)?;
        let places = BTreeMap::from_iter(pairs.iter().map(|(key, _)| key.clone()).zip(0..));
        if places.len() < pairs.len() {
            return Err(serde::de::Error::custom("a key comes twice"));
        }
        Ok(Self { pairs, places })
    }
}
