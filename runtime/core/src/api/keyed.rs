//! Keyed logic: code that reads and writes one key's value, sets its timers, and emits.

use std::time::Duration;

use serde::{Serialize, de::DeserializeOwned};

use super::timers::Timers;
use crate::{Emit, Result, Time};

/// State logic with a value and timers per key, and an output. Like a bolt, it is built again
/// after a failure: only the [`Slot`] lasts. With event time, each key sees its tuples and timers in
/// the order of their times.
///
/// ```
/// use std::time::Duration;
/// use stormglass::prelude::*;
///
/// /// Passes on a key's first tuple, and then none for an hour.
/// #[derive(Default)]
/// struct Quiet;
///
/// impl Keyed for Quiet {
///     type In = String;
///     type Value = ();
///     type Out = String;
///
///     fn update(&mut self, alert: String, seen: &mut Slot<()>, out: &mut impl Emit<String>) -> Result<()> {
///         if seen.get().is_none() {
///             seen.set(());
///             seen.set_timer_in(Duration::from_secs(3600));
///             out.emit(alert);
///         }
///         Ok(())
///     }
/// }
/// ```
pub trait Keyed: 'static {
    /// The tuples that it takes. An enum of one-field variants gives named inputs. With event time
    /// they are stored while they wait for their turn, and so must be `Serialize` and `Deserialize`.
    type In;
    /// What it keeps for a key. A store keeps it as JSON. For a large one, see
    /// [`SlotList`](crate::SlotList) and [`SlotMap`](crate::SlotMap).
    type Value: Serialize + DeserializeOwned + 'static;
    /// The tuples that it emits, or `()` for none. At least once they are stored until they are acked,
    /// and so must be `Serialize` and `Deserialize`.
    type Out;

    /// Handles one tuple of the slot's key.
    fn update(
        &mut self,
        input: Self::In,
        slot: &mut Slot<'_, Self::Value>,
        out: &mut impl Emit<Self::Out>,
    ) -> Result<()>;

    /// A timer of the key is due, and has been cleared. The default removes the value: expiry.
    fn on_timer(
        &mut self,
        slot: &mut Slot<'_, Self::Value>,
        _out: &mut impl Emit<Self::Out>,
    ) -> Result<()> {
        slot.remove();
        Ok(())
    }
}

/// One key's value and timers. A key without a value has no timer.
#[derive(Debug)]
pub struct Slot<'a, V> {
    pub(crate) value: &'a mut Option<V>,
    pub(crate) timers: &'a mut Timers,
    pub(crate) changed: &'a mut bool,
    /// The latest time that a timer is set for.
    pub(crate) asked: &'a mut Time,
    pub(crate) time: Time,
    /// A window that ends at or before this time takes no more tuples.
    #[doc(hidden)]
    pub watermark: Time,
}

impl<V> Slot<'_, V> {
    /// The value.
    pub fn get(&self) -> Option<&V> {
        self.value.as_ref()
    }

    /// The value, to change it.
    pub fn get_mut(&mut self) -> Option<&mut V> {
        *self.changed |= self.value.is_some();
        self.value.as_mut()
    }

    /// The value, to change it, after setting it to its default if there is none.
    #[inline]
    pub fn or_default(&mut self) -> &mut V
    where
        V: Default,
    {
        *self.changed = true;
        self.value.get_or_insert_default()
    }

    /// Replaces the value, and keeps the timers.
    pub fn set(&mut self, value: V) {
        *self.changed = true;
        *self.value = Some(value);
    }

    /// Takes the value out, and clears the timers.
    pub fn remove(&mut self) -> Option<V> {
        *self.changed |= self.value.is_some();
        *self.timers = Timers::default();
        self.value.take()
    }

    /// The tuple's event time, or the clock where there is none. In `on_timer`, the time for which
    /// the timer was set.
    pub fn time(&self) -> Time {
        self.time
    }

    /// Whether the tuple was behind its partition's watermark, or the timer was set for a time that had
    /// passed. Its turn then comes after tuples and timers that are later than its [`time`](Self::time).
    pub fn is_late(&self) -> bool {
        self.time < self.watermark
    }

    /// When the earliest timer is due, if one is set.
    pub fn timer(&self) -> Option<Time> {
        self.timers.first()
    }

    /// When each timer is due, from the earliest.
    pub fn timers(&self) -> impl Iterator<Item = Time> {
        self.timers.iter()
    }

    /// Sets a timer beside the others. A key has one at most for each time.
    pub fn add_timer(&mut self, due: Time) {
        self.ask(due);
        self.timers.add(due);
    }

    /// Clears the timer that is set for this time, if there is one.
    pub fn remove_timer(&mut self, due: Time) {
        *self.changed |= self.timers.first().is_some();
        self.timers.remove(due);
    }

    /// Sets a timer in place of all others. With event time, it fires after the key's tuples before
    /// `due`, and before the others. Without, it fires between batches once the clock has reached `due`.
    pub fn set_timer(&mut self, due: Time) {
        self.ask(due);
        *self.timers = Timers::One(due);
    }

    /// Sets the timer to this long after [`time`](Self::time), or after its turn if it [is late](Self::is_late).
    pub fn set_timer_in(&mut self, delay: Duration) {
        self.set_timer(self.time.max(self.watermark) + delay);
    }

    fn ask(&mut self, due: Time) {
        *self.changed = true;
        // That one stands for never.
        if due < Time::MAX {
            *self.asked = due.max(*self.asked);
        }
    }

    /// Clears all timers.
    pub fn clear_timer(&mut self) {
        *self.changed |= std::mem::take(self.timers).first().is_some();
    }
}
