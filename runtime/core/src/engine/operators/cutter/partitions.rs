//! A cutter's partitions: where each is, and whose turn it is.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use foldhash::fast::FixedState;

use crate::api::Progress;
use crate::engine::protocol::{Position, Positions, Slice};
use crate::engine::task::Ranges;
use crate::time::{PartitionId, TaskTimes, partition_id};

pub struct Partition {
    pub name: Arc<str>,
    pub id: PartitionId,
    /// The end of the last range that was cut.
    pub at: Position,
    pub exhausted: bool,
    /// One more than the ranges that it has given in a row, or 0 if it had none when last asked.
    pub streak: u32,
    /// If its readers take turns: that of its next range, and whether the last has had another.
    pub turn: Option<(usize, bool)>,
    listed: bool,
    /// Its progress when it was exhausted.
    last_progress: Option<Progress>,
    /// At least once: from the first range that is not acked, each one's end and open trees.
    unacked: VecDeque<(Position, u32)>,
    acked: u64,
}

pub struct Partitions {
    spout: &'static str,
    saved: Positions,
    pub all: Vec<Partition>,
    by_name: HashMap<Arc<str>, usize, FixedState>,
    /// Those to cut next, in turn.
    pub ready: VecDeque<usize>,
    /// Those that had nothing when last asked.
    pub resting: Vec<usize>,
    /// Those that have ended for good, and the places in `all` of those that are forgotten.
    pub gone: Vec<usize>,
    free: Vec<usize>,
    /// Those that are listed and not yet reported.
    new: Vec<(PartitionId, Arc<str>)>,
}

impl Partitions {
    pub fn new(spout: &'static str, saved: Positions) -> Self {
        let (all, by_name, ready, resting, gone, free, new) = Default::default();
        Self { spout, saved, all, by_name, ready, resting, gone, free, new }
    }

    pub fn index_of(&mut self, name: &str) -> usize {
        if let Some(&index) = self.by_name.get(name) {
            return index;
        }
        let index = self.free.pop().unwrap_or(self.all.len());
        self.by_name.insert(name.into(), index);
        let partition = Partition {
            name: name.into(),
            id: partition_id(self.spout, name),
            at: self.saved.remove(name).unwrap_or_default(),
            exhausted: false,
            streak: 1,
            turn: None,
            listed: false,
            last_progress: None,
            unacked: VecDeque::new(),
            acked: 0,
        };
        match self.all.get_mut(index) {
            Some(place) => *place = partition,
            None => self.all.push(partition),
        }
        index
    }

    /// Forgets those that are gone, unless a range of theirs is unsent or not acked. Gives their names and ids.
    pub fn forget(&mut self, is_unsent: impl Fn(usize) -> bool) -> Vec<(String, PartitionId)> {
        let is_done = |index: &mut usize| self.all[*index].unacked.is_empty() && !is_unsent(*index);
        let done = Vec::from_iter(self.gone.extract_if(.., is_done));
        self.free.extend(&done);
        let forget = |index: usize| {
            let partition = &mut self.all[index];
            self.by_name.remove(&partition.name);
            (partition.listed, partition.at) = (false, Position::default());
            (partition.name.to_string(), partition.id)
        };
        done.into_iter().map(forget).collect()
    }

    pub fn list(&mut self, names: &[String]) {
        for name in names {
            let index = self.index_of(name);
            if !std::mem::replace(&mut self.all[index].listed, true) {
                self.ready.push_back(index);
                self.new.push((self.all[index].id, self.all[index].name.clone()));
            }
        }
    }

    pub fn wake_resting(&mut self) {
        self.ready.extend(self.resting.drain(..));
    }

    pub fn are_exhausted(&self) -> bool {
        self.ready.is_empty() && self.resting.is_empty()
    }

    /// The progress of all partitions that know theirs.
    pub fn survey(&mut self, source: &mut dyn Ranges) -> Option<Progress> {
        let each =
            self.all.iter_mut().filter(|partition| partition.listed).filter_map(|partition| {
                let progress = partition
                    .last_progress
                    .or_else(|| source.progress(&partition.name, &partition.at));
                partition.last_progress = progress.filter(|_| partition.exhausted);
                progress
            });
        each.reduce(Progress::plus)
    }

    /// Says which may have more. A spout that has none yet stands for one of which nothing is known.
    pub fn report(&mut self, pauses: bool, is_exhausted: bool, times: &mut TaskTimes) {
        times.names.append(&mut self.new);
        let listed = self.all.iter().filter(|it| it.listed);
        times.open.extend(listed.clone().filter(|it| !it.exhausted).map(|it| it.id));
        times.busy.extend(listed.clone().filter(|it| it.streak > 0).map(|it| it.id));
        times.paused.extend(listed.filter(|it| it.exhausted && pauses).map(|it| it.id));
        let unknown = partition_id(self.spout, "\0");
        if times.open.is_empty() && times.paused.is_empty() {
            times.open.extend((!is_exhausted).then_some(unknown));
            times.paused.extend((is_exhausted && pauses).then_some(unknown));
        }
    }
}

impl Partition {
    /// Moves on to `to`, and gives the range up to there.
    pub fn advance(&mut self, to: Position) -> Slice {
        let from = std::mem::replace(&mut self.at, to.clone());
        Slice {
            partition: self.name.clone(),
            partition_id: self.id,
            from,
            to,
            replay: None,
            awaits_baton: false,
            heir: None,
        }
    }

    /// Notes that the range up to `to` has one open tree, and gives its number.
    pub fn track(&mut self, to: Position) -> u64 {
        self.unacked.push_back((to, 1));
        self.acked + self.unacked.len() as u64 - 1
    }

    /// One tree of a range has ended, and left `heirs` in its place. Gives the new end of the
    /// acked prefix, if it moved.
    pub fn end_tree(&mut self, range: u64, heirs: u32) -> Option<Position> {
        let (_, trees) = &mut self.unacked[(range - self.acked) as usize];
        *trees = *trees + heirs - 1;
        let mut end = None;
        while let Some((to, _)) = self.unacked.pop_front_if(|(_, trees)| *trees == 0) {
            self.acked += 1;
            end = Some(to);
        }
        end
    }
}
