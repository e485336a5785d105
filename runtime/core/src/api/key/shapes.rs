//! The built-in shapes and their canonical bytes. Changing these bytes would move keys between the
//! tasks of different releases.

use std::net::IpAddr;

use compact_str::CompactString;
use uuid::Uuid;

use super::{Key, OwnedKey, Shape, SortKey, View, packed::Packed};
use crate::Time;

pub trait Sealed {}

#[inline]
fn write_counted(content: &[u8], bytes: &mut Vec<u8>) {
    bytes.extend_from_slice(&(content.len() as u64).to_le_bytes());
    bytes.extend_from_slice(content);
}

/// A zero in the content becomes 0, 1, and two zeros end it.
fn write_ended(content: &[u8], bytes: &mut SortKey) {
    let mut rest = content;
    while rest.contains(&0)
        && let Some(zero) = rest.iter().position(|&byte| byte == 0)
    {
        bytes.extend_from_slice(&rest[..=zero]);
        bytes.push(1);
        rest = &rest[zero + 1..];
    }
    bytes.extend_from_slice(rest);
    bytes.extend_from_slice(&[0, 0]);
}

fn read_ended(bytes: &mut &[u8]) -> Option<SortKey> {
    let mut content = SortKey::new();
    loop {
        content.extend_from_slice(bytes.split_off(..bytes.iter().position(|&byte| byte == 0)?)?);
        match bytes.split_off(..2)? {
            [0, 0] => return Some(content),
            _ => content.push(0),
        }
    }
}

macro_rules! sliced_shape {
    ($type:ty, $view:ty, $owned:ty, $name:literal, $bare:literal, $from_bytes:expr) => {
        impl Sealed for $type {}

        impl Shape for $type {
            type View<'a> = &'a $view;
            type Owned = $owned;

            const BARE: bool = $bare;
            const PACKS: bool = true;

            fn name() -> String {
                $name.into()
            }

            #[inline]
            fn own(view: &$view) -> $owned {
                view.into()
            }

            #[inline]
            fn lend(owned: &$owned) -> &$view {
                owned
            }

            #[inline]
            fn matches(owned: &$owned, view: &$view) -> bool {
                Self::lend(owned) == view
            }

            #[inline(always)]
            fn pack(view: &$view) -> Option<Packed> {
                Packed::new(view.as_ref())
            }

            fn unpack(packed: Packed) -> Option<$owned> {
                packed.with_bytes($from_bytes)
            }

            #[inline]
            fn write(view: &$view, bytes: &mut Vec<u8>) {
                write_counted(view.as_ref(), bytes);
            }

            fn write_sorted(view: &$view, bytes: &mut SortKey) {
                write_ended(view.as_ref(), bytes);
            }

            fn read_sorted(bytes: &mut &[u8]) -> Option<$owned> {
                read_ended(bytes).as_deref().and_then($from_bytes)
            }
        }
    };
}

sliced_shape!(String, str, CompactString, "text", true, |bytes| CompactString::from_utf8(bytes)
    .ok());
sliced_shape!(Vec<u8>, [u8], Vec<u8>, "bytes", false, |bytes| Some(bytes.to_vec()));

macro_rules! copied_shapes {
    ($($type:ty, $bare:literal, |$key:pat_param| $bytes:expr, $sorted:expr, $unsorted:expr;)*) => {$(
        impl Sealed for $type {}

        impl Shape for $type {
            type View<'a> = Self;
            type Owned = Self;

            const BARE: bool = $bare;

            fn name() -> String {
                stringify!($type).into()
            }

            #[inline]
            fn own(view: Self) -> Self {
                view
            }

            #[inline]
            fn lend(owned: &Self) -> Self {
                *owned
            }

            #[inline]
            fn matches(owned: &Self, view: Self) -> bool {
                owned.eq(&view)
            }

            #[inline]
            fn write($key: Self, bytes: &mut Vec<u8>) {
                bytes.extend_from_slice(&$bytes);
            }

            #[inline]
            fn write_sorted($key: Self, bytes: &mut SortKey) {
                bytes.extend_from_slice(&$sorted);
            }

            fn read_sorted(bytes: &mut &[u8]) -> Option<Self> {
                let (own, rest) = bytes.split_first_chunk()?;
                *bytes = rest;
                Some(*own).and_then($unsorted)
            }
        }

        impl Key for $type {
            type Shape = Self;

            #[inline]
            fn view(&self) -> Self {
                *self
            }
        }

        impl OwnedKey for $type {
            fn from_view(view: Self) -> Self {
                view
            }
        }
    )*};
}

fn address_bytes(address: IpAddr) -> [u8; 17] {
    let (family, octets) = match address {
        IpAddr::V4(v4) => (4, v4.to_ipv6_mapped().octets()),
        IpAddr::V6(v6) => (6, v6.octets()),
    };
    let mut bytes = [family; 17];
    bytes[1..].copy_from_slice(&octets);
    bytes
}

fn address_from([family, octets @ ..]: [u8; 17]) -> Option<IpAddr> {
    Some(if family == 4 { IpAddr::from(octets).to_canonical() } else { octets.into() })
}

macro_rules! integer_shapes {
    ($($type:ty as $wide:ty),*) => {
        copied_shapes! {$(
            $type, false, |n| (n as $wide).to_le_bytes(), (n as $wide ^ <$wide>::MIN).to_be_bytes(),
                |bytes| Self::try_from(<$wide>::from_be_bytes(bytes) ^ <$wide>::MIN).ok();
        )*}
    };
}

integer_shapes!(u8 as u8, u16 as u16, u32 as u32, u64 as u64, u128 as u128, usize as u64);
integer_shapes!(i8 as i8, i16 as i16, i32 as i32, i64 as i64, i128 as i128, isize as i64);

copied_shapes! {
    bool, false, |flag| [u8::from(flag)], [u8::from(flag)], |[flag]: [u8; 1]| Some(flag == 1);
    char, true, |letter| u32::from(letter).to_le_bytes(), u32::from(letter).to_be_bytes(),
        |bytes| char::from_u32(u32::from_be_bytes(bytes));
    (), false, |()| [], [], |[]: [u8; 0]| Some(());
    Uuid, true, |id| id.into_bytes(), id.into_bytes(), |bytes| Some(Uuid::from_bytes(bytes));
    IpAddr, true, |address| address_bytes(address), address_bytes(address), address_from;
    Time, true, |time| time.as_micros().to_le_bytes(), (time.as_micros() ^ i64::MIN).to_be_bytes(),
        |bytes| Some(Time::from_micros(i64::from_be_bytes(bytes) ^ i64::MIN));
}

impl<S: Shape> Sealed for Option<S> {}

impl<S: Shape> Shape for Option<S> {
    type View<'a> = Option<S::View<'a>>;
    // The array keeps `Some(None)` and `Some(())` apart from `None` in JSON.
    type Owned = Option<[S::Owned; 1]>;

    fn name() -> String {
        format!("optional {}", S::name())
    }

    fn own(view: Self::View<'_>) -> Self::Owned {
        view.map(|view| [S::own(view)])
    }

    fn lend(owned: &Self::Owned) -> Self::View<'_> {
        owned.as_ref().map(|[owned]| S::lend(owned))
    }

    fn matches(owned: &Self::Owned, view: Self::View<'_>) -> bool {
        match (owned, view) {
            (Some([owned]), Some(view)) => S::matches(owned, view),
            (owned, view) => owned.is_none() && view.is_none(),
        }
    }

    fn write(view: Self::View<'_>, bytes: &mut Vec<u8>) {
        bytes.push(u8::from(view.is_some()));
        if let Some(view) = view {
            S::write(view, bytes);
        }
    }

    fn write_sorted(view: Self::View<'_>, bytes: &mut SortKey) {
        bytes.push(u8::from(view.is_some()));
        view.into_iter().for_each(|view| S::write_sorted(view, bytes));
    }

    fn read_sorted(bytes: &mut &[u8]) -> Option<Self::Owned> {
        Some(if *bytes.split_off_first()? == 0 { None } else { Some([S::read_sorted(bytes)?]) })
    }
}

macro_rules! tuple_shapes {
    ($(($($part:ident $at:tt),*))*) => {$(
        impl<$($part: Shape),*> Sealed for ($($part,)*) {}

        impl<$($part: Shape),*> Shape for ($($part,)*) {
            type View<'a> = ($($part::View<'a>,)*);
            type Owned = ($($part::Owned,)*);

            fn name() -> String {
                format!("({})", [$($part::name()),*].join(", "))
            }

            #[inline]
            fn own(view: Self::View<'_>) -> Self::Owned {
                ($($part::own(view.$at),)*)
            }

            #[inline]
            fn lend(owned: &Self::Owned) -> Self::View<'_> {
                ($($part::lend(&owned.$at),)*)
            }

            #[inline]
            fn matches(owned: &Self::Owned, view: Self::View<'_>) -> bool {
                $($part::matches(&owned.$at, view.$at))&&*
            }

            #[inline]
            fn write(view: Self::View<'_>, bytes: &mut Vec<u8>) {
                $($part::write(view.$at, bytes);)*
            }

            #[inline]
            fn write_sorted(view: Self::View<'_>, bytes: &mut SortKey) {
                $($part::write_sorted(view.$at, bytes);)*
            }

            fn read_sorted(bytes: &mut &[u8]) -> Option<Self::Owned> {
                Some(($($part::read_sorted(bytes)?,)*))
            }
        }

        impl<$($part: Key),*> Key for ($($part,)*) {
            type Shape = ($($part::Shape,)*);

            #[inline]
            fn view(&self) -> View<'_, Self::Shape> {
                ($(self.$at.view(),)*)
            }
        }

        impl<$($part: OwnedKey),*> OwnedKey for ($($part,)*) {
            fn from_view(view: View<'_, Self::Shape>) -> Self {
                ($($part::from_view(view.$at),)*)
            }
        }
    )*};
}

tuple_shapes! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}
