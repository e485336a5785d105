//! The three delivery guarantees.

use std::fmt;

/// How often a tuple takes effect when things fail. A stronger guarantee compares greater.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Semantics {
    /// A tuple may be lost, and is never repeated
    AtMostOnce,
    /// A tuple may be repeated, and is never lost
    AtLeastOnce,
    /// States and sinks reflect each tuple once
    ExactlyOnce,
}

impl fmt::Display for Semantics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::AtMostOnce => "at most once",
            Self::AtLeastOnce => "at least once",
            Self::ExactlyOnce => "exactly once",
        })
    }
}
