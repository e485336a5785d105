//! What `#[distributed]` adds to a plan.

use serde::{Serialize, de::DeserializeOwned};

use super::witness::{Of, of};
use crate::{Shape, engine::wire::Codec, run::Blueprint, state::logic::Machine};

pub trait Serializable: Serialize + DeserializeOwned {}

impl<T: Serialize + DeserializeOwned> Serializable for T {}

/// What waits in the queues of a state.
pub fn keyed_item<S: Shape, X: Machine<S>>(_: Of<(S, X)>) -> Of<(S::Owned, X::Item)> {
    of()
}

pub fn codec<T: Serializable + Send + 'static>(_: Of<T>) -> Codec {
    Codec::of::<T>()
}

impl<S> Blueprint<S> {
    #[must_use]
    pub fn distributed<const N: usize>(mut self, codecs: [(usize, Codec); N]) -> Self {
        self.plan.codecs = Some(codecs.into());
        self
    }
}
