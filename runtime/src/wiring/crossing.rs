//! Tuples that leave the process: for another one of a cluster, or for the store.

use serde::{Serialize, de::DeserializeOwned};
use stormglass_core::internal::{
    api::{decode, encode},
    logic::Machine,
    operators::state::EmitCodec,
    protocol::Codec,
};

use super::witness::{Of, of};
use crate::Shape;

pub trait Serializable: Serialize + DeserializeOwned {}

impl<T: Serialize + DeserializeOwned> Serializable for T {}

/// What waits in the queues of a state.
pub fn keyed_item<S: Shape, X: Machine<S>>(_: Of<(S, X)>) -> Of<(S::Owned, X::Item)> {
    of()
}

pub fn codec<T: Serializable + Send + 'static>(_: Of<T>) -> Codec {
    Codec::of::<T>()
}

pub fn emit_codec<T: Serializable>(_: Of<T>) -> Option<EmitCodec<T>> {
    Some(EmitCodec { encode: |tuple| encode(tuple).map(Some), decode })
}
