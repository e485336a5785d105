//! Windows, as a value per key with a timer for the next one to close.
//!
//! A tuple is in all of its windows or, if the first may have closed, in none and on `Late`. A sender
//! combines the tuples that it knows to be on time, and leaves the others for the state to judge.

mod blocks;
mod calendar;
mod kept;
mod panes;

use std::{marker::PhantomData, mem};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use stormglass_core::internal::{
    WindowSpec,
    api::{Lend, decode, encode, from_sort_key, from_text, halt, to_text},
    logic::{Machine, Takes},
    operators::state::{Codecs, EmitCodec},
};

use self::{
    kept::Kept,
    panes::{Pane, Slicer},
};
use crate::{Emit, Fold, OwnedKey, Result, Shape, Slot, SlotList, Time, store::to_json};

pub use self::{calendar::Period, panes::Panes};

/// What a windowed state emits: a closed window or, on `Early` and in a query, an open one.
#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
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

/// A window of a key that is known.
#[derive(Serialize, Deserialize)]
pub struct Open<V> {
    pub start: Time,
    pub end: Time,
    pub value: V,
}

impl<K: OwnedKey, V> Window<K, V> {
    fn finish<A: Fold<Value = V>>(
        key: &[u8],
        (start, end, partial): (Time, Time, A::Partial),
    ) -> Self {
        let key = K::from_view(<K::Shape as Shape>::lend(&from_sort_key::<K::Shape>(key)));
        // Another try would fail too.
        Self { key, start, end, value: A::finish(partial).unwrap_or_else(|error| halt(error)) }
    }
}

/// The streams of a windowed state.
#[doc(hidden)]
pub enum Windowed<K, V, T> {
    Closed(Window<K, V>),
    Late(T),
    Early(Window<K, V>),
}

/// What a sender passes on for a key.
#[derive(Serialize, Deserialize)]
#[serde(bound(serialize = "T: Serialize, V: Serialize + DeserializeOwned"))]
#[doc(hidden)]
pub enum Arrival<T, V> {
    Tuple(T),
    Pane(Pane<V>),
    /// The pane that the next tuple is likely to join, which thus is no pointer away, and the others.
    Panes(Pane<V>, Box<SlotList<Pane<V>>>),
}

impl<T, V> Arrival<T, V> {
    #[inline(always)]
    fn likeliest(&mut self) -> &mut Pane<V> {
        let (Self::Pane(pane) | Self::Panes(pane, _)) = self else {
            unreachable!("only panes are merged")
        };
        pane
    }

    /// Adds a pane that is not the likeliest.
    fn add<A: Fold<Partial = V>>(&mut self, new: Pane<V>, slicer: &Slicer<A>)
    where
        V: Clone,
    {
        if let Self::Pane(first) = self {
            *self = Self::Panes(first.clone(), Box::default());
        }
        match self {
            Self::Panes(pane, others) if slicer.follows(&new, pane) => {
                others.push_back(mem::replace(pane, new))
            }
            Self::Panes(_, others) => slicer.add(others, new),
            _ => unreachable!("only panes are merged"),
        }
    }
}

type WindowCodecs<K, A, T> =
    Codecs<Arrival<T, <A as Fold>::Partial>, Windowed<K, <A as Fold>::Value, T>>;

/// Runs the aggregate `A` in windows, on tuples of type `T` with the key `K`.
#[doc(hidden)]
pub struct Windows<K, A, T> {
    slicer: Slicer<A>,
    is_ordered: bool,
    types: PhantomData<fn(K, T)>,
}

impl<K, A: Fold, T> Windows<K, A, T> {
    pub fn new(aggregate: A, spec: &WindowSpec, is_ordered: bool, tells: bool) -> Result<Self> {
        let mut slicer = Slicer::new(aggregate, spec)?;
        slicer.tells = tells;
        Ok(Self { slicer, is_ordered, types: PhantomData })
    }

    /// Turns what is stored for a key into a list of [`Open`] windows.
    pub fn show(&self, json: &str) -> Result<String> {
        let open = self.slicer.all_open(&decode(json)?);
        let open =
            open.map(|(start, end, value)| Ok(Open { start, end, value: A::finish(value)? }));
        encode(&open.collect::<Result<Vec<_>>>()?)
    }
}

impl<K: OwnedKey, A: Fold, T> Windows<K, A, T> {
    /// A tuple waits for its turn as a pane, so its own type need not be serializable.
    pub fn codecs() -> WindowCodecs<K, A, T> {
        let waiting = EmitCodec {
            encode: |arrival| match arrival {
                Arrival::Pane(pane) => encode(pane).map(Some),
                _ => Ok(None),
            },
            decode: |json| decode(json).map(Arrival::Pane),
        };
        (Some(waiting), Some(Self::output_codec()))
    }

    /// Keeps windows until they are acked, an early one in a list of one. A late tuple changes nothing, so
    /// its replay is late too.
    fn output_codec() -> EmitCodec<Windowed<K, A::Value, T>> {
        EmitCodec {
            encode: |output| {
                let (Window { key, start, end, value }, [before, after]) = match output {
                    Windowed::Closed(window) => (window, ["", ""]),
                    Windowed::Early(window) => (window, ["[", "]"]),
                    Windowed::Late(_) => return Ok(None),
                };
                let key = to_json(&to_text::<K::Shape>(&<K::Shape as Shape>::own(key.view()))?)?;
                let [start, end] = [start, end].map(|time| time.as_micros());
                Ok(Some(format!("{before}[{key},{start},{end},{}]{after}", encode(value)?)))
            },
            decode: |json| {
                let is_early = json.starts_with("[[");
                let (key, start, end, value): (String, i64, i64, _) =
                    decode(if is_early { &json[1..json.len() - 1] } else { json })?;
                let key = K::from_view(<K::Shape as Shape>::lend(&from_text::<K::Shape>(&key)?));
                let [start, end] = [start, end].map(Time::from_micros);
                let window = Window { key, start, end, value };
                Ok(if is_early { Windowed::Early(window) } else { Windowed::Closed(window) })
            },
        }
    }
}

impl<K, A, T> Machine<K::Shape> for Windows<K, A, T>
where
    K: OwnedKey,
    A: Fold,
    T: Lend<A::In> + 'static,
{
    type Item = Arrival<T, A::Partial>;
    type Sent = T;
    type Value = Kept<A::Partial>;
    type Out = Windowed<K, A::Value, T>;
    type Combiner = Self;

    const WINDOWED: bool = true;
    const TELLS: bool = true;
    const NEEDS_ORDER: bool = A::NEEDS_ORDER;

    fn name() -> String {
        A::stored_name()
    }

    fn combiner(make: impl FnOnce() -> Result<Self>) -> Result<Self> {
        make()
    }

    #[inline]
    fn combines(windows: &Self, time: Time, watermark: Time) -> bool {
        !windows.is_ordered
            && !windows.slicer.counts_tuples()
            && watermark < Time::MAX
            && !windows.slicer.is_late(time, watermark)
    }

    #[inline(always)]
    fn merge(Self { slicer, .. }: &Self, item: &mut Self::Item, other: Self::Item) {
        let Arrival::Pane(new) = other else { unreachable!("a partial result is one pane") };
        match item.likeliest() {
            pane if pane.is_same(&new) => slicer.absorb(pane, new),
            _ => item.add(new, slicer),
        }
    }

    fn warm<'a>(values: impl Iterator<Item = &'a Self::Value> + Clone) {
        Kept::warm(values);
    }

    #[inline]
    fn newest(arrival: &Self::Item) -> Option<Time> {
        match arrival {
            Arrival::Tuple(_) => None,
            Arrival::Pane(pane) => Some(pane.last()),
            Arrival::Panes(pane, others) => others.back().map(Pane::last).max(Some(pane.last())),
        }
    }

    #[inline]
    fn admit(
        &self,
        arrival: Self::Item,
        (time, watermark): (Time, Time),
        out: &mut impl Emit<Self::Out>,
    ) -> Option<Self::Item> {
        match arrival {
            Arrival::Tuple(tuple) if self.slicer.is_late(time, watermark) => {
                out.emit(Windowed::Late(tuple));
                None
            }
            Arrival::Tuple(tuple) => Some(Arrival::Pane(self.slicer.pane(tuple.lend(), time))),
            panes => Some(panes),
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
            Arrival::Tuple(tuple) if slicer.is_late(slot.time(), slot.watermark) => {
                out.emit(Windowed::Late(tuple));
                return Ok(());
            }
            Arrival::Tuple(tuple) => {
                let pane = slicer.pane(tuple.lend(), slot.time());
                slot.or_default().add(pane, slicer);
            }
            Arrival::Pane(pane) => slot.or_default().add(pane, slicer),
            Arrival::Panes(last, others) => {
                others
                    .into_iter()
                    .chain([last])
                    .for_each(|pane| slot.or_default().add(pane, slicer));
            }
        }
        if let Some(due) = slot.get().and_then(|open| open.due(slicer)) {
            slot.set_timer(due);
        }
        Ok(())
    }

    fn fire(
        &mut self,
        key: &[u8],
        slot: &mut Slot<'_, Self::Value>,
        out: &mut impl Emit<Self::Out>,
    ) -> Result<()> {
        let Some(open) = slot.get_mut() else { return Ok(()) };
        if let Some(window) = open.close(&self.slicer) {
            out.emit(Windowed::Closed(Window::finish::<A>(key, window)));
        }
        if open.is_empty() {
            slot.remove();
        } else if let Some(due) = open.due(&self.slicer) {
            slot.set_timer(due);
        }
        Ok(())
    }

    fn tell(
        &mut self,
        key: &[u8],
        slot: &mut Slot<'_, Self::Value>,
        out: &mut impl Emit<Self::Out>,
    ) -> Result<()> {
        for window in
            slot.get_mut().into_iter().flat_map(|open| self.slicer.take_changed(open.list()))
        {
            out.emit(Windowed::Early(Window::finish::<A>(key, window)));
        }
        Ok(())
    }
}

impl<K: OwnedKey, A: Fold, T: Lend<A::In> + 'static> Takes<K::Shape, T> for Windows<K, A, T> {
    #[inline]
    fn item(_: &Self, tuple: T, _: Time) -> Self::Item {
        Arrival::Tuple(tuple)
    }

    #[inline(always)]
    fn partial(windows: &Self, tuple: T, time: Time) -> Self::Item {
        Arrival::Pane(windows.slicer.pane(tuple.lend(), time))
    }

    #[inline(always)]
    fn include(Self { slicer, .. }: &Self, item: &mut Self::Item, tuple: T, time: Time) {
        if !slicer.include(item.likeliest(), tuple.lend(), time) {
            item.add(slicer.pane(tuple.lend(), time), slicer);
        }
    }
}
