//! Serde's data model to JSON text.

use std::{cell::RefCell, mem};

use serde::{
    Serialize, Serializer,
    ser::{self, Error as _},
};
use serde_json::{Error, Result};

use super::{BYTES, FLOAT, MAP, RAW, RESERVED, SOME, VERBATIM, entries::ENTRIES};

/// As deep as serde_json reads, so that users' own tools can.
const MAX_DEPTH: usize = 127;

/// A larger buffer is not kept for the next value.
const LARGEST_SPARE: usize = 32 << 20;

thread_local! {
    /// A value is written here and then copied, so that it has no room to spare.
    static SPARES: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

pub struct Writer {
    text: Vec<u8>,
    /// Whether maps and bytes take their own forms.
    is_explicit: bool,
    depth: usize,
    /// Whether a map has a key that an object cannot have.
    pub is_wrong: bool,
    /// Whether something was written that only its type tells from another.
    pub is_doubtful: bool,
}

/// A list or an object that is being written.
pub struct Open<'a> {
    writer: &'a mut Writer,
    /// Where its content starts.
    start: usize,
    end: &'static str,
}

impl Writer {
    pub fn new(is_explicit: bool) -> Self {
        let text =
            SPARES.try_with(|spares| spares.borrow_mut().pop()).ok().flatten().unwrap_or_default();
        Self { text, is_explicit, depth: 0, is_wrong: false, is_doubtful: false }
    }

    pub fn json(&self) -> crate::Result<&str> {
        Ok(simdutf8::basic::from_utf8(&self.text)?)
    }

    fn quoted(&mut self, text: &str) {
        json_escape_simd::escape_into(text, &mut self.text);
    }

    #[inline]
    fn push(&mut self, text: &str) {
        self.text.extend_from_slice(text.as_bytes());
    }

    fn plain(&mut self, value: &(impl Serialize + ?Sized)) -> Result<()> {
        serde_json::to_writer(&mut self.text, value)
    }

    /// Writes `{"name":`, if there is a name, and then `start`. `end` closes both.
    fn open(&mut self, name: Option<&str>, start: &str, end: &'static str) -> Result<Open<'_>> {
        self.depth += end.len();
        if self.depth > MAX_DEPTH {
            return Err(Error::custom(format_args!("it nests more than {MAX_DEPTH} levels deep")));
        }
        if let Some(name) = name {
            self.push("{");
            self.quoted(name);
            self.push(":");
        }
        self.push(start);
        Ok(Open { start: self.text.len(), writer: self, end })
    }

    fn wrap_some(&mut self, start: usize) -> Result<()> {
        let inside = &self.text[start..];
        if inside == b"null" || inside.get(2..).is_some_and(|it| it.starts_with(SOME.as_bytes())) {
            let inside = self.text.split_off(start);
            let open = self.open(Some(SOME), "", "}")?;
            open.writer.text.extend(inside);
            return open.close();
        }
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.text.capacity() <= LARGEST_SPARE {
            self.text.clear();
            _ = SPARES.try_with(|spares| spares.borrow_mut().push(mem::take(&mut self.text)));
        }
    }
}

#[inline]
fn unreserved(name: &str) -> Result<&str> {
    match name.starts_with(RESERVED) {
        true => Err(Error::custom(format_args!("a name may not start with `{RESERVED}`"))),
        false => Ok(name),
    }
}

impl Open<'_> {
    /// Gives where the next item starts.
    #[inline]
    fn comma(&mut self) -> usize {
        if self.writer.text.len() > self.start {
            self.writer.push(",");
        }
        self.writer.text.len()
    }

    #[inline(always)]
    fn name(&mut self, name: &str) -> Result<()> {
        if !self.end.is_empty() {
            self.comma();
            // For the name of a field, the compiler knows this.
            match name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                true => ["\"", name, "\""].into_iter().for_each(|text| self.writer.push(text)),
                false => self.writer.quoted(unreserved(name)?),
            }
            self.writer.push(":");
        }
        Ok(())
    }

    fn end_key(&mut self, start: usize) {
        let Writer { text, is_explicit, is_wrong, is_doubtful, .. } = &mut *self.writer;
        if *is_explicit {
            text.insert(start, b'[');
            return text.push(b',');
        }
        match text[start] {
            b'"' => *is_wrong |= text[start + 1..].starts_with(RESERVED.as_bytes()),
            b'[' | b'{' | b'n' => *is_wrong = true,
            _ => {
                text.insert(start, b'"');
                text.push(b'"');
                *is_doubtful = true;
            }
        }
        text.push(b':');
    }

    fn close(self) -> Result<()> {
        // A verbatim value comes as one field, which holds its JSON as text.
        if self.end.is_empty() {
            let json: String = serde_json::from_slice(&self.writer.text.split_off(self.start))?;
            if json.contains(&format!("\"{RESERVED}")) {
                let open = self.writer.open(Some(RAW), "", "}")?;
                open.writer.plain(&json)?;
                return open.close();
            }
            self.writer.push(&json);
        }
        self.writer.push(self.end);
        self.writer.depth -= self.end.len();
        Ok(())
    }
}

macro_rules! plain {
    ($($method:ident: $type:ty),*) => {$(
        fn $method(self, value: $type) -> Result<()> {
            self.plain(&value)
        }
    )*};
}

impl<'a> Serializer for &'a mut Writer {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Open<'a>;
    type SerializeTuple = Open<'a>;
    type SerializeTupleStruct = Open<'a>;
    type SerializeTupleVariant = Open<'a>;
    type SerializeMap = Open<'a>;
    type SerializeStruct = Open<'a>;
    type SerializeStructVariant = Open<'a>;

    plain!(serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64);
    plain!(serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64);
    plain!(serialize_bool: bool, serialize_char: char);

    fn serialize_str(self, text: &str) -> Result<()> {
        self.quoted(text);
        Ok(())
    }

    fn serialize_i128(self, value: i128) -> Result<()> {
        self.is_doubtful = true;
        self.plain(&value)
    }

    fn serialize_u128(self, value: u128) -> Result<()> {
        self.is_doubtful = true;
        self.plain(&value)
    }

    fn serialize_f32(self, value: f32) -> Result<()> {
        // Serde may read it as an `f64` first, which rounds twice.
        let survives = |text: String| text.parse::<f64>().is_ok_and(|wide| wide as f32 == value);
        match value.is_finite() && survives(format!("{value:e}")) {
            true => self.plain(&value),
            false => self.serialize_f64(value.into()),
        }
    }

    fn serialize_f64(self, value: f64) -> Result<()> {
        if value.is_finite() {
            return self.plain(&value);
        }
        let open = self.open(Some(FLOAT), "", "}")?;
        open.writer.plain(&value.to_string())?;
        open.close()
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<()> {
        if !self.is_explicit {
            self.is_doubtful = true;
            return self.plain(bytes);
        }
        let open = self.open(Some(BYTES), "", "}")?;
        open.writer.plain(bytes)?;
        open.close()
    }

    fn serialize_none(self) -> Result<()> {
        self.plain(&())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        let start = self.text.len();
        value.serialize(&mut *self)?;
        self.wrap_some(start)
    }

    fn serialize_unit(self) -> Result<()> {
        self.plain(&())
    }

    fn serialize_unit_struct(self, _: &str) -> Result<()> {
        self.plain(&())
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Result<()> {
        self.plain(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Result<()> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &str,
        value: &T,
    ) -> Result<()> {
        let open = self.open(Some(unreserved(variant)?), "", "}")?;
        value.serialize(&mut *open.writer)?;
        open.close()
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Open<'a>> {
        self.open(None, "[", "]")
    }

    fn serialize_tuple(self, _: usize) -> Result<Open<'a>> {
        self.open(None, "[", "]")
    }

    fn serialize_tuple_struct(self, name: &str, _: usize) -> Result<Open<'a>> {
        if name == ENTRIES { self.open(Some(name), "[", "]}") } else { self.open(None, "[", "]") }
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, variant: &str, _: usize) -> Result<Open<'a>> {
        self.open(Some(unreserved(variant)?), "[", "]}")
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Open<'a>> {
        if self.is_explicit { self.open(Some(MAP), "[", "]}") } else { self.open(None, "{", "}") }
    }

    fn serialize_struct(self, name: &str, _: usize) -> Result<Open<'a>> {
        if name.starts_with(VERBATIM) { self.open(None, "", "") } else { self.open(None, "{", "}") }
    }

    fn serialize_struct_variant(self, _: &str, _: u32, name: &str, _: usize) -> Result<Open<'a>> {
        self.open(Some(unreserved(name)?), "{", "}}")
    }
}

macro_rules! items {
    ($($trait:ident::$method:ident($($name:ident)?)),*) => {$(
        impl ser::$trait for Open<'_> {
            type Ok = ();
            type Error = Error;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result<()> {
                items!(@before self $($name)?);
                value.serialize(&mut *self.writer)
            }

            fn end(self) -> Result<()> {
                self.close()
            }
        }
    )*};
    (@before $open:ident) => { $open.comma() };
    (@before $open:ident $name:ident) => { $open.name($name)? };
}

items! {
    SerializeSeq::serialize_element(),
    SerializeTuple::serialize_element(),
    SerializeTupleStruct::serialize_field(),
    SerializeTupleVariant::serialize_field(),
    SerializeStruct::serialize_field(name),
    SerializeStructVariant::serialize_field(name)
}

impl ser::SerializeMap for Open<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        let start = self.comma();
        key.serialize(&mut *self.writer).map(|()| self.end_key(start))
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        value.serialize(&mut *self.writer)?;
        self.writer.push(if self.writer.is_explicit { "]" } else { "" });
        Ok(())
    }

    fn end(self) -> Result<()> {
        self.close()
    }
}

#[test]
fn text_is_escaped_as_by_serde_json() {
    let mut rng = fastrand::Rng::with_seed(1);
    for length in 0..2000 {
        let letter = |_| if rng.u8(..8) == 0 { rng.char(..) } else { rng.char('\0'..='\u{80}') };
        let (text, mut writer) =
            (String::from_iter((0..length % 150).map(letter)), Writer::new(false));
        writer.quoted(&text);
        assert_eq!(writer.json().unwrap(), serde_json::to_string(&text).unwrap());
    }
}
