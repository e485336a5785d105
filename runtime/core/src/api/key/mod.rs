//! Keys: what `fields` groups by and a state is looked up by.
//!
//! Keys of one shape have the same canonical bytes, so they go to the same task on any machine and
//! in any release.

use std::{borrow::Cow, rc::Rc, sync::Arc};

use compact_str::CompactString;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

pub use self::sorted::SortKey;

pub(crate) mod packed;
mod shapes;
mod sorted;

/// Keys are hashed to this many virtual partitions, and those are dealt to a node's tasks.
pub(crate) const VIRTUAL_PARTITIONS: u64 = 4096;

/// A value that tuples can be grouped by: text, bytes, an integer, `bool`, `char`, `Uuid`,
/// `IpAddr`, [`Time`](crate::Time), and options and tuples of them. Floats are not keys.
///
/// A type of your own becomes a key by naming the shape that it is viewed as:
///
/// ```
/// use stormglass::{Key, OwnedKey};
///
/// struct UserId(u64);
///
/// impl Key for UserId {
///     type Shape = u64;
///
///     fn view(&self) -> u64 {
///         self.0
///     }
/// }
///
/// impl OwnedKey for UserId {
///     fn from_view(id: u64) -> Self {
///         Self(id)
///     }
/// }
/// ```
pub trait Key {
    /// The built-in type that this key equals. `str`, `String` and `CompactString` share `String`.
    type Shape: Shape;

    /// The key as its shape: `&str` for `String`, `&[u8]` for `Vec<u8>`, the value itself for a
    /// number, and a tuple of views for a tuple.
    fn view(&self) -> View<'_, Self::Shape>;
}

/// A key that can be made from its view, as a state's key type must.
pub trait OwnedKey: Key + Sized + 'static {
    /// The inverse of [`Key::view`].
    fn from_view(view: View<'_, Self::Shape>) -> Self;
}

/// A key of shape `S`, borrowed.
pub type View<'a, S> = <S as Shape>::View<'a>;

/// One of the built-in forms of a [`Key`]. It cannot be implemented outside Stormglass.
pub trait Shape: shapes::Sealed + 'static {
    /// The borrowed form.
    type View<'a>: Copy + std::hash::Hash;

    /// The form in which tables keep it.
    #[doc(hidden)]
    type Owned: Clone + Ord + std::hash::Hash + Send + Serialize + DeserializeOwned + 'static;

    #[doc(hidden)]
    fn name() -> String;
    #[doc(hidden)]
    fn own(view: Self::View<'_>) -> Self::Owned;
    #[doc(hidden)]
    fn lend(owned: &Self::Owned) -> Self::View<'_>;
    #[doc(hidden)]
    fn matches(owned: &Self::Owned, view: Self::View<'_>) -> bool;
    /// Appends the canonical bytes, of which none is a prefix of another key's.
    #[doc(hidden)]
    fn write(view: Self::View<'_>, bytes: &mut Vec<u8>);
    /// Appends the bytes of a [`SortKey`].
    #[doc(hidden)]
    fn write_sorted(view: Self::View<'_>, bytes: &mut SortKey);
    /// Takes what `write_sorted` appended off the front.
    #[doc(hidden)]
    fn read_sorted(bytes: &mut &[u8]) -> Option<Self::Owned>;

    /// The key in two words, if it has such a form. `unpack` takes all that this gives.
    #[doc(hidden)]
    #[inline]
    fn pack(_: Self::View<'_>) -> Option<packed::Packed> {
        None
    }
    #[doc(hidden)]
    fn unpack(_: packed::Packed) -> Option<Self::Owned> {
        None
    }

    /// Whether `pack` gives anything.
    #[doc(hidden)]
    const PACKS: bool = false;
    /// Whether the key's JSON is always a string, so that a store can show it without quotes.
    #[doc(hidden)]
    const BARE: bool = false;
}

/// The task that owns a key with this hash.
#[inline]
pub(crate) fn task_of(hash: u64, tasks: usize) -> usize {
    ((hash % VIRTUAL_PARTITIONS) * tasks as u64 / VIRTUAL_PARTITIONS) as usize
}

/// Finds the task that owns a key. Senders and a state's tasks must agree on it.
#[derive(Default)]
pub struct Router(Vec<u8>);

impl Router {
    /// XXH3-64, with seed 0, of the key's canonical bytes.
    #[inline]
    pub fn hash<S: Shape>(&mut self, key: S::View<'_>) -> u64 {
        self.0.clear();
        S::write(key, &mut self.0);
        xxhash_rust::xxh3::xxh3_64(&self.0)
    }

    #[inline]
    pub(crate) fn task<S: Shape>(&mut self, key: S::View<'_>, tasks: usize) -> usize {
        if tasks == 1 { 0 } else { task_of(self.hash::<S>(key), tasks) }
    }
}

/// The key as a store shows it: text as itself, anything else as JSON.
pub fn to_text<S: Shape>(key: &S::Owned) -> crate::Result<String> {
    if S::BARE
        && let Value::String(text) = serde_json::to_value(key)?
    {
        return Ok(text);
    }
    Ok(serde_json::to_string(key)?)
}

/// The inverse of [`to_text`].
pub fn from_text<S: Shape>(text: &str) -> crate::Result<S::Owned> {
    let key =
        if S::BARE { serde_json::from_value(text.into()) } else { serde_json::from_str(text) };
    key.map_err(|_| {
        crate::Error::permanent(format_args!("the stored key {text:?} is no {}", S::name()))
    })
}

/// The inverse of `Shape::write_sorted`.
pub fn from_sort_key<S: Shape>(mut key: &[u8]) -> S::Owned {
    S::read_sorted(&mut key).expect("the same shape wrote it")
}

/// Converts the [`SortKey`]s of one shape, for code that does not know it.
#[derive(Clone, Copy)]
pub struct KeyCodec {
    text: fn(&[u8]) -> crate::Result<String>,
    parse: fn(&str) -> crate::Result<(SortKey, u64)>,
}

impl KeyCodec {
    pub(crate) fn of<S: Shape>() -> Self {
        Self {
            text: |key| to_text::<S>(&from_sort_key::<S>(key)),
            parse: |text| {
                let (key, mut sorted) = (from_text::<S>(text)?, SortKey::new());
                S::write_sorted(S::lend(&key), &mut sorted);
                Ok((sorted, Router::default().hash::<S>(S::lend(&key))))
            },
        }
    }

    pub(crate) fn text(self, key: &[u8]) -> crate::Result<String> {
        (self.text)(key)
    }

    /// The key of this text, and the task that owns it.
    pub(crate) fn parse(self, text: &str, tasks: usize) -> crate::Result<(SortKey, usize)> {
        (self.parse)(text).map(|(key, hash)| (key, task_of(hash, tasks)))
    }
}

macro_rules! text_keys {
    ($($type:ty: $from:expr),*) => {$(
        impl Key for $type {
            type Shape = String;

            #[inline]
            fn view(&self) -> &str {
                self
            }
        }

        impl OwnedKey for $type {
            fn from_view(view: &str) -> Self {
                $from(view)
            }
        }
    )*};
}

text_keys! {
    String: Self::from,
    CompactString: Self::from,
    Box<str>: Self::from,
    Arc<str>: Self::from,
    Rc<str>: Self::from,
    Cow<'static, str>: |view: &str| Self::Owned(view.into())
}

impl Key for str {
    type Shape = String;

    #[inline]
    fn view(&self) -> &str {
        self
    }
}

impl Key for [u8] {
    type Shape = Vec<u8>;

    fn view(&self) -> &[u8] {
        self
    }
}

impl Key for Vec<u8> {
    type Shape = Self;

    fn view(&self) -> &[u8] {
        self
    }
}

impl OwnedKey for Vec<u8> {
    fn from_view(view: &[u8]) -> Self {
        view.to_vec()
    }
}

impl<K: Key + ?Sized> Key for &K {
    type Shape = K::Shape;

    #[inline]
    fn view(&self) -> View<'_, K::Shape> {
        (**self).view()
    }
}

impl<K: Key> Key for Option<K> {
    type Shape = Option<K::Shape>;

    fn view(&self) -> View<'_, Self::Shape> {
        self.as_ref().map(K::view)
    }
}

impl<K: OwnedKey> OwnedKey for Option<K> {
    fn from_view(view: View<'_, Self::Shape>) -> Self {
        view.map(K::from_view)
    }
}

#[cfg(test)]
mod tests;
