//! A tuple is combined into one *pane*, and a window is the combination of its panes.

use std::{cell::Cell, time::Duration};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use stormglass_core::internal::{WindowSpec, api::micros};

use super::{
    blocks::{Blocks, FEW_PANES},
    calendar::Calendar,
};
use crate::{Fold, Result, SlotList, Time};

/// Windows along an axis: microseconds, or a key's tuples numbered from 0.
#[derive(Clone, Copy)]
struct Grid {
    length: i64,
    every: i64,
    /// Where windows end, modulo `every`.
    phase: i64,
    pane: i64,
}

impl Grid {
    fn new(length: i64, every: i64, phase: i64) -> Self {
        let (mut pane, mut rest) = (length, every);
        while rest != 0 {
            (pane, rest) = (rest, pane % rest);
        }
        Self { length, every, phase, pane }
    }

    /// The end of the first window that ends after `at`.
    #[inline]
    fn end_after(self, at: i64) -> i64 {
        at.saturating_add(self.every - at.saturating_sub(self.phase).rem_euclid(self.every))
    }
}

enum Axis {
    Time(Grid),
    Count(Grid),
    Session { gap: Duration },
    Calendar(Calendar),
}

/// The open windows of one key.
#[derive(Serialize, Deserialize)]
#[serde(bound(serialize = "V: Serialize + DeserializeOwned"))]
pub struct Panes<V> {
    /// In the order of `at`.
    pub(super) panes: SlotList<Pane<V>>,
    /// The end of the last window that closed.
    closed: Option<i64>,
    /// How many tuples a count window has had.
    seen: i64,
    /// With `early`: where tuples have come since it was last told, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    untold: Vec<i64>,
    #[serde(skip, default = "Option::default")]
    blocks: Option<Box<Blocks<Pane<V>>>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Pane<V> {
    at: i64,
    first: Time,
    last: Time,
    pub(super) value: V,
}

impl<V> Pane<V> {
    #[inline]
    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.at == other.at
    }

    #[inline]
    pub(super) fn last(&self) -> Time {
        self.last
    }
}

impl<V> Default for Panes<V> {
    fn default() -> Self {
        Self { panes: SlotList::default(), closed: None, seen: 0, untold: Vec::new(), blocks: None }
    }
}

impl<V> Panes<V> {
    pub fn map<W>(self, convert: impl Fn(V) -> W) -> Panes<W> {
        let convert =
            |Pane { at, first, last, value }| Pane { at, first, last, value: convert(value) };
        let panes = self.panes.into_iter().map(convert).collect();
        Panes { panes, closed: self.closed, seen: self.seen, untold: self.untold, blocks: None }
    }

    fn next_end(&self, grid: Grid) -> Option<i64> {
        Some(grid.end_after(self.panes.front()?.at.max(self.closed.unwrap_or(i64::MIN))))
    }
}

/// Makes, merges and closes the panes of the aggregate `A`.
pub(super) struct Slicer<A> {
    aggregate: A,
    axis: Axis,
    /// The start of the last tuple's pane. Most tuples share it, which spares a division.
    recent: Cell<i64>,
    /// Whether it notes which windows change.
    pub tells: bool,
}

impl<A: Fold> Slicer<A> {
    pub fn new(aggregate: A, spec: &WindowSpec) -> Result<Self> {
        let axis = match *spec {
            WindowSpec::Time { length, every } => {
                let (length, every) = (micros(length), micros(every));
                Axis::Time(Grid::new(length, every, length % every))
            }
            WindowSpec::Count { tuples, every } => {
                Axis::Count(Grid::new(tuples.into(), every.into(), 0))
            }
            WindowSpec::Session { gap } => Axis::Session { gap },
            WindowSpec::Calendar { unit, ref zone } => Axis::Calendar(Calendar::new(unit, zone)?),
        };
        Ok(Self { aggregate, axis, recent: Cell::new(0), tells: false })
    }

    #[inline]
    pub fn absorb(&self, pane: &mut Pane<A::Partial>, other: Pane<A::Partial>) {
        self.aggregate.merge(&mut pane.value, other.value);
        pane.first = pane.first.min(other.first);
        pane.last = pane.last.max(other.last);
    }

    /// Whether the first window of a tuple of this time ends by `watermark`.
    #[inline]
    pub fn is_late(&self, time: Time, watermark: Time) -> bool {
        match self.axis {
            _ if time >= watermark => false,
            Axis::Time(grid) => grid.end_after(time.as_micros()) <= watermark.as_micros(),
            Axis::Calendar(ref calendar) => {
                calendar.bounds(time.as_micros())[1] <= watermark.as_micros()
            }
            Axis::Count(_) => false,
            Axis::Session { .. } => true,
        }
    }

    /// Whether a tuple's pane depends on the tuples of its key before it.
    #[inline]
    pub fn counts_tuples(&self) -> bool {
        matches!(self.axis, Axis::Count(_))
    }

    /// The bounds of a pane's window, if it is the only pane of its only window and nothing is told of it.
    #[inline]
    pub fn alone_in(&self, pane: &Pane<A::Partial>) -> Option<[Time; 2]> {
        let bounds = match self.axis {
            _ if self.tells => return None,
            Axis::Time(Grid { length, every, .. }) if length == every => {
                [pane.at, pane.at.saturating_add(length)]
            }
            Axis::Calendar(ref calendar) => calendar.bounds(pane.at),
            _ => return None,
        };
        Some(bounds.map(Time::from_micros))
    }

    /// Where the pane of a tuple of this time starts.
    #[inline(always)]
    fn place(&self, time: Time) -> i64 {
        match (&self.axis, time.as_micros()) {
            (Axis::Time(grid), at) => {
                if !(0..grid.pane).contains(&at.saturating_sub(self.recent.get())) {
                    self.recent.set(at.saturating_sub(at.rem_euclid(grid.pane)));
                }
                self.recent.get()
            }
            (Axis::Calendar(calendar), at) => calendar.bounds(at)[0],
            (_, at) => at,
        }
    }

    /// The pane of one tuple.
    #[inline(always)]
    pub fn pane(&self, tuple: &A::In, time: Time) -> Pane<A::Partial> {
        Pane {
            at: self.place(time),
            first: time,
            last: time,
            value: self.aggregate.start(tuple, time),
        }
    }

    /// Adds a tuple to a pane, and returns true, if it belongs there.
    #[inline(always)]
    pub fn include(&self, pane: &mut Pane<A::Partial>, tuple: &A::In, time: Time) -> bool {
        let belongs = pane.at == self.place(time);
        if belongs {
            self.aggregate.include(&mut pane.value, tuple, time);
            (pane.first, pane.last) = (pane.first.min(time), pane.last.max(time));
        }
        belongs
    }

    /// Adds a pane to a key's open windows.
    #[inline]
    pub fn open(&self, open: &mut Panes<A::Partial>, mut new: Pane<A::Partial>) {
        if let Axis::Count(grid) = self.axis {
            new.at = open.seen - open.seen % grid.pane;
            open.seen += 1;
        } else if let (Axis::Time(grid), Some(closed)) = (&self.axis, &mut open.closed)
            && new.at < *closed
        {
            // Its first window has closed only if time was rewound.
            *closed = (grid.end_after(new.at) - grid.every).min(*closed);
            open.blocks = None;
        }
        if self.tells
            && let Err(index) = open.untold.binary_search(&new.at)
        {
            open.untold.insert(index, new.at);
        }
        match self.axis {
            // A list's first room is for four, and most keys never have a second session.
            Axis::Session { .. } if open.panes.capacity() == 0 => {
                open.panes = SlotList::from_iter([new])
            }
            _ => self.add(&mut open.panes, new),
        }
    }

    /// Whether a pane comes after another, and can never join it.
    #[inline]
    pub fn follows(&self, pane: &Pane<A::Partial>, other: &Pane<A::Partial>) -> bool {
        pane.at > other.at && !matches!(self.axis, Axis::Session { .. })
    }

    #[inline(always)]
    pub fn add(&self, panes: &mut SlotList<Pane<A::Partial>>, new: Pane<A::Partial>) {
        match (&self.axis, panes.back()) {
            (&Axis::Session { gap }, _) => self.add_to_session(panes, new, gap),
            (_, Some(newest)) if newest.is_same(&new) => {
                self.absorb_at(panes, panes.len() - 1, new)
            }
            _ => self.add_in_order(panes, new),
        }
    }

    #[inline(always)]
    fn absorb_at(
        &self,
        panes: &mut SlotList<Pane<A::Partial>>,
        index: usize,
        new: Pane<A::Partial>,
    ) {
        let pane = panes.get_mut(index).expect("the index is of a pane");
        self.absorb(pane, new);
        if let Axis::Session { .. } = self.axis {
            pane.at = pane.first.as_micros();
        }
    }

    fn add_in_order(&self, panes: &mut SlotList<Pane<A::Partial>>, new: Pane<A::Partial>) {
        match panes.binary_search_by_key(&new.at, |pane| pane.at) {
            Ok(index) => self.absorb_at(panes, index, new),
            Err(index) => panes.insert(index, new),
        }
    }

    fn add_to_session(
        &self,
        panes: &mut SlotList<Pane<A::Partial>>,
        new: Pane<A::Partial>,
        gap: Duration,
    ) {
        let index = panes.partition_point(|session| session.last + gap <= new.first);
        let touches = |next: &Pane<_>, last: Time| next.first < last + gap;
        if !panes.get(index).is_some_and(|next| touches(next, new.last)) {
            return panes.insert(index, new);
        }
        // No session leaves the list before it is merged, since `combine` may panic.
        self.absorb_at(panes, index, new);
        while let Some(next) =
            panes.get(index + 1).filter(|n| touches(n, panes[index].last)).cloned()
        {
            self.absorb_at(panes, index, next);
            panes.remove(index + 1);
        }
    }

    /// When the next window closes. A full count closes at once, and a partial one with the input.
    #[inline]
    pub fn due(&self, open: &Panes<A::Partial>) -> Option<Time> {
        match self.axis {
            Axis::Time(grid) => open.next_end(grid).map(Time::from_micros),
            Axis::Session { gap } => open.panes.front().map(|session| session.last + gap),
            Axis::Calendar(ref calendar) => {
                open.panes.front().map(|pane| Time::from_micros(calendar.bounds(pane.at)[1]))
            }
            Axis::Count(_) if open.closed == Some(open.seen) => None,
            Axis::Count(grid) => {
                open.next_end(grid).map(|end| if end <= open.seen { Time::MIN } else { Time::MAX })
            }
        }
    }

    /// The windows that the end of the input would close now.
    pub fn all_open(
        &self,
        open: &Panes<A::Partial>,
    ) -> impl Iterator<Item = (Time, Time, A::Partial)> + use<'_, A> {
        let panes = open.panes.iter().cloned().collect();
        let mut copy = Panes { panes, closed: open.closed, seen: open.seen, ..Panes::default() };
        std::iter::from_fn(move || self.due(&copy).and_then(|_| self.close(&mut copy)))
    }

    /// Those of them that have had a tuple since the last call.
    pub fn take_changed(
        &self,
        open: &mut Panes<A::Partial>,
    ) -> impl Iterator<Item = (Time, Time, A::Partial)> + use<'_, A> {
        let untold = std::mem::take(&mut open.untold);
        self.all_open(open).filter(move |(start, end, _)| {
            let next = untold.get(untold.partition_point(|at| *at < start.as_micros()));
            self.counts_tuples() || next.is_some_and(|at| *at < end.as_micros())
        })
    }

    /// Takes the next window out, as its start, end and value.
    pub fn close(&self, open: &mut Panes<A::Partial>) -> Option<(Time, Time, A::Partial)> {
        let grid = match self.axis {
            Axis::Time(grid) | Axis::Count(grid) => grid,
            Axis::Session { gap } => {
                let session = open.panes.pop_front()?;
                return Some((session.first, session.last + gap, session.value));
            }
            Axis::Calendar(ref calendar) => {
                let pane = open.panes.pop_front()?;
                let [start, end] = calendar.bounds(pane.at).map(Time::from_micros);
                return Some((start, end, pane.value));
            }
        };
        let end = open.next_end(grid)?;
        let start = end.saturating_sub(grid.length);
        let merge = |mut whole, pane| {
            self.absorb(&mut whole, pane);
            whole
        };
        let done = open.panes.partition_point(|pane| pane.at < start.saturating_add(grid.every));
        let leaving = (0..done).filter_map(|_| open.panes.pop_front()).reduce(merge);
        let shared = if open.panes.is_empty() {
            0
        } else {
            open.panes.partition_point(|pane| pane.at < end)
        };
        let whole = if shared > FEW_PANES {
            let blocks =
                open.blocks.get_or_insert_default().slide(done, shared, &open.panes, merge);
            leaving.into_iter().chain(blocks.cloned()).reduce(merge)?
        } else {
            open.blocks = None;
            leaving.into_iter().chain(open.panes.range(..shared).cloned()).reduce(merge)?
        };
        open.closed = Some(end);
        if let Axis::Time(_) = self.axis {
            return Some((Time::from_micros(start), Time::from_micros(end), whole.value));
        }
        if end > open.seen {
            open.panes.clear();
            open.blocks = None;
        }
        Some((whole.first, whole.last, whole.value))
    }
}
