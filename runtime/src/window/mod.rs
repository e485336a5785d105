//! Windows, as a value per key with a timer for the next one to close.
//!
//! A tuple is in all of its windows or, if the first may have closed, in none and on `Late`. A sender
//! combines the tuples that it knows to be on time, and leaves the others for the state to judge.

mod panes;

use std::{collections::VecDeque, fmt, marker::PhantomData, mem, time::Duration};

use serde::{Deserialize, Serialize};

pub(crate) use self::panes::Panes;
use self::panes::{Pane, Slicer};
use crate::{
    Aggregate, Emit, OwnedKey, Result, Shape, Slot, Time,
    state::{
        aggregate::Lend,
        logic::{Machine, Takes},
    },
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

/// What a sender passes on for a key.
#[derive(Serialize, Deserialize)]
pub enum Arrival<T, V> {
    Tuple(T),
    Pane(Pane<V>),
    Panes(VecDeque<Pane<V>>),
}

impl<T, V> Arrival<T, V> {
    /// Makes a list of a single pane.
    #[inline]
    fn panes(&mut self) -> &mut VecDeque<Pane<V>> {
        if !matches!(self, Self::Panes(_))
            && let Self::Pane(first) = mem::replace(self, Self::Panes(VecDeque::new()))
        {
            *self = Self::Panes([first].into());
        }
        let Self::Panes(panes) = self else { unreachable!("it has just become a list") };
        panes
    }
}

/// Runs the aggregate `A` in windows, on tuples of type `T` with the key `K`.
pub struct Windows<K, A, T> {
    slicer: Slicer<A>,
    types: PhantomData<fn(K, T)>,
}

impl<K, A: Aggregate, T> Windows<K, A, T> {
    pub(crate) fn new(aggregate: A, spec: WindowSpec) -> Self {
        Self { slicer: Slicer::new(aggregate, spec), types: PhantomData }
    }
}

impl<K, A, T> Machine<K::Shape> for Windows<K, A, T>
where
    K: OwnedKey,
    A: Aggregate,
    T: Lend<A::In> + 'static,
{
    type Item = Arrival<T, A::Value>;
    type Sent = T;
    type Value = Panes<A::Value>;
    type Out = Windowed<K, A::Value, T>;
    type Combiner = Self;
    type Aggregate = A;

    const WINDOWED: bool = true;

    fn combiner(make: impl FnOnce() -> Result<Self>) -> Result<Self> {
        make()
    }

    #[inline]
    fn combines(windows: &Self, time: Time, horizon: Time) -> bool {
        !windows.slicer.counts_tuples()
            && horizon < Time::MAX
            && !windows.slicer.is_late(time, horizon)
    }

    #[inline(always)]
    fn merge(Self { slicer, .. }: &Self, item: &mut Self::Item, other: Self::Item) {
        let Arrival::Pane(new) = other else { unreachable!("a partial result is one pane") };
        match item {
            Arrival::Pane(pane) if pane.is_same(&new) => slicer.absorb(pane, new),
            _ => slicer.add(item.panes(), new),
        }
    }

    #[inline]
    fn apply(
        &mut self,
        arrival: Self::Item,
        slot: &mut Slot<'_, Self::Value>,
        out: &mut impl Emit<Self::Out>,
    ) -> Result<()> {
        let slicer = &self.slicer;
        match arrival {
            Arrival::Tuple(tuple) if slicer.is_late(slot.time, slot.horizon) => {
                out.emit(Windowed::Late(tuple));
                return Ok(());
            }
            Arrival::Tuple(tuple) => {
                let pane = slicer.pane(tuple.lend(), slot.time);
                slicer.open(slot.or_default(), pane);
            }
            Arrival::Pane(pane) => slicer.open(slot.or_default(), pane),
            Arrival::Panes(panes) => {
                panes.into_iter().for_each(|pane| slicer.open(slot.or_default(), pane));
            }
        }
        *slot.due = slot.get().and_then(|open| slicer.due(open));
        Ok(())
    }

    fn fire(
        &mut self,
        key: &<K::Shape as Shape>::Owned,
        slot: &mut Slot<'_, Self::Value>,
        out: &mut impl Emit<Self::Out>,
    ) -> Result<()> {
        let Some(open) = slot.get_mut() else { return Ok(()) };
        if let Some((start, end, value)) = self.slicer.close(open) {
            let key = K::from_view(<K::Shape as Shape>::lend(key));
            out.emit(Windowed::Closed(Window { key, start, end, value }));
        }
        if open.is_empty() {
            slot.remove();
        } else {
            *slot.due = self.slicer.due(open);
        }
        Ok(())
    }
}

impl<K: OwnedKey, A: Aggregate, T: Lend<A::In> + 'static> Takes<K::Shape, T> for Windows<K, A, T> {
    #[inline]
    fn item(_: &Self, tuple: T) -> Self::Item {
        Arrival::Tuple(tuple)
    }

    #[inline(always)]
    fn partial(windows: &Self, tuple: T, time: Time) -> Self::Item {
        Arrival::Pane(windows.slicer.pane(tuple.lend(), time))
    }
}
