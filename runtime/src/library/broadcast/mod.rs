//! Keyed logic with a value that all its keys see.

mod board;
mod task;

use serde::{Serialize, de::DeserializeOwned};
use stormglass_core::internal::logic::{Machine, Takes};

use self::board::SharedBoard;
pub use self::{
    board::stored_value,
    task::{Sent, build},
};
use crate::{Emit, Result, Shape, Slot, Time};

/// As [`Keyed`](crate::Keyed), with one more value that all keys see. The edges `by all` change it.
///
/// With event time, a change counts for the tuples and timers from its own time on. Without, it counts
/// from the next commit on.
///
/// ```
/// use stormglass::prelude::*;
///
/// /// Passes on the payments that take a card's total over the limit.
/// #[derive(Default)]
/// struct OverLimit;
///
/// impl Broadcast for OverLimit {
///     type In = u64;
///     type Value = u64;
///     type Out = u64;
///     type Change = u64;
///     type Shared = Option<u64>;
///
///     fn change(limit: &mut Option<u64>, new: u64) {
///         *limit = Some(new);
///     }
///
///     fn update(&mut self, cents: u64, limit: &Option<u64>, total: &mut Slot<u64>, out: &mut impl Emit<u64>) -> Result<()> {
///         let total = total.or_default();
///         *total += cents;
///         if limit.is_some_and(|limit| *total > limit) {
///             out.emit(cents);
///         }
///         Ok(())
///     }
/// }
/// ```
pub trait Broadcast: 'static {
    /// As [`Keyed::In`](crate::Keyed::In).
    type In: 'static;
    /// As [`Keyed::Value`](crate::Keyed::Value).
    type Value: Serialize + DeserializeOwned + 'static;
    /// As [`Keyed::Out`](crate::Keyed::Out).
    type Out: 'static;
    /// The tuples that come `by all`. An enum of one-field variants gives named inputs.
    type Change: Serialize + DeserializeOwned + Send + 'static;
    /// What all keys see. Each task has a copy. A store has one, which a commit writes whole if it has changed.
    type Shared: Default + Serialize + DeserializeOwned + Send + 'static;

    /// Applies a change. Every task does so, and must get the same. A panic stops the run.
    fn change(shared: &mut Self::Shared, change: Self::Change);

    /// Handles one tuple of the slot's key.
    fn update(
        &mut self,
        input: Self::In,
        shared: &Self::Shared,
        slot: &mut Slot<'_, Self::Value>,
        out: &mut impl Emit<Self::Out>,
    ) -> Result<()>;

    /// A timer of the key is due, and has been cleared. The default removes the value.
    fn on_timer(
        &mut self,
        _shared: &Self::Shared,
        slot: &mut Slot<'_, Self::Value>,
        _out: &mut impl Emit<Self::Out>,
    ) -> Result<()> {
        slot.remove();
        Ok(())
    }
}

/// Runs the logic `L`. The board outlasts it, since a panic has the logic built again.
#[doc(hidden)]
pub struct Sharing<L: Broadcast> {
    logic: L,
    board: SharedBoard<L>,
}

impl<L: Broadcast> Sharing<L> {
    pub fn new(logic: L) -> Self {
        Self { logic, board: SharedBoard::default() }
    }
}

impl<S: Shape, L: Broadcast> Machine<S> for Sharing<L> {
    type Item = L::In;
    type Sent = L::In;
    type Value = L::Value;
    type Out = L::Out;
    type Combiner = ();

    const COMBINES: bool = false;
    const NEEDS_ORDER: bool = true;

    fn name() -> String {
        "keyed logic".into()
    }

    fn combiner(_: impl FnOnce() -> Result<Self>) -> Result<()> {
        Ok(())
    }

    fn apply(
        &mut self,
        input: L::In,
        slot: &mut Slot<'_, L::Value>,
        out: &mut impl Emit<L::Out>,
    ) -> Result<()> {
        let mut board = self.board.lock();
        self.logic.update(input, board.at(slot.time().max(slot.watermark)), slot, out)
    }

    fn fire(
        &mut self,
        _: &[u8],
        slot: &mut Slot<'_, L::Value>,
        out: &mut impl Emit<L::Out>,
    ) -> Result<()> {
        let mut board = self.board.lock();
        self.logic.on_timer(board.at(slot.time().max(slot.watermark)), slot, out)
    }
}

impl<S: Shape, L: Broadcast> Takes<S, L::In> for Sharing<L> {
    #[inline]
    fn item((): &(), tuple: L::In, _: Time) -> L::In {
        tuple
    }
}
