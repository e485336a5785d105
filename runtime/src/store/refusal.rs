//! The refusals that every store words alike. All are permanent.

use std::fmt::Display;

use crate::Error;

pub(super) fn fenced() -> Error {
    Error::permanent("another run has taken over this state, so this one must stop")
}

pub(super) fn unclaimed() -> Error {
    Error::permanent("the store was used before `claim`")
}

pub(super) fn newer_layout(found: impl Display, known: impl Display) -> Error {
    Error::permanent(format_args!(
        "the state has layout version {found}, from a newer Stormglass; this one reads version \
         {known}"
    ))
}
