//! What a table keeps for a key, beside its value. It fills one cache line.

use std::mem;

use crate::api::{Entry, SortKey, Time, Timers, entries::Layout};
use crate::state::life::Life;

#[derive(Default)]
pub struct Cell {
    pub key: SortKey,
    pub timers: Timers,
    extras: Option<Box<Extras>>,
    /// The round that must commit before the cell may go.
    pub txid: u64,
    pub in_use: bool,
    pub dirty: bool,
    /// Whether the store has a record of it, or will have after a commit under way.
    pub stored: bool,
    /// Whether the store already holds the effect of round `txid`.
    pub applied: bool,
    /// Without a store: whether round `txid` has made it, so that an abort just drops it.
    pub is_new: bool,
}

const _: () = assert!(size_of::<Cell>() <= 64);

/// What most keys lack.
#[derive(Default)]
struct Extras {
    life: Option<Life>,
    /// The collections of its value that have entries of their own.
    layout: Layout,
    /// For `Opaque`: what the round started from.
    before: Option<Box<Entry>>,
}

impl Cell {
    fn extras(&mut self, are_needed: bool) -> Option<&mut Extras> {
        if are_needed {
            Some(self.extras.get_or_insert_default())
        } else {
            self.extras.as_deref_mut()
        }
    }

    /// Its first timer, or its expiry.
    #[inline]
    pub fn due(&self) -> Option<Time> {
        let expires = self.life().filter(|life| !life.is_spared).and_then(|life| life.expires);
        expires.into_iter().chain(self.timers.first()).min()
    }

    #[inline]
    pub fn life(&self) -> Option<Life> {
        self.extras.as_ref()?.life
    }

    pub fn set_life(&mut self, life: Option<Life>) {
        self.extras(life.is_some()).into_iter().for_each(|extras| extras.life = life);
    }

    pub fn has_layout(&self) -> bool {
        self.extras.as_ref().is_some_and(|extras| !extras.layout.is_empty())
    }

    pub fn replace_layout(&mut self, layout: Layout) -> Layout {
        self.extras(!layout.is_empty())
            .map(|extras| mem::replace(&mut extras.layout, layout))
            .unwrap_or_default()
    }

    pub fn replace_before(&mut self, entry: Option<Entry>) -> Option<Entry> {
        mem::replace(&mut self.extras(entry.is_some())?.before, entry.map(Box::new))
            .map(|before| *before)
    }
}
