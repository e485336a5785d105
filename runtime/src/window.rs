//! Windows, as a value per key with a timer for the next one to close.
//!
//! A tuple is combined into one *pane*, and a window is the combination of its panes. A tuple is in
//! all of its windows or, if the first may have closed, in none and on `Late`.

use std::{collections::VecDeque, fmt, marker::PhantomData, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    Aggregate, Emit, OwnedKey, Result, Shape, Slot, Time,
    state::{
        aggregate::Lend,
        logic::{Machine, Takes},
    },
    time::micros,
};

/// A closed window: what a windowed state emits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Window<K, V> {
    /// The state's key.
    pub key: K,
    /// Where the window starts. For a count or a session, the time of its earliest tuple.
    pub start: Time,
    /// Where it ends, exclusive. For a count, the time of its latest tuple.
    pub end: Time,
    /// The aggregate of its tuples.
    pub value: V,
}

/// The streams of a windowed state.
#[doc(hidden)]
pub enum Windowed<K, V, T> {
    Closed(Window<K, V>),
    Late(T),
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub enum WindowSpec {
    Time { length: Duration, every: Duration },
    Count { tuples: u32, every: u32 },
    Session { gap: Duration },
}

impl fmt::Display for WindowSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let human = humantime::format_duration;
        match *self {
            Self::Time { length, every } if length == every => write!(f, "{}", human(length)),
            Self::Time { length, every } => write!(f, "{} every {}", human(length), human(every)),
            Self::Count { tuples, every } if tuples == every => write!(f, "{tuples} tuples"),
            Self::Count { tuples, every } => write!(f, "{tuples} tuples every {every}"),
            Self::Session { gap } => write!(f, "sessions with a gap of {}", human(gap)),
        }
    }
}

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

#[derive(Clone, Copy)]
enum Axis {
    Time(Grid),
    Count(Grid),
    Session { gap: Duration },
}

/// The open windows of one key.
#[derive(Serialize, Deserialize)]
pub struct Panes<V> {
    /// In the order of `at`.
    panes: VecDeque<Pane<V>>,
    /// The end of the last window that closed.
    closed: Option<i64>,
    /// How many tuples a count window has had.
    seen: i64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Pane<V> {
    at: i64,
    first: Time,
    last: Time,
    value: V,
}

impl<V> Default for Panes<V> {
    fn default() -> Self {
        Self { panes: VecDeque::new(), closed: None, seen: 0 }
    }
}

impl<V> Panes<V> {
    pub(crate) fn map<W>(self, convert: impl Fn(V) -> W) -> Panes<W> {
        let convert =
            |Pane { at, first, last, value }| Pane { at, first, last, value: convert(value) };
        let panes = self.panes.into_iter().map(convert).collect();
        Panes { panes, closed: self.closed, seen: self.seen }
    }

    fn next_end(&self, grid: Grid) -> Option<i64> {
        Some(grid.end_after(self.panes.front()?.at.max(self.closed.unwrap_or(i64::MIN))))
    }
}

/// Runs the aggregate `A` in windows, on tuples of type `T` with the key `K`.
pub struct Windows<K, A, T> {
    aggregate: A,
    axis: Axis,
    types: PhantomData<fn(K, T)>,
}

impl<K, A: Aggregate, T> Windows<K, A, T> {
    pub(crate) fn new(aggregate: A, spec: WindowSpec) -> Self {
        let axis = match spec {
            WindowSpec::Time { length, every } => {
                let (length, every) = (micros(length), micros(every));
                Axis::Time(Grid::new(length, every, length % every))
            }
            WindowSpec::Count { tuples, every } => {
                Axis::Count(Grid::new(tuples.into(), every.into(), 0))
            }
            WindowSpec::Session { gap } => Axis::Session { gap },
        };
        Self { aggregate, axis, types: PhantomData }
    }

    #[inline]
    fn absorb(&self, pane: &mut Pane<A::Value>, other: Pane<A::Value>) {
        pane.first = pane.first.min(other.first);
        pane.last = pane.last.max(other.last);
        self.aggregate.combine(&mut pane.value, other.value);
    }

    #[inline]
    fn add(&self, panes: &mut VecDeque<Pane<A::Value>>, new: Pane<A::Value>) {
        if let Some(newest) = panes.back_mut().filter(|newest| newest.at == new.at) {
            return self.absorb(newest, new);
        }
        match panes.binary_search_by_key(&new.at, |pane| pane.at) {
            Ok(index) => self.absorb(&mut panes[index], new),
            Err(index) => panes.insert(index, new),
        }
    }

    fn add_to_session(
        &self,
        panes: &mut VecDeque<Pane<A::Value>>,
        new: Pane<A::Value>,
        gap: Duration,
    ) {
        let index = panes.partition_point(|session| session.last + gap <= new.first);
        let mut merged = new;
        while let Some(next) = panes.get(index)
            && next.first < merged.last + gap
            && let Some(mut session) = panes.remove(index)
        {
            self.absorb(&mut session, merged);
            merged = session;
        }
        merged.at = merged.first.as_micros();
        panes.insert(index, merged);
    }

    /// When the next window closes. A full count closes at once, and a partial one with the input.
    #[inline]
    fn due(&self, open: &Panes<A::Value>) -> Option<Time> {
        match self.axis {
            Axis::Time(grid) => open.next_end(grid).map(Time::from_micros),
            Axis::Session { gap } => open.panes.front().map(|session| session.last + gap),
            Axis::Count(_) if open.closed == Some(open.seen) => None,
            Axis::Count(grid) => {
                open.next_end(grid).map(|end| if end <= open.seen { Time::MIN } else { Time::MAX })
            }
        }
    }

    /// Takes the next window out, as its start, end and value.
    fn close(&self, open: &mut Panes<A::Value>) -> Option<(Time, Time, A::Value)> {
        let grid = match self.axis {
            Axis::Time(grid) | Axis::Count(grid) => grid,
            Axis::Session { gap } => {
                let session = open.panes.pop_front()?;
                return Some((session.first, session.last + gap, session.value));
            }
        };
        let end = open.next_end(grid)?;
        let start = end.saturating_sub(grid.length);
        let done = open.panes.partition_point(|pane| pane.at < start.saturating_add(grid.every));
        let done: Vec<_> = open.panes.drain(..done).collect();
        let shared = open.panes.iter().take_while(|pane| pane.at < end).cloned();
        let whole = done.into_iter().chain(shared).reduce(|mut whole, pane| {
            self.absorb(&mut whole, pane);
            whole
        })?;
        open.closed = Some(end);
        if let Axis::Time(_) = self.axis {
            return Some((Time::from_micros(start), Time::from_micros(end), whole.value));
        }
        if end > open.seen {
            open.panes.clear();
        }
        Some((whole.first, whole.last, whole.value))
    }
}

impl<K, A, T> Machine<K::Shape> for Windows<K, A, T>
where
    K: OwnedKey,
    A: Aggregate,
    T: Lend<A::In> + 'static,
{
    type Item = T;
    type Value = Panes<A::Value>;
    type Out = Windowed<K, A::Value, T>;
    type Combiner = ();

    const WINDOWED: bool = true;

    fn combiner(_: impl FnOnce() -> Result<Self>) -> Result<()> {
        Ok(())
    }

    #[inline]
    fn apply(
        &mut self,
        tuple: T,
        slot: &mut Slot<'_, Self::Value>,
        out: &mut impl Emit<Self::Out>,
    ) -> Result<()> {
        let time = slot.time;
        let late = match self.axis {
            _ if time >= slot.horizon => false,
            Axis::Time(grid) => grid.end_after(time.as_micros()) <= slot.horizon.as_micros(),
            Axis::Count(_) => false,
            Axis::Session { .. } => true,
        };
        if late {
            out.emit(Windowed::Late(tuple));
            return Ok(());
        }
        let value = self.aggregate.init(tuple.lend());
        let pane = |at| Pane { at, first: time, last: time, value };
        let open = slot.or_default();
        match self.axis {
            Axis::Time(grid) => {
                let at = time.as_micros();
                self.add(&mut open.panes, pane(at.saturating_sub(at.rem_euclid(grid.pane))));
            }
            Axis::Count(grid) => {
                self.add(&mut open.panes, pane(open.seen - open.seen % grid.pane));
                open.seen += 1;
            }
            Axis::Session { gap } => self.add_to_session(&mut open.panes, pane(0), gap),
        }
        *slot.due = self.due(open);
        Ok(())
    }

    fn fire(
        &mut self,
        key: &<K::Shape as Shape>::Owned,
        slot: &mut Slot<'_, Self::Value>,
        out: &mut impl Emit<Self::Out>,
    ) -> Result<()> {
        let Some(open) = slot.get_mut() else { return Ok(()) };
        if let Some((start, end, value)) = self.close(open) {
            let key = K::from_view(<K::Shape as Shape>::lend(key));
            out.emit(Windowed::Closed(Window { key, start, end, value }));
        }
        if open.panes.is_empty() {
            slot.remove();
        } else {
            *slot.due = self.due(open);
        }
        Ok(())
    }
}

impl<K: OwnedKey, A: Aggregate, T: Lend<A::In> + 'static> Takes<K::Shape, T> for Windows<K, A, T> {
    #[inline]
    fn item((): &(), tuple: T) -> T {
        tuple
    }
}
