//! The refusals that every store words alike. All are permanent.

use crate::Error;

/// Another process has claimed the store since this one did.
pub fn fenced() -> Error {
    Error::permanent("another run has taken over this state, so this one must stop")
}

/// A call came before `claim`.
pub fn unclaimed() -> Error {
    Error::permanent("the store was used before `claim`")
}

/// The store was laid out by a later version of its connector.
pub fn newer_layout(found: impl std::fmt::Display, known: impl std::fmt::Display) -> Error {
    Error::permanent(format_args!(
        "the state has layout version {found}, from a newer Stormglass; this one reads version \
         {known}"
    ))
}
