//! The tuples of one task that wait for their turn.
//!
//! What comes in a round is sorted once, and cut into *groups*. The next tuple is the least of their
//! first ones, and each group is one record in the store.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
    mem,
    rc::Rc,
};

use serde_json::value::RawValue;

use crate::api::{EmitPath, Entry, KeyCodec, Maker, Record, Result, SortKey, Task, Time};

const GROUP: usize = 1024;

/// They are ordered as their fields are.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Waiting {
    pub turn: Time,
    pub key: SortKey,
    pub maker: Rc<[u8]>,
    pub round: u64,
    pub position: u64,
    pub emits: EmitPath,
    pub time: Time,
    /// Where its logic keeps it.
    pub seat: usize,
}

/// Its turn, its key, its maker unless that is the one before, its round, position, emits and time, and the tuple.
type Stored<Tuple> = (i64, String, Option<String>, u64, u64, EmitPath, i64, Tuple);

/// It is never empty.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    first: Waiting,
    /// From the last.
    rest: Vec<Waiting>,
    /// The key of a record that holds exactly these.
    stored: Option<String>,
}

#[derive(Default)]
pub struct Room {
    fresh: Vec<Option<Waiting>>,
    groups: BinaryHeap<Reverse<Group>>,
    /// The keys of records that are out of date.
    stale: Vec<String>,
}

impl Room {
    #[inline]
    pub fn add(&mut self, tuple: Waiting) {
        self.fresh.push(Some(tuple));
    }

    pub fn count(&self) -> usize {
        self.fresh.len() + self.groups.iter().map(|it| 1 + it.0.rest.len()).sum::<usize>()
    }

    fn settle(&mut self) {
        if self.fresh.is_empty() {
            return;
        }
        // Places are quicker to move than tuples. They are mostly a few sorted runs, which a stable sort merges.
        let mut places = Vec::from_iter(self.fresh.iter().flatten().map(|it| it.turn).zip(0..));
        places.sort_by(|(a, first): &(Time, usize), (b, second)| {
            a.cmp(b).then_with(|| self.fresh[*first].cmp(&self.fresh[*second]))
        });
        for group in places.chunks(GROUP) {
            let mut rest = Vec::with_capacity(group.len());
            rest.extend(group.iter().rev().filter_map(|&(_, place)| self.fresh[place].take()));
            self.groups
                .extend(rest.pop().map(|first| Reverse(Group { first, rest, stored: None })));
        }
        self.fresh.clear();
    }

    pub fn first(&mut self) -> Option<&Waiting> {
        self.settle();
        self.groups.peek().map(|group| &group.0.first)
    }

    pub fn pop_if(&mut self, is_due: impl Fn(&Waiting) -> bool) -> Option<Waiting> {
        self.first().filter(|first| is_due(first))?;
        let mut group = self.groups.peek_mut()?;
        self.stale.extend(group.0.stored.take());
        Some(match group.0.rest.pop() {
            Some(next) => mem::replace(&mut group.0.first, next),
            None => PeekMut::pop(group).0.first,
        })
    }

    /// The records that a commit writes. Their keys start with `prefix`, and `json` gives the tuple in a seat.
    pub fn take_changes(
        &mut self,
        (prefix, keys): (&str, KeyCodec),
        json: &dyn Fn(usize) -> Result<String>,
    ) -> Result<Vec<(String, Option<Record>)>> {
        self.settle();
        let mut changes = Vec::from_iter(self.stale.drain(..).map(|key| (key, None)));
        let mut groups = mem::take(&mut self.groups).into_vec();
        for Reverse(group) in groups.iter_mut().filter(|it| it.0.stored.is_none()) {
            let (mut tuples, mut before) = (Vec::<Stored<_>>::new(), None);
            for it in group.rest.iter().chain([&group.first]) {
                let is_new = before.replace(&it.maker) != Some(&it.maker);
                let maker = is_new.then(|| it.maker.iter().map(|&byte| char::from(byte)).collect());
                let (key, tuple) = (keys.text(&it.key)?, RawValue::from_string(json(it.seat)?)?);
                let [turn, time] = [it.turn, it.time].map(Time::as_micros);
                tuples.push((turn, key, maker, it.round, it.position, it.emits, time, tuple));
            }
            let value = Some(Entry { json: serde_json::to_string(&tuples)?, due: None });
            let key = group.stored.insert(format!("{prefix}.{}", changes.len()));
            changes.push((key.clone(), Some(Record { txid: 0, value, previous: None })));
        }
        self.groups = groups.into();
        Ok(changes)
    }

    /// Takes the task's own tuples from the records of all. The next commit replaces those records.
    pub fn load(
        records: &[(String, String)],
        (task, keys, reached): (Task, KeyCodec, Time),
        seat: &mut dyn FnMut(&str) -> Result<usize>,
    ) -> Result<Self> {
        let (mut room, mut maker) = (Self::default(), Rc::default());
        for (name, json) in records {
            room.stale.extend((task.index == 0).then(|| name.clone()));
            let tuples: Vec<Stored<&RawValue>> = serde_json::from_str(json)?;
            for (turn, key, new_maker, round, position, emits, time, tuple) in tuples {
                if let Some(text) = new_maker {
                    maker = text.chars().map(|letter| letter as u8).collect();
                }
                let (key, owner) = keys.parse(&key, task.count)?;
                if owner == task.index {
                    let ([turn, time], maker) =
                        ([turn, time].map(Time::from_micros), Rc::clone(&maker));
                    // A late tuple waits at a watermark that may have been rewound.
                    let turn = if Maker::is_partition(&maker) {
                        turn.min(reached).max(time)
                    } else {
                        turn
                    };
                    let seat = seat(tuple.get())?;
                    room.add(Waiting { turn, key, maker, round, position, emits, time, seat });
                }
            }
        }
        Ok(room)
    }
}
