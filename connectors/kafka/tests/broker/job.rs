//! Drives a spout as the runtime does: one instance cuts, and another reads.

use std::{collections::BTreeMap, ops::Range};

use stormglass::{Cut, Opening, PartitionedSpout, Result, Semantics, TransactionalSpout};

use crate::{eventually, patiently};
use stormglass_kafka::{Consumed, KafkaKind, KafkaSpout, Position, Readable, Text};

pub type Positions = BTreeMap<String, Position>;

pub struct Job<F: Readable = Text, K = TransactionalSpout> {
    pub cutter: KafkaSpout<F, K>,
    pub reader: KafkaSpout<F, K>,
    pub positions: Positions,
    pub ranges: Vec<(String, Range<Position>)>,
    rows: Vec<Consumed<F::Value>>,
}

impl<F: Readable, K: KafkaKind> Job<F, K> {
    pub fn new(build: impl Fn() -> KafkaSpout<F, K>) -> Result<Self> {
        Self::resume(build, &Positions::new())
    }

    pub fn resume(build: impl Fn() -> KafkaSpout<F, K>, saved: &Positions) -> Result<Self> {
        let positions: Positions = serde_json::from_str(&serde_json::to_string(saved)?)?;
        let mut cutter = build();
        let mut opening = Opening::new(Semantics::ExactlyOnce);
        (opening.positions, opening.durable) = (positions.clone(), true);
        patiently(|| cutter.open(&opening))?;
        Ok(Self { cutter, reader: build(), positions, ranges: Vec::new(), rows: Vec::new() })
    }

    /// Takes one range of each partition, and says whether all have ended.
    pub fn step(&mut self) -> Result<bool> {
        let mut ended = true;
        for name in self.cutter.partitions()? {
            let from = self.positions.get(&name).copied().unwrap_or_default();
            let cut = self.cutter.cut(&name, &from)?;
            ended &= cut == Cut::Exhausted;
            if let Cut::Until(to) = cut {
                self.reader.read(&name, from..to, &mut self.rows)?;
                self.cutter.settled(&name, &to)?;
                self.positions.insert(name.clone(), to);
                self.ranges.push((name, from..to));
            }
        }
        Ok(ended)
    }

    pub fn finish(&mut self) -> Result<Vec<Consumed<F::Value>>> {
        eventually("the spout ends", || {
            patiently(|| self.step()).map(|ended| ended.then_some(())).transpose()
        })?;
        Ok(std::mem::take(&mut self.rows))
    }

    pub fn take(&mut self, count: usize) -> Vec<Consumed<F::Value>> {
        eventually("the records arrive", || {
            patiently(|| self.step()).unwrap();
            (self.rows.len() >= count).then(|| std::mem::take(&mut self.rows))
        })
    }
}

pub fn values<T>(rows: Vec<Consumed<T>>) -> Vec<T> {
    let value = |row| match row {
        Consumed::Good(record) => record.value,
        Consumed::Bad(bad) => panic!("{bad}"),
    };
    rows.into_iter().map(value).collect()
}
