//! A table as a tree over the hashes of its keys. A leaf holds records with their whole keys, and
//! turns into a branch of 16 when it outgrows its size. So any key fits, a scan needs no index,
//! and a missing item is always a loss and never an absent key.
//!
//! A leaf carries its owner's stamp, and a new owner restamps it before believing it. A write
//! reads the leaf, verifies the lease, and swaps: if it comes late, it either fails, or lands
//! before the successor has seen that leaf.

use std::collections::{BTreeMap, HashMap};

use stormglass_core::{
    Error, Result,
    store::{Page, Record},
};
use stormglass_kit::{
    lease::{Lease, random},
    packed::{damaged, pack, push_counted, take_counted, unpack},
};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    items::{Items, PART_BYTES, Parts},
    wire::{Item, Put},
};

const FANOUT: usize = 16;
const LEVEL_BITS: u32 = FANOUT.ilog2();
const LEAF_BYTES: usize = 4096;
const PAGE_LEAVES: usize = 256;
/// Keys whose leaves are in memory at once.
const ROUND_KEYS: usize = 32_768;
/// Enough to descend through every level and restamp, several times over.
const MAX_ROUNDS: usize = 100;

/// The slots known to hold a branch, with its id. A branch never changes.
pub(super) type Branches = HashMap<Slot, u64>;

/// A child of a branch: one item.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Slot {
    branch: u64,
    child: usize,
    /// How many low bits of a hash are left for the levels below.
    spare_bits: u32,
}

struct Leaf {
    cas: u64,
    /// Counted keys and packed records, in turn.
    text: String,
    /// Where `text` is kept, if it is too long for the leaf's own item.
    parts: Option<Parts>,
}

/// A key's hash, the key, and its packed record.
type Row<'a> = (u64, &'a str, &'a str);

pub(super) struct Tree<'a> {
    pub(super) items: &'a mut Items,
    pub(super) branches: &'a mut Branches,
    pub(super) lease: Lease,
    pub(super) top: u64,
}

impl Tree<'_> {
    /// Writes the empty leaves below `top`.
    pub(super) fn plant(&mut self) -> Result<()> {
        let mut fresh = Vec::new();
        self.children(self.top, &[], u64::BITS, &mut fresh);
        self.items.add(&fresh)
    }

    pub(super) fn get(&mut self, keys: &[String]) -> Result<Vec<Option<Record>>> {
        let mut records = vec![None; keys.len()];
        for round in by_hash(keys.iter()).chunks(ROUND_KEYS) {
            let leaves = self.load(|tree| tree.groups(round).map(|(slot, _)| slot).collect())?;
            for (slot, group) in self.groups(round) {
                let rows = rows(&leaves[&slot].text)?;
                for &(hash, index) in group {
                    let packed = rows.get(&(hash, keys[index].as_str()));
                    records[index] = packed.map(|packed| unpack(packed)).transpose()?;
                }
            }
        }
        Ok(records)
    }

    /// The cursor is a hash. Leaves never merge, so it stays the first hash of some leaf.
    pub(super) fn scan(&mut self, start: u64) -> Result<Page> {
        let leaves = self.load(|tree| tree.page(start).0)?;
        let (slots, next) = self.page(start);
        let mut records = Vec::new();
        for slot in slots {
            for ((_, key), packed) in rows(&leaves[&slot].text)? {
                records.push((key.to_owned(), unpack(packed)?));
            }
        }
        Ok(Page { records, next: next.map(|hash| hash.to_string()) })
    }

    pub(super) fn write(&mut self, records: &[(String, Option<Record>)]) -> Result<()> {
        for round in by_hash(records.iter().map(|(key, _)| key)).chunks(ROUND_KEYS) {
            let leaves = self.load(|tree| tree.groups(round).map(|(slot, _)| slot).collect())?;
            let (mut fresh, mut swaps, mut stale) = (Vec::new(), Vec::new(), Vec::new());
            for (slot, group) in self.groups(round) {
                let leaf = &leaves[&slot];
                let packed: Vec<_> =
                    group.iter().map(|&(_, at)| records[at].1.as_ref().map(pack)).collect();
                let mut rows = rows(&leaf.text)?;
                for (&(hash, index), packed) in group.iter().zip(&packed) {
                    match packed {
                        Some(packed) => rows.insert((hash, &records[index].0), packed),
                        None => rows.remove(&(hash, &records[index].0)),
                    };
                }
                let rows: Vec<_> =
                    rows.into_iter().map(|((hash, key), row)| (hash, key, row)).collect();
                let value = self.node(&rows, slot.spare_bits, &mut fresh).into_bytes();
                swaps.push(Put { name: self.name(slot), value, cas: Some(leaf.cas) });
                stale.extend(leaf.parts);
            }
            self.items.verify(self.lease)?;
            self.items.add(&fresh)?;
            self.items.swap(self.lease, &swaps)?;
            self.items.discard(&stale)?;
        }
        Ok(())
    }

    fn name(&self, slot: Slot) -> String {
        self.items.name(slot.branch, slot.child)
    }

    /// The deepest slot known on the way to `hash`.
    fn locate(&self, hash: u64) -> Slot {
        let (mut branch, mut spare_bits) = (self.top, u64::BITS);
        loop {
            spare_bits -= LEVEL_BITS;
            let slot = Slot { branch, child: child(hash, spare_bits), spare_bits };
            match self.branches.get(&slot) {
                Some(&below) => branch = below,
                None => return slot,
            }
        }
    }

    /// Splits sorted hashes by slot.
    fn groups<'h>(
        &self,
        mut hashes: &'h [(u64, usize)],
    ) -> impl Iterator<Item = (Slot, &'h [(u64, usize)])> {
        std::iter::from_fn(move || {
            let &(first, _) = hashes.first()?;
            let slot = self.locate(first);
            let shares = |(hash, _): &&(u64, usize)| (hash ^ first) >> slot.spare_bits == 0;
            let count = hashes.iter().take_while(shares).count();
            Some((slot, hashes.split_off(..count)?))
        })
    }

    /// The slots of the page at `start`, and the start of the next.
    fn page(&self, start: u64) -> (Vec<Slot>, Option<u64>) {
        let (mut slots, mut next) = (Vec::new(), Some(start));
        while let Some(hash) = next.filter(|_| slots.len() < PAGE_LEAVES) {
            let slot = self.locate(hash);
            next = hash.checked_add(1 << slot.spare_bits);
            slots.push(slot);
        }
        (slots, next)
    }

    /// Reads until every slot that `wanted` names is a leaf with our stamp.
    fn load(&mut self, wanted: impl Fn(&Self) -> Vec<Slot>) -> Result<HashMap<Slot, Leaf>> {
        let mut leaves: HashMap<Slot, Leaf> = HashMap::new();
        for _ in 0..MAX_ROUNDS {
            let mut slots = wanted(self);
            slots.retain(|slot| !leaves.contains_key(slot));
            if slots.is_empty() {
                let (large, parts): (Vec<_>, Vec<_>) = leaves
                    .values_mut()
                    .filter_map(|leaf| Some((&mut leaf.text, leaf.parts?)))
                    .unzip();
                large.into_iter().zip(self.items.join(&parts)?).for_each(|(to, text)| *to = text);
                return Ok(leaves);
            }
            let names: Vec<_> = slots.iter().map(|&slot| self.name(slot)).collect();
            let mut stamps = Vec::new();
            for (slot, Item { value, cas }) in slots.into_iter().zip(self.items.require(&names)?) {
                let value = String::from_utf8(value).map_err(|_| damaged())?;
                match value.splitn(3, ' ').collect::<Vec<_>>()[..] {
                    ["branch", id] if slot.spare_bits > 0 => {
                        self.branches.insert(slot, id.parse().map_err(|_| damaged())?);
                    }
                    [kind, owner, body]
                        if owner.parse() != Ok(self.lease.owner) && self.lease != Lease::READER =>
                    {
                        let value = format!("{kind} {} {body}", self.lease.owner).into_bytes();
                        stamps.push(Put { name: self.name(slot), value, cas: Some(cas) });
                    }
                    ["leaf", _, text] => {
                        leaves.insert(slot, Leaf { cas, text: text.to_owned(), parts: None });
                    }
                    ["parts", _, parts] => {
                        let parts = Some(serde_json::from_str(parts).map_err(|_| damaged())?);
                        leaves.insert(slot, Leaf { cas, text: String::new(), parts });
                    }
                    _ => return Err(damaged()),
                }
            }
            if !stamps.is_empty() {
                self.items.verify(self.lease)?;
                // The next round reads them again, and sees which took.
                self.items.wire.put(&stamps)?;
            }
        }
        Err(Error::unavailable("the items keep changing while they are read"))
    }

    /// The item that holds `rows`. Whatever it points to is added to `fresh`.
    fn node(&self, rows: &[Row], spare_bits: u32, fresh: &mut Vec<Put>) -> String {
        let bytes: usize = rows.iter().map(|(_, key, packed)| key.len() + packed.len()).sum();
        if bytes > LEAF_BYTES && rows.len() > 1 && spare_bits > 0 {
            let id = random();
            self.children(id, rows, spare_bits, fresh);
            return format!("branch {id}");
        }
        let mut text = String::with_capacity(bytes + 8 * rows.len());
        for (_, key, packed) in rows {
            push_counted(&mut text, key);
            push_counted(&mut text, packed);
        }
        let owner = self.lease.owner;
        if text.len() <= PART_BYTES {
            return format!("leaf {owner} {text}");
        }
        format!("parts {owner} {}", serde_json::json!(self.items.split(&text, fresh)))
    }

    fn children(&self, branch: u64, mut rows: &[Row], spare_bits: u32, fresh: &mut Vec<Put>) {
        let spare_bits = spare_bits - LEVEL_BITS;
        for index in 0..FANOUT {
            let own;
            (own, rows) =
                rows.split_at(rows.partition_point(|row| child(row.0, spare_bits) == index));
            let value = self.node(own, spare_bits, fresh).into_bytes();
            fresh.push(Put { name: self.items.name(branch, index), value, cas: None });
        }
    }
}

fn child(hash: u64, spare_bits: u32) -> usize {
    (hash >> spare_bits) as usize % FANOUT
}

/// Each key's hash with its index, sorted.
fn by_hash<'k>(keys: impl Iterator<Item = &'k String>) -> Vec<(u64, usize)> {
    let mut hashes: Vec<_> = keys.map(|key| xxh3_64(key.as_bytes())).zip(0..).collect();
    hashes.sort_unstable();
    hashes
}

/// A leaf's packed records, by hash and key.
fn rows(mut text: &str) -> Result<BTreeMap<(u64, &str), &str>> {
    let mut rows = Vec::new();
    while !text.is_empty() {
        let (key, packed) =
            take_counted(&mut text).zip(take_counted(&mut text)).ok_or_else(damaged)?;
        rows.push(((xxh3_64(key.as_bytes()), key), packed));
    }
    Ok(rows.into_iter().collect())
}
