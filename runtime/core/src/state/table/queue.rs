//! The earliest timer of each of a task's keys, in order. With a store, only those that are soon due,
//! or whose keys are in the cache, need be in memory.

use std::collections::BTreeSet;

use crate::api::{SortKey, Time};

/// Where the timers begin that may be in the store alone: at a time, and after a key of that time.
pub type Cursor = (Time, Option<String>);

#[derive(Default)]
pub struct Queue {
    /// One whose key is not in the cache may be out of date.
    pub known: BTreeSet<(Time, SortKey)>,
    pub unread: Option<Cursor>,
}

impl Queue {
    /// Those that are due by `watermark`, as far as no earlier one can be unread.
    pub fn due(&self, watermark: Time) -> impl Iterator<Item = &(Time, SortKey)> {
        let until = self.unread.as_ref().map_or(watermark, |(from, _)| watermark.min(*from));
        self.known.iter().take_while(move |(due, _)| *due <= until)
    }

    /// Beyond the first `kept`, forgets those that the store has.
    pub fn trim(&mut self, kept: usize, is_cached: impl Fn(&SortKey) -> bool) {
        let (mut nth, mut earliest) = (0, None);
        self.known.retain(|(due, key)| {
            nth += 1;
            let stays = nth <= kept || is_cached(key);
            earliest = earliest.or((!stays).then_some(*due));
            stays
        });
        if let Some(due) = earliest.filter(|due| self.unread.as_ref().is_none_or(|it| *due <= it.0))
        {
            self.unread = Some((due, None));
        }
    }
}
