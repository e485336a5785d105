//! What a task's emits are anchored to.
//!
//! Each set of anchors gets an *era* of its own, which shares one word with the first anchor's part.
//! So one comparison tells a batch that a tuple follows the last: same trees, next part.

use std::mem;

use crate::api::{Anchor, Root};

/// An era in the high half, and a part in the low. Eras are even, so that no sum or difference of a
/// place and an index reaches another era's.
pub type Place = u64;

const ERA: Place = 2 << 32;
/// Lies midway between two eras.
pub const NOWHERE: Place = 3 << 31;

pub struct Anchors {
    root: Root,
    extras: Vec<Anchor>,
    pub place: Place,
    /// Part 0 of the latest era.
    latest: Place,
}

impl Anchors {
    pub fn none() -> Self {
        Self { root: Root::NONE, extras: Vec::new(), place: 0, latest: 0 }
    }

    #[inline]
    pub fn root(&self) -> Root {
        self.root
    }

    #[inline]
    pub fn first(&self) -> Anchor {
        Anchor { root: self.root, part: self.place as u32 }
    }

    #[inline]
    pub fn extras(&self) -> &[Anchor] {
        &self.extras
    }

    /// Part 0 of the current era.
    #[inline]
    pub fn era(&self) -> Place {
        self.place >> 32 << 32
    }

    pub fn tracked(&self) -> impl Iterator<Item = Anchor> {
        let all = std::iter::once(self.first()).chain(self.extras.iter().copied());
        all.filter(|anchor| anchor.root != Root::NONE)
    }

    #[inline]
    pub fn set(&mut self, anchors: impl IntoIterator<Item = Anchor>) {
        let mut anchors = anchors.into_iter();
        let Anchor { root, part } = anchors.next().unwrap_or(Anchor::NONE);
        self.latest = self.latest.wrapping_add(ERA);
        (self.root, self.place) = (root, self.latest | Place::from(part));
        self.extras.clear();
        self.extras.extend(anchors);
    }

    /// Gives the anchors from before, for [`Self::restore`].
    pub fn replace(&mut self, anchors: impl IntoIterator<Item = Anchor>) -> Self {
        let before = Self { extras: mem::take(&mut self.extras), ..*self };
        self.set(anchors);
        before
    }

    pub fn restore(&mut self, before: Self) {
        *self = Self { latest: self.latest, ..before };
    }
}
