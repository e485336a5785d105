//! A table as the cache of a store: which keys leave it, and which must be read.

use std::{hash::BuildHasher, mem};

use super::{Backing, Entries, Table};
use crate::api::{Record, Result};

impl Table {
    fn cache(&self) -> usize {
        if let Backing::Store { cache, .. } = self.backing { cache } else { usize::MAX }
    }

    /// Whether the cache is full, and half of it waits for a commit.
    pub fn is_crowded(&self) -> bool {
        self.index.len() > self.cache() && self.dirty.len() > self.cache() / 2
    }

    /// Whether it holds twice its cache, and a commit that is under way will free some of that.
    pub fn is_overfull(&self) -> bool {
        self.index.len() / 2 > self.cache() && self.committed + 1 < self.open
    }

    /// Drops every other key that the store has, if the cache is full. `is_firing` is as for `Queue::trim`.
    pub fn make_room(&mut self, is_firing: bool) -> Result<()> {
        if self.index.len() > self.evicts_at.max(self.cache()) {
            let used = Vec::from_iter(self.index.iter().step_by(2).map(|entry| entry.0 as usize));
            for at in used {
                if !self.is_pinned(at) {
                    self.evicted
                        .iter_mut()
                        .for_each(|it| it.add(self.hasher.hash_one(&*self.cells[at].key)));
                    self.forget(at)?;
                }
            }
            // Until a commit, changed keys may fill the cache many times over. Each search passes them all.
            let kept = self.index.len();
            (self.complete, self.evicts_at) = (false, kept + kept.max(self.cache()) / 4);
            let mut queue = mem::take(&mut self.queue);
            queue.trim(self.cache(), is_firing, |key| self.find(key).is_ok());
            self.queue = queue;
        }
        Ok(())
    }

    pub fn is_complete(&self) -> bool {
        self.complete
    }

    /// Whether the key must be [loaded](Self::load) before it is entered.
    pub fn lacks(&self, key: &[u8]) -> bool {
        !self.complete
            && self.evicted.as_ref().is_none_or(|it| it.may_have(self.hasher.hash_one(key)))
            && self.find(key).is_err()
    }

    /// Takes as many `entries` as the record refers to.
    pub fn load(
        &mut self,
        key: &[u8],
        record: Option<Record>,
        entries: Entries<'_>,
        txid: u64,
    ) -> Result<()> {
        let (at, stored) = (self.find_or_add(key)?, record.is_some());
        let base = self.kind.base(record, txid)?;
        self.join(at, base.entry.as_ref(), entries)?;
        let before = base.entry.filter(|_| self.keeps_previous());
        let cell = &mut self.cells[at];
        cell.replace_before(before);
        (cell.stored, cell.applied) = (stored, base.applied);
        cell.txid = if base.applied { txid } else { 0 };
        Ok(())
    }
}

#[test]
fn the_search_for_room_takes_time_in_proportion_to_the_keys() {
    use crate::api::{KeyCodec, Kind, Time};

    let values = Box::new(Vec::<Option<u64>>::new());
    let backing = Backing::Store { cache: 8, has_records: false, tears: false };
    let mut table = Table::new((KeyCodec::of::<u64>(), values, Kind::Opaque), (backing, 1), 1, 1);
    let mut passed = 0;
    for key in 0..5000u64 {
        table.enter(&key.to_be_bytes(), 1).unwrap();
        table.slot(Time::MIN, Time::MIN).1.set(key);
        table.leave().unwrap();
        let before = table.evicts_at;
        table.make_room(false).unwrap();
        passed += if table.evicts_at == before { 0 } else { table.index.len() };
    }
    assert!((5000..30_000).contains(&passed), "{passed}");
}
