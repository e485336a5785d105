//! A key of any shape, as bytes that are ordered as the keys are.

use std::{cmp::Ordering, ops::Deref};

use compact_bytes::CompactBytes;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SortKey(CompactBytes);

impl SortKey {
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    #[inline]
    pub fn from_slice(bytes: &[u8]) -> Self {
        Self(CompactBytes::new(bytes))
    }

    #[inline]
    pub fn push(&mut self, byte: u8) {
        self.0.push(byte);
    }

    #[inline]
    pub fn extend_from_slice(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Its first eight bytes, as a number that is ordered as they are.
    #[inline]
    pub fn lead(&self) -> u64 {
        u64::from_be_bytes(std::array::from_fn(|at| self.get(at).copied().unwrap_or(0)))
    }

    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl Deref for SortKey {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Ord for SortKey {
    /// The first word mostly decides, which spares a call of `memcmp`.
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let word = |key: &Self| key.first_chunk().copied().map(u64::from_be_bytes);
        match word(self).zip(word(other)) {
            Some((own, others)) if own != others => own.cmp(&others),
            _ => (**self).cmp(other),
        }
    }
}

impl PartialOrd for SortKey {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
