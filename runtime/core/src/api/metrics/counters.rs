//! What a node has done.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::Cause;

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// What a node or a task has done in this run. Batches that were aborted count too.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[non_exhaustive]
        pub struct Counters {
            $($(#[$doc])* pub $name: u64,)*
        }

        impl AddAssign for Counters {
            fn add_assign(&mut self, other: Self) {
                $(self.$name += other.$name;)*
            }
        }
    };
}

counters! {
    /// Tuples that it emitted, replays included.
    emitted,
    /// Tuples that it took. A state with an aggregate takes them combined, and so counts fewer.
    executed,
    /// For a spout, the roots that were acked or committed. A range of a partition is one root.
    acked,
    /// Failures at this node: the sum of the four causes.
    failed,
    /// Failures by [`Cause::Error`].
    errors,
    /// Failures by [`Cause::Panic`].
    panics,
    /// Failures by [`Cause::Dropped`].
    dropped,
    /// Failures by [`Cause::Timeout`].
    timeouts,
    /// The roots that it replayed.
    replayed,
    /// For a spout, the tuples that ran out of retries.
    dead_letters,
    /// The input that a spout could not read, or the `BadRow`s on a bolt's stream `Bad`.
    bad,
    /// For a window or a table join, the tuples that were late.
    late,
    /// For a node with `#[event_time]`, the tuples whose time was far ahead of those around them.
    stray,
    /// For a state, once the run has ended: the tuples that wait in the store for their turn.
    waiting,
    /// For a state, once a run without a store has ended: the keys whose timers have not fired.
    timers_left,
}

impl Counters {
    pub(crate) fn fail(&mut self, cause: Cause, count: u64) {
        self.failed += count;
        *match cause {
            Cause::Error => &mut self.errors,
            Cause::Panic => &mut self.panics,
            Cause::Dropped => &mut self.dropped,
            Cause::Timeout => &mut self.timeouts,
        } += count;
    }
}
