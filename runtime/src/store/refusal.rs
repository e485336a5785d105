//! The refusals that every store words alike. All are permanent.

use crate::Error;

pub(super) fn fenced() -> Error {
    Error::permanent("another run has taken over this state, so this one must stop")
}

pub(super) fn unclaimed() -> Error {
    Error::permanent("the store was used before `claim`")
}

#[cfg(any(feature = "memcached", feature = "postgres", feature = "redis", feature = "sqlite"))]
pub(super) fn newer_layout(found: impl std::fmt::Display, known: impl std::fmt::Display) -> Error {
    Error::permanent(format_args!(
        "the state has layout version {found}, from a newer Stormglass; this one reads version \
         {known}"
    ))
}
