//! Collections whose entries are records of their own.
//!
//! In the stored value such a collection is `{"$sg.entries":[id,first,next]}`, and its entries have the
//! numbers from `first` up to `next`. Serde has no way to pass them aside, so they go by the thread.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    mem,
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use serde::{Serialize, Serializer, ser::Error as _};

use crate::{Error, Result, api::store::Entry};

pub(crate) const ENTRIES: &str = "$sg.entries";
const OPENING: &str = "{\"$sg.entries\":[";
/// The largest collection that [`snapshot`] copies.
pub const SNAPSHOT_ENTRIES: usize = 1024;

/// Collections of few entries stay in their key's record, unless that then has more bytes than this.
const INLINE_BYTES: usize = 16 << 10;

/// The stored entries of one collection.
#[derive(Clone, Copy, PartialEq)]
pub struct Extent {
    pub id: u64,
    pub first: u64,
    pub next: u64,
    /// New at each read and write, so that only the collection that was there has it.
    pub token: u64,
}

/// The collections of one key.
pub type Layout = Box<[Extent]>;
/// By collection and number: an entry's JSON, or `None` to delete it.
pub type Changed = BTreeMap<(u64, u64), Option<String>>;

struct Inline {
    /// The most entries of a collection that stays in its key's record.
    few: usize,
    /// Whether one of several entries has.
    is_used: bool,
}

enum Mode {
    Split {
        before: Vec<Extent>,
        after: Vec<Extent>,
        next_id: u64,
        changed: Changed,
        inline: Inline,
    },
    Snapshot,
}

thread_local! {
    static MODE: RefCell<Option<Mode>> = const { RefCell::new(None) };
    static OFFERED: Cell<Option<Extent>> = const { Cell::new(None) };
}

fn new_token() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

/// Sets the mode for a call, and puts the outer one back even after a panic.
fn with_mode<T>(mode: Option<Mode>, call: impl FnOnce() -> T) -> (T, Option<Mode>) {
    struct Outer(Option<Mode>);
    impl Drop for Outer {
        fn drop(&mut self) {
            MODE.set(self.0.take());
        }
    }
    let _outer = Outer(MODE.replace(mode));
    (call(), MODE.take())
}

/// Calls `encode` on the value of a key with this `layout`, and gives the entries that have changed.
/// Up to `few` need no records of their own.
pub fn split(
    layout: &mut Layout,
    few: usize,
    encode: &dyn Fn() -> Result<Option<Entry>>,
) -> (Result<Option<Entry>>, Changed) {
    let next_id = layout.iter().map(|extent| extent.id + 1).max().unwrap_or(0);
    let (before, after, changed) = (layout.to_vec(), Vec::new(), Changed::new());
    let inline = Inline { few, is_used: false };
    let (mut entry, mode) =
        with_mode(Some(Mode::Split { before, after, next_id, changed, inline }), encode);
    let Some(Mode::Split { after, mut changed, inline, .. }) = mode else {
        unreachable!("it was set")
    };
    for Extent { id, first, next, .. } in mem::replace(layout, after.into()) {
        let kept = layout.iter().find(|it| it.id == id).map_or(next..next, |it| it.first..it.next);
        let gone = (first..kept.start.min(next)).chain(kept.end.max(first)..next);
        changed.extend(gone.map(|number| ((id, number), None)));
    }
    if inline.is_used && matches!(&entry, Ok(Some(it)) if it.json.len() > INLINE_BYTES) {
        let more;
        (entry, more) = split(layout, 1, encode);
        changed.extend(more);
    }
    (entry, changed)
}

/// Calls `encode`, which then fails on a collection that is too large to copy.
pub fn snapshot<T>(encode: impl FnOnce() -> T) -> T {
    with_mode(Some(Mode::Snapshot), encode).0
}

/// The value that is being split is written a second time.
pub(super) fn begin_again() {
    MODE.with_borrow_mut(|mode| {
        if let Some(Mode::Split { before, after, .. }) = mode {
            before.retain(|old| after.iter().all(|new| new.id != old.id));
            before.append(after);
        }
    });
}

/// Tells the collection that is read next where it is stored.
pub(super) fn offer(extent: Option<Extent>) {
    OFFERED.set(extent.filter(|extent| extent.token > 0));
}

/// The key of an entry's record.
pub fn entry_key(key: &str, (id, number): (u64, u64)) -> String {
    format!("{key}#{id}.{number}")
}

/// The collections that a stored value refers to, and where. Within text, a quote is escaped.
fn references(json: &str) -> impl Iterator<Item = (Range<usize>, Extent)> {
    // Most values have none, and a search for one byte is quickest to say so.
    json.match_indices('$').filter_map(|(dollar, _)| {
        let start = dollar
            .checked_sub(2)
            .filter(|&start| json.as_bytes()[start..].starts_with(OPENING.as_bytes()))?;
        let (numbers, _) = json[start + OPENING.len()..].split_once("]}")?;
        let mut each = numbers.split(',').map(|number| number.parse().ok());
        let (id, first, next) = (each.next()??, each.next()??, each.next()??);
        Some((
            start..start + OPENING.len() + numbers.len() + 2,
            Extent { id, first, next, token: 0 },
        ))
    })
}

/// How many entries a stored value refers to.
pub fn count(json: &str) -> u64 {
    references(json).map(|(_, it)| it.next - it.first).sum()
}

/// The keys of the entries that the stored value of `key` refers to, in the order that [`join`] takes.
pub fn entry_keys(key: &str, json: &str) -> impl Iterator<Item = String> {
    references(json)
        .flat_map(move |(_, it)| (it.first..it.next).map(move |at| entry_key(key, (it.id, at))))
}

/// Puts the entries back into a stored value. With a `layout` to fill, the collections that are read
/// from it know where they are stored; without one, they are plain lists.
pub fn join(
    json: &str,
    entries: &mut dyn Iterator<Item = Option<String>>,
    mut layout: Option<&mut Vec<Extent>>,
) -> Result<String> {
    let (mut whole, mut done) = (String::new(), 0);
    for (place, Extent { id, first, next, .. }) in references(json) {
        whole += &json[mem::replace(&mut done, place.end)..place.start];
        if let Some(layout) = &mut layout {
            let token = new_token();
            layout.push(Extent { id, first, next, token });
            whole += &format!("{OPENING}{id},{first},{next},{token},");
        }
        whole.push('[');
        for number in first..next {
            let lost = || Error::permanent("the store has lost an entry of a list or a map");
            whole.extend([
                if number > first { "," } else { "" },
                &entries.next().flatten().ok_or_else(lost)?,
            ]);
        }
        whole += if layout.is_some() { "]]}" } else { "]" };
    }
    Ok(whole + &json[done..])
}

/// What a collection knows of its stored entries. A copy has none.
#[derive(Default)]
pub(crate) struct Tracker(RefCell<Option<Box<Stored>>>);

struct Stored {
    extent: Extent,
    /// The number that the collection's first entry has now.
    first: u64,
    /// Those within the extent that have changed.
    dirty: BTreeSet<u64>,
}

impl Clone for Tracker {
    fn clone(&self) -> Self {
        Self::default()
    }
}

#[derive(Serialize)]
#[serde(rename = "$sg.entries")]
struct Reference(u64, u64, u64);

impl Tracker {
    fn at(extent: Extent) -> Box<Stored> {
        Box::new(Stored { extent, first: extent.first, dirty: BTreeSet::new() })
    }

    /// For the collection that is being read.
    pub fn offered() -> Self {
        Self(OFFERED.take().map(Self::at).into())
    }

    #[inline]
    pub fn touch(&mut self, places: Range<usize>) {
        if let Some(Stored { extent, first, dirty }) = self.0.get_mut().as_deref_mut() {
            dirty.extend(*first + places.start as u64..extent.next.min(*first + places.end as u64));
        }
    }

    pub fn drop_first(&mut self) {
        self.0.get_mut().iter_mut().for_each(|stored| stored.first += 1);
    }

    /// Writes a reference to the `len` entries if a value is being split, and else calls `whole`.
    pub fn serialize<S: Serializer>(
        &self,
        (len, entry): (usize, &dyn Fn(usize) -> Result<String>),
        serializer: S,
        whole: impl FnOnce(S) -> Result<S::Ok, S::Error>,
    ) -> Result<S::Ok, S::Error> {
        match self.split(len, entry).map_err(S::Error::custom)? {
            Some(Extent { id, first, next, .. }) => {
                Reference(id, first, next).serialize(serializer)
            }
            None => whole(serializer),
        }
    }

    fn split(&self, len: usize, entry: &dyn Fn(usize) -> Result<String>) -> Result<Option<Extent>> {
        // With the mode taken, collections within the entries are written whole.
        let mut mode = MODE.take();
        let extent = (|| {
            let (before, after, next_id, changed, inline) = match &mut mode {
                Some(Mode::Split { before, after, next_id, changed, inline }) => {
                    (before, after, next_id, changed, inline)
                }
                Some(Mode::Snapshot) if len > SNAPSHOT_ENTRIES => {
                    return Err(Error::new("too large"));
                }
                _ => return Ok(None),
            };
            let (id, first, fresh, dirty) =
                match self.0.take().filter(|it| before.contains(&it.extent)) {
                    Some(stored) => {
                        (stored.extent.id, stored.first, stored.extent.next, stored.dirty)
                    }
                    None if len <= inline.few => {
                        inline.is_used |= len > 1;
                        return Ok(None);
                    }
                    None => (mem::replace(next_id, *next_id + 1), 0, 0, BTreeSet::new()),
                };
            let next = first + len as u64;
            for number in dirty.range(first..next).copied().chain(fresh.max(first)..next) {
                changed.insert((id, number), Some(entry((number - first) as usize)?));
            }
            let extent = Extent { id, first, next, token: new_token() };
            after.push(extent);
            self.0.replace(Some(Self::at(extent)));
            Ok(Some(extent))
        })();
        MODE.set(mode);
        extent
    }
}
