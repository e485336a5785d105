//! One task's copy of a shared value, and the changes that wait for their turn.

use std::{
    collections::BTreeMap,
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use stormglass_core::internal::api::{EmitPath, decode, encode, guard, halt, loss::lost};

use super::Broadcast;
use crate::{
    Error, Result, Time,
    store::{Entry, Record},
};

/// The names of the two records.
const VALUE: &str = "value";
const WAITING: &str = "waiting";

/// Where a change stands among the others, the same in every task. They are ordered as their fields are.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    /// In microseconds.
    pub turn: i64,
    pub maker: Vec<u8>,
    pub round: u64,
    pub position: u64,
    pub emits: Option<EmitPath>,
    pub sender: u32,
}

pub struct Board<L: Broadcast> {
    value: L::Shared,
    waiting: BTreeMap<Place, Vec<L::Change>>,
    /// Whether each of the two differs from its record.
    unstored: [bool; 2],
}

pub struct SharedBoard<L: Broadcast>(Arc<Mutex<Board<L>>>);

impl<L: Broadcast> Default for SharedBoard<L> {
    fn default() -> Self {
        let (value, waiting, unstored) = Default::default();
        Self(Arc::new(Mutex::new(Board { value, waiting, unstored })))
    }
}

impl<L: Broadcast> Clone for SharedBoard<L> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<L: Broadcast> SharedBoard<L> {
    pub fn load(records: &[(String, String)]) -> Result<Self> {
        let (value, waiting) =
            (stored_value::<L>(records)?, BTreeMap::from_iter(read::<Vec<_>>(records, WAITING)?));
        Ok(Self(Arc::new(Mutex::new(Board { value, waiting, unstored: [false; 2] }))))
    }

    /// Logic that panics has only read it.
    pub fn lock(&self) -> MutexGuard<'_, Board<L>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn stored_value<L: Broadcast>(records: &[(String, String)]) -> Result<L::Shared> {
    read(records, VALUE)
}

/// Refuses a type that would drop or misread some of the record.
fn read<T: Default + Serialize + DeserializeOwned>(
    records: &[(String, String)],
    name: &str,
) -> Result<T> {
    let Some((_, json)) = records.iter().find(|record| record.0 == name) else {
        return Ok(T::default());
    };
    let whole = decode(json).and_then(|value: T| match lost(json, &encode(&value)?)? {
        Some((_, text)) => Err(Error::new(format_args!("it would not keep {text:.60}"))),
        None => Ok(value),
    });
    whole.map_err(|error| {
        Error::permanent(format_args!(
            "the type of what its keys share, or of the changes to that, differs from the store's: \
             {error}; let it read the old form too, or drop the state with `--reset-state`"
        ))
    })
}

impl<L: Broadcast> Board<L> {
    pub fn add(&mut self, place: Place, change: L::Change) {
        self.waiting.entry(place).or_default().push(change);
        self.unstored[1] = true;
    }

    /// The value after the changes up to this turn.
    #[inline]
    pub fn at(&mut self, turn: Time) -> &L::Shared {
        while let Some(next) =
            self.waiting.first_entry().filter(|it| it.key().turn <= turn.as_micros())
        {
            self.unstored = [true; 2];
            let changed = guard(|| {
                next.remove().into_iter().for_each(|change| L::change(&mut self.value, change));
                Ok(())
            });
            if let Err(error) | Ok(Err((_, error))) = changed {
                halt(error.context("a change of what its keys share has failed"));
            }
        }
        &self.value
    }

    /// The records that a commit writes.
    pub fn take_changes(&mut self) -> Result<Vec<(String, Option<Record>)>> {
        let [value, waiting] = mem::take(&mut self.unstored);
        let value = value.then(|| encode(&self.value).map(|json| (VALUE, json)));
        let waiting = waiting.then(|| {
            // A map with such keys would be written twice, and read back.
            let pairs = Vec::from_iter(mem::take(&mut self.waiting));
            let json = encode(&pairs);
            self.waiting = BTreeMap::from_iter(pairs);
            json.map(|json| (WAITING, json))
        });
        let record = |(name, json): (&str, String)| {
            (
                name.into(),
                Some(Record { txid: 0, value: Some(Entry { json, due: None }), previous: None }),
            )
        };
        value.into_iter().chain(waiting).map(|it| it.map(record)).collect()
    }
}
