//! The three kinds of state, as the types that a `state` node is declared with.

use std::{fmt, marker::PhantomData};

use serde::{Deserialize, Serialize};

use crate::{Key, OwnedKey};

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Transactional,
    Opaque,
    NonTransactional,
}

/// A state's type, taken apart.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a kind of state",
    note = "declare a state as `Transactional<Key, Logic>`, `Opaque<Key, Logic>` or `NonTransactional<Key, Logic>`"
)]
#[doc(hidden)]
pub trait StateKind: 'static {
    type Key: OwnedKey;
    type Logic;

    const KIND: Kind;

    fn into_logic(self) -> Self::Logic;
}

#[doc(hidden)]
pub type KeyShape<S> = <<S as StateKind>::Key as Key>::Shape;

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// `K` is the key, and `L` an [`Aggregate`](crate::Aggregate) or [`Keyed`](crate::Keyed) logic.
        // A key such as `str` is left for the macro to refuse, in better words.
        pub struct $name<K: ?Sized, L>(L, PhantomData<fn(&K)>);

        impl<K, L> $name<K, L> {
            /// A state with this logic. Logic that has a `Default` needs no expression.
            pub fn new(logic: L) -> Self {
                Self(logic, PhantomData)
            }
        }

        impl<K, L: Default> Default for $name<K, L> {
            fn default() -> Self {
                Self::new(L::default())
            }
        }

        impl<K, L: fmt::Debug> fmt::Debug for $name<K, L> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name)).field(&self.0).finish()
            }
        }

        impl<K: OwnedKey, L: 'static> StateKind for $name<K, L> {
            type Key = K;
            type Logic = L;

            const KIND: Kind = Kind::$name;

            fn into_logic(self) -> L {
                self.0
            }
        }
    )*};
}

kinds! {
    /// Stores each value with its txid, and skips a replayed batch. It is exact behind a
    /// transactional spout and deterministic bolts.
    Transactional;
    /// Stores each value with its txid and the value before, and applies a replayed batch to that.
    /// It is exact behind a transactional or an opaque spout.
    Opaque;
    /// Stores the value alone, so a replayed batch counts again.
    NonTransactional;
}
