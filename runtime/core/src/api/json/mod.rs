//! Values as JSON, from which each comes back equal.
//!
//! An ordinary value is what `serde_json` would write. What JSON lacks is an object with one key:
//!
//! | Key | Holds |
//! |---|---|
//! | `$sg.some` | the inside of a `Some` that would read as `None` |
//! | `$sg.float` | `"NaN"`, `"inf"` or `"-inf"` |
//! | `$sg.map`, `$sg.bytes` | a map's pairs; the bytes. Only where the plain form would not read back. |
//! | `$sg.raw` | the text of a `RawValue` that has one of these keys |

pub mod entries;
pub mod loss;
mod read;
mod write;

use std::{cell::Cell, fmt::Display};

use serde::{Serialize, de::DeserializeOwned};

use self::{read::Node, write::Writer};
use crate::{Error, Result, type_name};

/// Starts each key that has a meaning here.
const RESERVED: &str = "$sg.";
const SOME: &str = "$sg.some";
const FLOAT: &str = "$sg.float";
const MAP: &str = "$sg.map";
const RAW: &str = "$sg.raw";
const BYTES: &str = "$sg.bytes";
/// Starts the names of serde_json's own types, such as `RawValue`.
const VERBATIM: &str = "$serde_json::";

/// A value as the JSON that a store keeps.
///
/// # Errors
///
/// If it nests more than 127 levels deep, or serde could not read it back.
pub fn encode<V: Serialize + DeserializeOwned>(value: &V) -> Result<String> {
    let (mut json, write) = (String::new(), |writer: &mut Writer| value.serialize(writer));
    encode_with(&write, |node| V::deserialize(node).map(drop), &mut json).map(|()| json)
}

/// A value as JSON that loses nothing of it. An ordinary value is written as by `serde_json`, and a
/// float that is not finite, say, as `{"$sg.float":"NaN"}`.
///
/// # Errors
///
/// If it nests more than 127 levels deep.
pub fn to_json<V: Serialize>(value: &V) -> Result<String> {
    let mut json = String::new();
    append_json(value, &mut json).map(|()| json)
}

/// Appends what [`to_json`] gives.
///
/// # Errors
///
/// As that does. Nothing is appended then.
pub fn append_json<V: Serialize>(value: &V, text: &mut String) -> Result<()> {
    encode_with(&|writer| value.serialize(writer), |_| Ok(()), text)
}

fn encode_with(
    write: &dyn Fn(&mut Writer) -> serde_json::Result<()>,
    read: fn(Node<'_>) -> serde_json::Result<()>,
    text: &mut String,
) -> Result<()> {
    let refuse = |why| Error::permanent(format_args!("a value cannot be stored as JSON: {why}"));
    let mut writer = Writer::new(false);
    write(&mut writer).map_err(refuse)?;
    // Serde buffers the fields of `flatten` and of tagged enums, and then cannot tell "1" from 1.
    let buffered = Cell::new(false);
    let reads_back = |json: &str| read(Node::new(json, &buffered)).is_ok() && !buffered.get();
    if writer.is_wrong || writer.is_doubtful && !reads_back(writer.json()?) {
        entries::begin_again();
        writer = Writer::new(true);
        write(&mut writer).map_err(refuse)?;
        read(Node::new(writer.json()?, &buffered)).map_err(refuse)?;
    }
    writer.json().map(|json| text.push_str(json))
}

/// The inverse of [`encode`].
pub fn decode<V: DeserializeOwned>(json: &str) -> Result<V> {
    V::deserialize(Node::new(json, &Cell::new(false))).map_err(|it| misfit(type_name::<V>, &it))
}

fn misfit(name: fn() -> String, error: &dyn Display) -> Error {
    Error::permanent(format_args!("a stored value is no `{}` ({error})", name()))
}
