//! Tuples on their way from one task to another. Their type is erased once per batch.

use std::{any::Any, collections::VecDeque, mem, ops::Range, vec};

use serde::{Deserialize, Serialize};

use crate::acker::{NOWHERE, Place};
use crate::api::{Anchor, Maker, Root, Stamp};

pub trait Parcel: Any + Send {
    fn count(&self) -> usize;
}

/// The sender fills it, and then the receiver takes from it. Neither has a per-tuple cost that the
/// semantics do not need.
#[derive(Serialize, Deserialize)]
pub struct Batch<T> {
    pub tuples: Vec<T>,
    /// Once the receiver has begun: the tuples that it has not taken.
    #[serde(skip, default = "vec::IntoIter::default")]
    pub rest: vec::IntoIter<T>,
    pub tags: Tags,
}

/// A batch for a sink, whose tuples the sender has spelt.
#[derive(Default)]
pub struct Spelt {
    pub text: String,
    /// The place of each in the text.
    pub places: Batch<Range<usize>>,
}

impl Parcel for Spelt {
    fn count(&self) -> usize {
        self.places.count()
    }
}

/// All of a batch but its tuples, so that its code is the same for every type.
#[derive(Default, Serialize, Deserialize)]
pub struct Tags {
    /// At least once, on an anchored edge: they cover the tuples, in order.
    pub runs: Vec<Run>,
    /// The further anchors of the runs that have several.
    pub extras: Vec<(Anchor, u64)>,
    /// The part of its root that each tuple comes from. Empty while the runs' offsets tell them,
    /// as they do behind bolts that emit one tuple for each.
    pub parts: Vec<u32>,
    /// With event time: one for each tuple. A combined batch has none.
    pub stamps: Vec<Stamp>,
    /// Their makers, each with the index of its first tuple.
    pub makers: Vec<(u32, Maker)>,
    /// The sender's number for the last of those, or 0.
    #[serde(skip)]
    pub last_maker: u64,
    #[serde(skip)]
    pub filling: Filling,
    #[serde(skip)]
    pub taking: Taking,
}

/// Neighbouring tuples of the same trees. They share one id in each.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Run {
    pub root: Root,
    /// The index of its first tuple.
    pub start: u32,
    pub extras: u32,
    pub id: u64,
    /// A tuple's part, less its index. It wraps.
    pub offset: u32,
}

impl Run {
    pub const UNTRACKED: Self = Self { root: Root::NONE, start: 0, extras: 0, id: 0, offset: 0 };

    pub fn part(&self, index: usize) -> u32 {
        self.offset.wrapping_add(index as u32)
    }
}

/// Tells the sender which tuples belong to the last run.
#[derive(Clone, Copy)]
pub struct Filling {
    /// While `parts` is empty: such a tuple's place, less its index.
    pub offset: Place,
    /// Otherwise: its era.
    pub era: Place,
}

impl Default for Filling {
    fn default() -> Self {
        Self { offset: NOWHERE, era: NOWHERE }
    }
}

/// How far the receiver has got. `total` is 0 until it begins.
#[derive(Default)]
pub struct Taking {
    pub total: usize,
    pub run: usize,
    pub extra: usize,
}

impl<T> Default for Batch<T> {
    fn default() -> Self {
        Self { tuples: Vec::new(), rest: vec::IntoIter::default(), tags: Tags::default() }
    }
}

impl<T: Send + 'static> Parcel for Batch<T> {
    fn count(&self) -> usize {
        self.rest().len()
    }
}

impl<T: 'static> Batch<T> {
    pub fn of(parcel: &mut dyn Parcel) -> &mut Self {
        let parcel: &mut dyn Any = parcel;
        parcel.downcast_mut().expect("an edge carries the type that its receiver takes")
    }

    /// The tuples that are not yet taken.
    pub fn rest(&self) -> &[T] {
        if self.tags.taking.total == 0 { &self.tuples } else { self.rest.as_slice() }
    }

    /// Makes it ready to be filled again.
    pub fn clear(&mut self) {
        if self.tags.taking.total > 0 {
            // By way of a deque, the buffer is kept.
            self.tuples = VecDeque::from_iter(mem::take(&mut self.rest)).into();
        }
        self.tuples.clear();
        self.tags.clear();
    }
}

impl Tags {
    fn clear(&mut self) {
        self.runs.clear();
        self.extras.clear();
        self.parts.clear();
        self.stamps.clear();
        self.makers.clear();
        (self.last_maker, self.filling, self.taking) = Default::default();
    }
}
