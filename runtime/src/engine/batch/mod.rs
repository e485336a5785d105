//! Tuples on their way from one task to another. Their type is erased once per batch.

mod filling;
mod taking;

use std::{any::Any, collections::VecDeque, mem, vec};

use serde::{Deserialize, Serialize};

pub(crate) use self::taking::Fed;
use super::anchors::{NOWHERE, Place};
use crate::held::{Anchor, Root, Stamp};

pub(crate) trait Parcel: Any + Send {
    fn len(&self) -> usize;
}

/// The sender fills it, and then the receiver takes from it. Neither has a per-tuple cost that the
/// semantics do not need.
#[derive(Serialize, Deserialize)]
pub(crate) struct Batch<T> {
    tuples: Vec<T>,
    /// At least once, on an anchored edge: they cover the tuples, in order.
    runs: Vec<Run>,
    /// The further anchors of the runs that have several.
    extras: Vec<(Anchor, u64)>,
    /// The part of its root that each tuple comes from. Empty while the runs' offsets tell them,
    /// as they do behind bolts that emit one tuple for each.
    parts: Vec<u32>,
    /// With event time: one for each tuple. A combined batch has none.
    stamps: Vec<Stamp>,
    #[serde(skip)]
    filling: Filling,
    #[serde(skip, default = "Taking::default")]
    taking: Taking<T>,
}

/// Neighbouring tuples of the same trees. They share one id in each.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Run {
    root: Root,
    /// The index of its first tuple.
    start: u32,
    extras: u32,
    id: u64,
    /// A tuple's part, less its index. It wraps.
    offset: u32,
}

impl Run {
    const UNTRACKED: Self = Self { root: Root::NONE, start: 0, extras: 0, id: 0, offset: 0 };

    #[inline]
    fn part(&self, index: usize) -> u32 {
        self.offset.wrapping_add(index as u32)
    }
}

/// Tells the sender which tuples belong to the last run.
#[derive(Clone, Copy)]
struct Filling {
    /// While `parts` is empty: such a tuple's place, less its index.
    offset: Place,
    /// Otherwise: its era.
    era: Place,
}

impl Default for Filling {
    fn default() -> Self {
        Self { offset: NOWHERE, era: NOWHERE }
    }
}

/// How far the receiver has got.
struct Taking<T> {
    rest: vec::IntoIter<T>,
    total: usize,
    run: usize,
    extra: usize,
}

impl<T> Default for Taking<T> {
    fn default() -> Self {
        Self { rest: vec::IntoIter::default(), total: 0, run: 0, extra: 0 }
    }
}

impl<T> Default for Batch<T> {
    fn default() -> Self {
        let (tuples, runs, extras, parts, stamps, filling, taking) = Default::default();
        Self { tuples, runs, extras, parts, stamps, filling, taking }
    }
}

impl<T: Send + 'static> Parcel for Batch<T> {
    fn len(&self) -> usize {
        self.rest().len()
    }
}

impl<T> Batch<T> {
    /// The tuples that are not yet taken.
    pub fn rest(&self) -> &[T] {
        if self.taking.total == 0 { &self.tuples } else { self.taking.rest.as_slice() }
    }

    /// How many tuples the sender has put in.
    #[inline]
    pub fn filled(&self) -> usize {
        self.tuples.len()
    }

    /// Makes it ready to be filled again.
    pub fn clear(&mut self) {
        let Taking { rest, total, .. } = mem::take(&mut self.taking);
        if total > 0 {
            // By way of a deque, the buffer is kept.
            self.tuples = VecDeque::from_iter(rest).into();
        }
        self.tuples.clear();
        self.runs.clear();
        self.extras.clear();
        self.parts.clear();
        self.stamps.clear();
        self.filling = Filling::default();
    }
}

impl<T: 'static> Batch<T> {
    pub fn of(parcel: &mut dyn Parcel) -> &mut Self {
        let parcel: &mut dyn Any = parcel;
        parcel.downcast_mut().expect("an edge carries the type that its receiver takes")
    }
}
