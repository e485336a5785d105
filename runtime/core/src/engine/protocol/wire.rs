//! Messages and tuples as bytes, between the processes of one run. The format is CBOR, which
//! describes itself, so that any serde attribute works. It is never stored.

use serde::{Serialize, de::DeserializeOwned};

use super::batch::{Batch, Parcel};
use crate::api::{Error, Result, type_name};

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes).map_err(Error::permanent)?;
    Ok(bytes)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    // Borrowed text must fit the buffer.
    ciborium::de::from_reader_with_buffer(bytes, &mut vec![0; bytes.len()])
        .map_err(Error::permanent)
}

/// Packs and unpacks the batches of one type of tuple.
#[derive(Clone, Copy)]
pub struct Codec {
    pack: fn(&mut dyn Parcel) -> Result<Vec<u8>>,
    unpack: fn(&[u8]) -> Result<Box<dyn Parcel>>,
}

impl Codec {
    pub fn of<T: Serialize + DeserializeOwned + Send + 'static>() -> Self {
        fn blame<T>(error: Error) -> Error {
            error.context(format_args!("`{}` cannot cross between processes", type_name::<T>()))
        }
        Self {
            pack: |parcel| {
                let batch = Batch::<T>::of(parcel);
                let bytes = encode(batch).map_err(blame::<T>);
                batch.clear();
                bytes
            },
            unpack: |bytes| Ok(Box::new(decode::<Batch<T>>(bytes).map_err(blame::<T>)?)),
        }
    }

    /// Leaves the parcel empty.
    pub fn pack(codec: Option<Self>, parcel: &mut dyn Parcel) -> Result<Vec<u8>> {
        (codec.ok_or_else(local_only)?.pack)(parcel)
    }

    pub fn unpack(codec: Option<Self>, bytes: &[u8]) -> Result<Box<dyn Parcel>> {
        (codec.ok_or_else(local_only)?.unpack)(bytes)
    }
}

fn local_only() -> Error {
    Error::permanent("an edge that is to stay in its process has left it")
}
