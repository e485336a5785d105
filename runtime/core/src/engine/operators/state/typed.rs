//! The typed half of a state's task: its logic and its outlet.

use std::{marker::PhantomData, rc::Rc, time::Duration};

use super::{
    emits::{Durable, EmitCodec, Emits},
    news::News,
};
use crate::api::{Error, Result, Shape, SortKey, Task, Time};
use crate::engine::protocol::{Batch, Make, Mode, Parcel, Round};
use crate::engine::task::{Context, Emitter, Fed, Flush, Outlet};
use crate::state::{
    life::Life,
    logic::Machine,
    room::{Room, Waiting},
    table::{Hashes, Table},
    totals::WARMED,
};
use crate::time::Delays;

/// How far time has got in a state's task.
pub struct Times {
    pub has_event_time: bool,
    pub windowed: bool,
    pub is_ordered: bool,
    /// Windows that end by this time have closed, and earlier turns are over.
    pub closed: Time,
    /// The latest time of any tuple.
    pub newest: Time,
    pub delays: Delays,
}

impl Times {
    /// The time of the current tuple, and the watermark that it is judged by.
    #[inline]
    fn of_tuple(&mut self, cx: &Context) -> (Time, Time) {
        let (time, watermark) = match self.has_event_time {
            true => (cx.stamp.time, cx.stamp.watermark.max(self.closed)),
            // By the clock, a tuple goes to the first window that is still open.
            false if self.windowed => (cx.now.max(self.closed), Time::MIN),
            false => (cx.now, Time::MIN),
        };
        self.newest = self.newest.max(time);
        (time, watermark)
    }

    /// Call it after a tuple with this turn.
    pub fn note_delay(&mut self, table: &mut Table, turn: Time, sound_horizon: Time) {
        let asked = std::mem::replace(&mut table.asked, Time::MIN);
        if self.has_event_time && !self.windowed && turn > Time::EARLIEST {
            let delay = asked.since(turn);
            self.delays
                .raise(Delays([if turn <= sound_horizon { delay } else { Duration::ZERO }, delay]));
        }
    }
}

/// What a state notes of the keys that have had a tuple.
pub struct Upkeep {
    pub expire: Option<Duration>,
    pub news: Option<News>,
}

impl Upkeep {
    /// Call it after a tuple with this turn, at its key.
    #[inline]
    pub fn note(&mut self, table: &mut Table, turn: Time, times: &Times) {
        let is_news =
            self.news.as_mut().and_then(|news| table.changed_key().map(|key| news.add(key)));
        if (self.expire.is_some() || is_news.is_some() && times.has_event_time) && table.has_value()
        {
            let last = table.life().map_or(turn, |life| life.last.max(turn));
            table.set_life(Some(Life::new(last, self.expire)));
        } else if self.news.is_none() && table.life().is_some() {
            // An earlier program has left it, and a later one must not believe it.
            table.set_life(None);
        }
    }
}

pub trait AnyMachine {
    /// Gives `each` the key of every tuple that is left.
    fn keys(&self, parcel: &mut dyn Parcel, each: &mut dyn FnMut(&SortKey));
    /// Starts to load the keys with these hashes, and what their values own.
    fn warm(&self, table: &Table, hashes: Hashes);
    fn apply(
        &mut self,
        parcel: &mut dyn Parcel,
        at: (&mut Table, &mut Times, &mut Upkeep),
        cx: &mut Context,
    ) -> Result<Fed>;
    /// Lets the tuples wait for their turn.
    fn seat(
        &mut self,
        parcel: &mut dyn Parcel,
        at: (&mut Room, &mut Times),
        cx: &mut Context,
    ) -> Result<Fed>;
    fn json_of(&self, seat: usize) -> Result<String>;
    fn seat_json(&mut self, json: &str) -> Result<usize>;
    /// Applies a tuple that has waited to the key that the table is at. It has this time and this turn.
    fn apply_seated(
        &mut self,
        seat: usize,
        table: &mut Table,
        at: (Time, Time),
        cx: &mut Context,
    ) -> Result<()>;
    /// Fires the timer of the key that the table is at.
    fn fire(&mut self, table: &mut Table, due: Time, cx: &mut Context) -> Result<()>;
    /// Emits the news of the key that the table is at.
    fn tell(&mut self, table: &mut Table, cx: &mut Context) -> Result<()>;
    fn emits(&mut self) -> &mut Emits;
    /// Sends a tuple that it has kept.
    fn send_again(&mut self, json: &str, cx: &mut Context) -> Result<()>;
    fn rebuild(&mut self, task: Task) -> Result<()>;
    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context);
}

pub struct Typed<M, S: Shape, X: Machine<S>, O> {
    pub machine: X,
    pub make: Make<X>,
    pub outlet: Durable<O, X::Out>,
    pub seats: Seats<X::Item>,
    pub types: PhantomData<fn(M, S)>,
}

/// The tuples that wait. They leave in about the order in which they came, so seats are given out in a
/// circle, and the processor sees the next one coming.
pub struct Seats<T> {
    tuples: Vec<Option<T>>,
    taken: usize,
    next: usize,
    codec: Option<EmitCodec<T>>,
}

impl<T> Seats<T> {
    pub fn new(codec: Option<EmitCodec<T>>) -> Self {
        Self { tuples: Vec::new(), taken: 0, next: 0, codec }
    }

    fn add(&mut self, tuple: T) -> usize {
        let seat = loop {
            match self.tuples.get(self.next) {
                Some(Some(_)) => self.next += 1,
                Some(None) => break self.next,
                // Another lap must find a quarter of them free.
                None if self.taken * 4 < self.tuples.len() * 3 => self.next = 0,
                None => self.tuples.push(None),
            }
        };
        (self.tuples[seat], self.taken, self.next) = (Some(tuple), self.taken + 1, seat + 1);
        seat
    }

    fn codec(&self) -> Result<&EmitCodec<T>> {
        self.codec
            .as_ref()
            .ok_or_else(|| Error::permanent("it no longer takes its tuples in order"))
    }
}

#[inline]
fn sorted<'a, S: Shape>(key: &S::Owned, bytes: &'a mut SortKey) -> &'a SortKey {
    bytes.clear();
    S::write_sorted(S::lend(key), bytes);
    bytes
}

impl<M: Mode, S: Shape, X: Machine<S>, O: Outlet<X::Out>> AnyMachine for Typed<M, S, X, O> {
    fn keys(&self, parcel: &mut dyn Parcel, each: &mut dyn FnMut(&SortKey)) {
        let bytes = &mut SortKey::new();
        for (key, _) in Batch::<(S::Owned, X::Item)>::of(parcel).rest() {
            each(sorted::<S>(key, bytes));
        }
    }

    fn warm(&self, table: &Table, hashes: Hashes) {
        X::warm(table.warm(hashes).iter().copied().flatten());
    }

    fn apply(
        &mut self,
        parcel: &mut dyn Parcel,
        (table, times, upkeep): (&mut Table, &mut Times, &mut Upkeep),
        cx: &mut Context,
    ) -> Result<Fed> {
        let (batch, bytes) = (Batch::<(S::Owned, X::Item)>::of(parcel), &mut SortKey::new());
        let limit = if table.is_large() { WARMED } else { usize::MAX };
        if table.is_large() {
            let keys = batch.rest().iter().take(limit);
            self.warm(table, keys.map(|(key, _)| table.hash(sorted::<S>(key, bytes))).collect());
        }
        batch.each::<M>(limit, cx, |(key, item), cx| {
            let (time, watermark) = times.of_tuple(cx);
            if !table.enter(sorted::<S>(&key, bytes), cx.txid)? {
                return Ok(());
            }
            let asks = M::TIMED && X::TIMERS && !X::WINDOWED;
            if asks {
                table.asked = Time::MIN;
                cx.leave_turn();
            }
            let newest = X::newest(&item).filter(|_| times.has_event_time).unwrap_or(time);
            let out = &mut Emitter::<M, _>::new(&mut self.outlet, cx);
            let applied = self.machine.apply(item, &mut table.slot(time, watermark).1, out);
            if asks {
                times.note_delay(table, time.max(watermark), Time::MAX);
            }
            upkeep.note(table, newest.max(times.closed), times);
            applied.and(table.leave())
        })
    }

    fn seat(
        &mut self,
        parcel: &mut dyn Parcel,
        (room, times): (&mut Room, &mut Times),
        cx: &mut Context,
    ) -> Result<Fed> {
        if !(M::TIMED && X::TIMERS) {
            return Ok(Fed::Calmly);
        }
        let mut maker: (u64, Rc<[u8]>) = Default::default();
        Batch::<(S::Owned, X::Item)>::of(parcel).each::<M>(usize::MAX, cx, |(owned, item), cx| {
            let (time, watermark) = times.of_tuple(cx);
            let out = &mut Emitter::<M, _>::new(&mut self.outlet, cx);
            let Some(item) = self.machine.admit(item, (time, watermark), out) else {
                return Ok(());
            };
            if maker.0 != cx.makers {
                maker = (cx.makers, Rc::from(&*cx.maker().order));
            }
            let mut key = SortKey::new();
            sorted::<S>(&owned, &mut key);
            let (turn, maker, seat) = (time.max(watermark), maker.1.clone(), self.seats.add(item));
            let (round, position, emits) = (cx.txid, cx.stamp.position, cx.stamp.emits);
            room.add(Waiting { turn, key, maker, round, position, emits, time, seat });
            Ok(())
        })
    }

    fn json_of(&self, seat: usize) -> Result<String> {
        let tuple = self.seats.tuples[seat].as_ref().expect("a tuple is in its seat");
        Ok((self.seats.codec()?.encode)(tuple)?.expect("what waits can be stored"))
    }

    fn seat_json(&mut self, json: &str) -> Result<usize> {
        Ok(self.seats.add((self.seats.codec()?.decode)(json)?))
    }

    fn apply_seated(
        &mut self,
        seat: usize,
        table: &mut Table,
        (time, turn): (Time, Time),
        cx: &mut Context,
    ) -> Result<()> {
        let Some(item) = self.seats.tuples[seat].take().filter(|_| M::TIMED && X::TIMERS) else {
            return Ok(());
        };
        self.seats.taken -= 1;
        self.machine.apply(
            item,
            &mut table.slot(time, turn).1,
            &mut Emitter::<M, _>::new(&mut self.outlet, cx),
        )
    }

    fn fire(&mut self, table: &mut Table, due: Time, cx: &mut Context) -> Result<()> {
        if !X::TIMERS {
            return Ok(());
        }
        let (key, mut slot) = table.slot(due, cx.stamp.watermark);
        self.machine.fire(key, &mut slot, &mut Emitter::<M, _>::new(&mut self.outlet, cx))
    }

    fn tell(&mut self, table: &mut Table, cx: &mut Context) -> Result<()> {
        let (key, mut slot) = table.slot(cx.stamp.time, Time::MIN);
        self.machine.tell(key, &mut slot, &mut Emitter::<M, _>::new(&mut self.outlet, cx))
    }

    fn emits(&mut self) -> &mut Emits {
        &mut self.outlet.emits
    }

    fn send_again(&mut self, json: &str, cx: &mut Context) -> Result<()> {
        if M::TRACKED
            && let Durable { outlet, codec: Some(codec), .. } = &mut self.outlet
        {
            let tuple = (codec.decode)(json)?;
            cx.counters.emitted += 1;
            cx.send_guarded(|cx| outlet.send::<M>(tuple, cx));
        }
        Ok(())
    }

    fn rebuild(&mut self, task: Task) -> Result<()> {
        self.machine = (self.make)(task)?;
        Ok(())
    }

    fn flush(&mut self, barrier: Option<&Round>, cx: &mut Context) {
        self.outlet.flush(barrier, cx);
    }
}
