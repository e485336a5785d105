//! What each kind of state makes of a stored record, and what it writes back.
//!
//! A record never goes back to an older txid.

use crate::api::{Entry, Error, Kind, Record, Result};

/// Where a batch starts from, for one key.
#[derive(Debug, Default, PartialEq)]
pub struct Base {
    pub entry: Option<Entry>,
    /// Whether the entry already holds this batch, which must then leave it alone.
    pub applied: bool,
}

impl Kind {
    pub fn base(self, record: Option<Record>, txid: u64) -> Result<Base> {
        let Some(record) = record else { return Ok(Base::default()) };
        if record.txid > txid {
            return Err(Error::permanent(format_args!(
                "the store holds a record of batch {}, but this run is at batch {txid}; \
                 another process has written to it, or part of it was restored from a backup",
                record.txid
            )));
        }
        Ok(match (self, record.txid == txid) {
            (Self::Opaque, true) => Base { entry: record.previous, applied: false },
            (Self::Transactional, true) => Base { entry: record.value, applied: true },
            _ => Base { entry: record.value, applied: false },
        })
    }

    pub fn record(self, txid: u64, value: Option<Entry>, before: Option<Entry>) -> Record {
        match self {
            Self::Transactional => Record { txid, value, previous: None },
            Self::Opaque => Record { txid, value, previous: before },
            Self::NonTransactional => Record { txid: 0, value, previous: None },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(count: u64) -> Option<Entry> {
        Some(Entry { json: count.to_string(), due: None })
    }

    fn stored(txid: u64, value: u64, previous: Option<u64>) -> Option<Record> {
        Some(Record { txid, value: entry(value), previous: previous.and_then(entry) })
    }

    /// Adds each number in one batch. Gives the record, and the running values.
    fn add(
        kind: Kind,
        record: Option<Record>,
        txid: u64,
        numbers: &[u64],
    ) -> Result<(Option<Record>, Vec<u64>)> {
        let base = kind.base(record.clone(), txid)?;
        let mut count = base.entry.as_ref().map_or(0, |entry| entry.json.parse().unwrap());
        if base.applied {
            return Ok((record, vec![count]));
        }
        let mut running = Vec::new();
        for number in numbers {
            count += number;
            running.push(count);
        }
        Ok((Some(kind.record(txid, entry(count), base.entry)), running))
    }

    #[test]
    fn transactional_applies_older_records_and_skips_its_own() {
        let man = add(Kind::Transactional, stored(1, 3, None), 3, &[1, 1]).unwrap().0;
        assert_eq!(man, stored(3, 5, None));
        let dog = add(Kind::Transactional, stored(3, 4, None), 3, &[1]).unwrap().0;
        assert_eq!(dog, stored(3, 4, None));
    }

    #[test]
    fn opaque_applies_a_replay_to_the_previous_value() {
        let record = stored(2, 4, Some(1));
        assert_eq!(add(Kind::Opaque, record.clone(), 3, &[2]).unwrap().0, stored(3, 6, Some(4)));
        assert_eq!(add(Kind::Opaque, record, 2, &[2]).unwrap().0, stored(2, 3, Some(1)));
    }

    #[test]
    fn an_opaque_key_from_empty() {
        let (record, running) = add(Kind::Opaque, None, 1, &[1, 2]).unwrap();
        assert_eq!(running, [1, 3]);
        let (record, running) = add(Kind::Opaque, record, 1, &[2]).unwrap();
        assert_eq!(running, [2]);
        assert_eq!(add(Kind::Opaque, record, 2, &[3, 1]).unwrap().1, [5, 6]);
    }

    #[test]
    fn a_transactional_key_from_empty() {
        let first = add(Kind::Transactional, None, 1, &[1, 2]).unwrap().0;
        let again = add(Kind::Transactional, first.clone(), 1, &[1, 2]).unwrap().0;
        assert_eq!((&first, &again), (&stored(1, 3, None), &stored(1, 3, None)));
        assert_eq!(add(Kind::Transactional, again, 2, &[3, 1]).unwrap().0, stored(2, 7, None));
    }

    #[test]
    fn a_stale_txid_is_refused() {
        assert!(add(Kind::Opaque, stored(8, 1, None), 7, &[1]).unwrap_err().is_permanent());
        let record = add(Kind::Transactional, None, 1, &[1]).unwrap().0;
        let record = add(Kind::Transactional, record, 2, &[1]).unwrap().0;
        assert_eq!(record, stored(2, 2, None));
        assert!(add(Kind::Transactional, record, 1, &[1]).unwrap_err().is_permanent());
    }
}
