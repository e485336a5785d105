//! Who may write. The server keeps a lease beside the head, and a write must present a match.

use std::hash::{BuildHasher, RandomState};

use stormglass_core::{Error, Result, store::refusal};

/// A claim on a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Lease {
    /// Drawn at random by each claim.
    pub owner: i64,
    /// Grows with each claim and commit, so a server that has forgotten one gives itself away.
    pub sequence: i64,
}

impl Lease {
    /// Stands in for a lease where a state is only looked at.
    pub const READER: Self = Self { owner: 0, sequence: -1 };

    /// Checks the server's lease against ours, and returns it. It may be ahead, after a write
    /// whose answer was lost.
    pub fn verify(self, stored: Option<Self>) -> Result<Self> {
        match stored {
            None => Err(lost("the whole state is gone")),
            Some(stored) if stored.sequence < self.sequence => {
                Err(lost("it has gone back to before a commit that it had confirmed"))
            }
            Some(stored) if stored.owner != self.owner => Err(refusal::fenced()),
            Some(stored) => Ok(stored),
        }
    }
}

/// The error for a server that has lost data in this way.
pub fn lost(how: &str) -> Error {
    Error::permanent(format_args!(
        "the server has lost data: {how}. It was flushed, restarted without persistence, or \
         allowed to evict"
    ))
}

/// A number that differs between calls, processes and hosts: the system seeds `RandomState`.
pub fn random() -> u64 {
    RandomState::new().hash_one(())
}
