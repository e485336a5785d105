//! The earliest timer of each of a task's keys, in order. With a store, only those that are soon due,
//! or whose keys are in the cache, need be in memory.

use super::{
    agenda::{Agenda, Timer},
    crowd::{Crowd, Gathering},
};
use crate::api::{Result, SortKey, Time};

#[derive(Default)]
pub struct Queue {
    /// One whose key is not in the cache may be out of date.
    pub known: Agenda,
    /// It is earlier than all that are unread.
    crowd: Option<Crowd>,
    unread: Option<Unread>,
}

/// Where the timers begin that may be in the store alone: at a time, and after a key of that time.
struct Unread {
    from: Time,
    after: Option<String>,
    /// Those before that key, once they have filled a page.
    gathering: Option<Gathering>,
}

impl Unread {
    fn at(from: Time) -> Self {
        Self { from, after: None, gathering: None }
    }
}

impl Queue {
    pub fn new(has_records: bool) -> Self {
        Self { unread: has_records.then(|| Unread::at(Time::MIN)), ..Self::default() }
    }

    /// No timer before this one is missing from those that are known.
    pub fn frontier(&self) -> Option<(Time, &[u8])> {
        let unread = || Some((self.unread.as_ref()?.from, &[][..]));
        self.crowd.as_ref().map(|crowd| (crowd.first.0, &*crowd.first.1)).or_else(unread)
    }

    /// Those before which none can be missing.
    pub fn certain(&self) -> impl Iterator<Item = &Timer> {
        let frontier = self.frontier();
        self.known
            .iter()
            .take_while(move |(due, key)| frontier.is_none_or(|it| (*due, &**key) < it))
    }

    /// Where the store's next page begins, unless a crowd comes first.
    pub fn cursor(&self) -> Option<(Time, Option<String>)> {
        let unread = self.unread.as_ref().filter(|_| self.crowd.is_none())?;
        Some((unread.from, unread.after.clone()))
    }

    /// Takes that page. `own` gives the keys that belong to this task.
    pub fn take_page(
        &mut self,
        page: &[(i64, String)],
        is_last: bool,
        own: impl Fn(&str) -> Result<Option<SortKey>>,
    ) -> Result<()> {
        let last = page.last().filter(|_| !is_last);
        let fills_page = last.filter(|(due, _)| *due == page[0].0);
        let gathered = self.unread.take().and_then(|it| Some((it.from, it.gathering?)));
        let mut gathered =
            gathered.or_else(|| Some((Time::from_micros(fills_page?.0), Gathering::new())));
        for (due, key) in page {
            let (due, Some(key)) = (Time::from_micros(*due), own(key)?) else { continue };
            match &mut gathered {
                Some((time, gathering)) if *time == due => gathering.add(&key)?,
                _ => self.known.extend([(due, key)]),
            }
        }
        self.unread = last.map(|(due, key)| Unread {
            after: Some(key.clone()),
            ..Unread::at(Time::from_micros(*due))
        });
        match (gathered, &mut self.unread) {
            (Some((time, gathering)), Some(unread)) if unread.from == time => {
                unread.gathering = Some(gathering);
            }
            (Some((time, gathering)), _) => self.crowd = gathering.sort(time)?,
            (None, _) => {}
        }
        Ok(())
    }

    /// Takes timers from the crowd, until `wanted` are certain.
    pub fn draw(&mut self, wanted: usize) -> Result<()> {
        if self.crowd.is_some() {
            for _ in self.certain().take(wanted).count()..wanted {
                let Some(crowd) = self.crowd.take() else { break };
                let first;
                (first, self.crowd) = crowd.split_first()?;
                self.known.extend([first]);
            }
        }
        Ok(())
    }

    /// Beyond the first `kept`, forgets those that the store has. The first time stays whole while the
    /// task `is_firing` it, or none would ever be certain. So does a crowd's, which is sorted only once.
    pub fn trim(&mut self, kept: usize, is_firing: bool, is_cached: impl Fn(&SortKey) -> bool) {
        let Some(first) = self.known.iter().nth(kept).cloned() else { return };
        let firing = self.known.iter().next().map(|(due, _)| *due).filter(|_| is_firing);
        let whole = firing.max(self.crowd.as_ref().map(|crowd| crowd.first.0));
        let may_go = |(due, key): &Timer| Some(*due) > whole && !is_cached(key);
        let earliest = self.known.as_tree().extract_if(first.., may_go).map(|(due, _)| due).min();
        if let Some(due) =
            earliest.filter(|due| self.unread.as_ref().is_none_or(|it| *due <= it.from))
        {
            self.unread = Some(Unread::at(due));
        }
    }
}

#[test]
fn timers_come_in_order_while_few_are_in_memory() {
    use std::collections::BTreeSet;

    let sorted = |key: &str| SortKey::from_slice(&key.parse::<u32>().unwrap().to_be_bytes());
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (page, times) = (rng.usize(1..30), [1, 3, 100][rng.usize(..3)]);
        // The store sorts the keys as text. The task owns the even ones.
        let mut store =
            BTreeSet::from_iter((0..2000).map(|key| (rng.i64(..=0) % times, format!("{key}"))));
        let own = |key: &str| Ok(key.ends_with(['0', '2', '4', '6', '8']).then(|| sorted(key)));
        let timer = |(due, key): &(i64, String)| Some((Time::from_micros(*due), own(key).ok()??));
        let mut expected = BTreeSet::from_iter(store.iter().filter_map(timer));
        let (mut queue, mut reads) = (Queue::new(true), 0);
        while let Some(next) = expected.pop_first() {
            while queue.certain().next().is_none() {
                let Some((from, after)) = queue.cursor() else {
                    assert!(queue.frontier().is_some(), "seed {seed}: a timer is lost");
                    queue.draw(page).unwrap();
                    continue;
                };
                let start = (from.as_micros(), after.as_deref());
                let rest = store.iter().filter(|(due, key)| (*due, Some(&**key)) > start);
                let timers = Vec::from_iter(rest.take(page).cloned());
                queue.take_page(&timers, timers.len() < page, own).unwrap();
                reads += timers.len();
            }
            assert_eq!(queue.known.pop_first().as_ref(), Some(&next), "seed {seed}");
            let (due, key) =
                (next.0.as_micros(), u32::from_be_bytes(next.1[..].try_into().unwrap()));
            store.remove(&(due, key.to_string()));
            // As a sliding window does, each key sets its next timer.
            if due <= 0 {
                let later = (due + times, key.to_string());
                expected.extend(timer(&later));
                queue.known.extend(timer(&later));
                store.insert(later);
            }
            let is_firing = queue.known.iter().next().is_some_and(|(due, _)| *due == next.0);
            queue.trim(2 * page, is_firing, |_| false);
            assert!(queue.known.len() <= 3 * page, "seed {seed}: {}", queue.known.len());
        }
        assert!(reads < 3 * 3000, "seed {seed}: {reads}");
    }
}
