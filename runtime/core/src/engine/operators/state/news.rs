//! The keys of a task that have changed since it last told their values. Those that a commit does not
//! tell are stored with it.

use std::{collections::BTreeSet, time::Duration};

use crate::api::{Entry, KeyCodec, Record, Result, SortKey, Task, Time};
use crate::engine::protocol::{Ending, Phase, Round};

/// The keys in one record.
const GROUP: usize = 1024;

pub struct News {
    /// The least time between two tellings.
    every: Duration,
    next: Time,
    pub untold: BTreeSet<SortKey>,
    /// Whether it has begun to tell at this barrier.
    is_telling: bool,
    /// Those of `untold` that no record has.
    unstored: Vec<SortKey>,
    /// The names of the records that hold `untold`, and of those that are out of date.
    stored: Vec<String>,
    stale: Vec<String>,
}

impl News {
    /// Takes the task's own keys from the records of all. The next commit replaces those records.
    pub fn load(
        every: Duration,
        records: &[(String, String)],
        (task, keys): (Task, KeyCodec),
    ) -> Result<Self> {
        let (untold, is_telling, unstored, stored, stale) = Default::default();
        let mut news = Self { every, next: Time::MIN, untold, is_telling, unstored, stored, stale };
        for (name, json) in records {
            news.stale.extend((task.index == 0).then(|| name.clone()));
            for text in serde_json::from_str::<Vec<String>>(json)? {
                let (key, owner) = keys.parse(&text, task.count)?;
                if owner == task.index {
                    news.add(&key);
                }
            }
        }
        Ok(news)
    }

    pub fn add(&mut self, key: &SortKey) {
        if self.untold.insert(key.clone()) {
            self.unstored.push(key.clone());
        }
    }

    /// Whether keys are to be told at this barrier. Once it has begun, it goes on to the last.
    pub fn is_due(&mut self, round: &Round) -> bool {
        let is_time = round.clock >= self.next && round.ending != Ending::Defer;
        if self.untold.is_empty() {
            self.is_telling = false;
            self.unstored.clear();
            self.stale.append(&mut self.stored);
        } else if is_time || round.phase != Phase::Reading {
            (self.is_telling, self.next) = (true, round.clock + self.every);
        }
        self.is_telling
    }

    /// The records that a commit writes. The names of new ones start with `name`.
    pub fn take_changes(
        &mut self,
        name: &str,
        keys: KeyCodec,
    ) -> Result<Vec<(String, Option<Record>)>> {
        let mut changes = Vec::from_iter(self.stale.drain(..).map(|name| (name, None)));
        let untold = self.unstored.drain(..).filter(|key| self.untold.contains(key));
        let texts = untold.map(|key| keys.text(&key)).collect::<Result<Vec<_>>>()?;
        for (nth, group) in texts.chunks(GROUP).enumerate() {
            let (name, json) = (format!("{name}.{nth}"), serde_json::to_string(group)?);
            let value = Some(Entry { json, due: None });
            changes.push((name.clone(), Some(Record { txid: 0, value, previous: None })));
            self.stored.push(name);
        }
        Ok(changes)
    }
}
