//! The items of one topology. All but the root are named by a random id that their writer drew, so
//! a new item is out of everyone's reach until a compare-and-swap points to it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stormglass_core::{Error, Result};
use stormglass_kit::{
    lease::{Lease, lost, random},
    packed::damaged,
    server::check_layout,
};

use super::wire::{Item, Put, Wire};

/// Well under the server's default limit of 1 MB for an item.
pub(super) const PART_BYTES: usize = 256 << 10;

/// The one item with a fixed name, from which all others are reached.
#[derive(Serialize, Deserialize)]
pub(super) struct Root {
    pub(super) layout: i64,
    pub(super) lease: Lease,
    /// Each table's top branch.
    pub(super) tables: BTreeMap<String, u64>,
    pub(super) head: Option<Parts>,
}

/// Text of any length, in items that never change.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Parts {
    pub(super) id: u64,
    pub(super) count: usize,
}

pub(super) struct Items {
    pub(super) wire: Wire,
    /// The root's name, and the start of every other.
    pub(super) prefix: String,
}

impl Items {
    pub(super) fn name(&self, id: u64, index: usize) -> String {
        format!("{}:{id:x}:{index}", self.prefix)
    }

    /// Items that something points to, so that a miss is a loss.
    pub(super) fn require(&mut self, names: &[String]) -> Result<Vec<Item>> {
        let missing = || {
            let advice = format!("an item is missing (to start over, delete `{}`)", self.prefix);
            lost(&advice)
        };
        self.wire.get(names)?.into_iter().map(|item| item.ok_or_else(missing)).collect()
    }

    /// Writes items that nothing points to yet.
    pub(super) fn add(&mut self, fresh: &[Put]) -> Result<()> {
        if self.wire.put(fresh)? { Ok(()) } else { Err(Error::unavailable("a new name was taken")) }
    }

    pub(super) fn root(&mut self) -> Result<Option<(Root, u64)>> {
        let found = self.wire.get(std::slice::from_ref(&self.prefix))?.pop().flatten();
        let Some(Item { value, cas }) = found else { return Ok(None) };
        let root: serde_json::Value = serde_json::from_slice(&value).map_err(|_| damaged())?;
        check_layout(root["layout"].as_i64().ok_or_else(damaged)?)?;
        Ok(Some((Root::deserialize(root).map_err(|_| damaged())?, cas)))
    }

    /// The root, if `lease` still holds.
    pub(super) fn verify(&mut self, lease: Lease) -> Result<(Root, u64)> {
        let (root, cas) = self.root()?.ok_or_else(|| lost("the whole state is gone"))?;
        lease.verify(Some(root.lease)).map(|_| (root, cas))
    }

    pub(super) fn put_root(&self, root: &Root, cas: Option<u64>) -> Result<Put> {
        Ok(Put { name: self.prefix.clone(), value: serde_json::to_vec(root)?, cas })
    }

    /// Replaces items that were read before `lease` was last verified.
    pub(super) fn swap(&mut self, lease: Lease, puts: &[Put]) -> Result<()> {
        if self.wire.put(puts)? {
            return Ok(());
        }
        self.verify(lease)?;
        Err(Error::unavailable("an item changed between reading and writing it"))
    }

    pub(super) fn split(&self, text: &str, fresh: &mut Vec<Put>) -> Parts {
        let (id, parts) = (random(), text.as_bytes().chunks(PART_BYTES));
        let count = parts.len();
        let put =
            |(n, part): (_, &[u8])| Put { name: self.name(id, n), value: part.into(), cas: None };
        fresh.extend(parts.enumerate().map(put));
        Parts { id, count }
    }

    /// The text of each of `all`.
    pub(super) fn join(&mut self, all: &[Parts]) -> Result<Vec<String>> {
        let mut items = self.require(&self.part_names(all))?.into_iter().map(|item| item.value);
        let text = |parts: &Parts| {
            let pieces: Vec<_> = items.by_ref().take(parts.count).collect();
            String::from_utf8(pieces.concat()).map_err(|_| damaged())
        };
        all.iter().map(text).collect()
    }

    pub(super) fn discard(&mut self, all: &[Parts]) -> Result<()> {
        self.wire.delete(&self.part_names(all))
    }

    fn part_names(&self, all: &[Parts]) -> Vec<String> {
        let names = |&Parts { id, count }| (0..count).map(move |index| self.name(id, index));
        all.iter().flat_map(names).collect()
    }
}
