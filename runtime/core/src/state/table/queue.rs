//! The earliest timer of each of a task's keys, in order. With a store, only those that are soon due,
//! or whose keys are in the cache, need be in memory.

use super::agenda::Agenda;
use crate::api::{SortKey, Time};

/// Where the timers begin that may be in the store alone: at a time, and after a key of that time.
pub type Cursor = (Time, Option<String>);

#[derive(Default)]
pub struct Queue {
    /// One whose key is not in the cache may be out of date.
    pub known: Agenda,
    pub unread: Option<Cursor>,
}

impl Queue {
    /// Those before which none can be unread, not even one of the same time.
    pub fn certain(&self) -> impl Iterator<Item = &(Time, SortKey)> {
        self.known.iter().take_while(|(due, _)| self.unread.as_ref().is_none_or(|it| *due < it.0))
    }

    /// Beyond the first `kept`, forgets those that the store has. A time that is due by `goal` stays
    /// whole, since all its keys must be known to fire them in order.
    pub fn trim(&mut self, kept: usize, goal: Time, is_cached: impl Fn(&SortKey) -> bool) {
        let Some(mut first) = self.known.iter().nth(kept).cloned() else { return };
        if first.0 <= goal {
            let Some(later) = first.0.as_micros().checked_add(1) else { return };
            first = (Time::from_micros(later), SortKey::new());
        }
        let mut earliest = None;
        for (due, _) in self.known.as_tree().extract_if(first.., |(_, key)| !is_cached(key)) {
            earliest.get_or_insert(due);
        }
        if let Some(due) = earliest.filter(|due| self.unread.as_ref().is_none_or(|it| *due <= it.0))
        {
            self.unread = Some((due, None));
        }
    }
}
