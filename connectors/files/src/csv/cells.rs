//! A row's cells as serde sees them. A cell is read as the type of its field, or the row is bad,
//! with the column and the cause: no cell is guessed at.

use std::{borrow::Cow, cell::Cell as Slot, fmt, str::FromStr};

use serde::{
    Deserializer,
    de::{self, DeserializeOwned, DeserializeSeed, MapAccess, Visitor, value::StrDeserializer},
    forward_to_deserialize_any,
};
use stormglass_core::{Decimal, Error, Time};

use crate::{Spelling, row::Excerpt};

#[derive(Debug)]
pub(super) enum Fault {
    /// The header lacks this field, so no row can be read.
    NoColumn(&'static str),
    Bad(String),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoColumn(field) => write!(f, "`{field}` is missing"),
            Self::Bad(reason) => f.write_str(reason),
        }
    }
}

impl std::error::Error for Fault {}

impl de::Error for Fault {
    fn custom<T: fmt::Display>(reason: T) -> Self {
        Self::Bad(reason.to_string())
    }

    fn missing_field(field: &'static str) -> Self {
        Self::NoColumn(field)
    }
}

/// The columns that a row type asks for.
#[derive(Clone, Copy)]
pub(super) enum Wanted {
    Fields(&'static [&'static str]),
    /// It is a map, or has a flattened field.
    Any,
}

impl Wanted {
    pub fn of<T: DeserializeOwned>() -> stormglass_core::Result<Self> {
        let wanted = Slot::new(None);
        _ = T::deserialize(Probe(&wanted));
        wanted.get().ok_or_else(|| {
            let name = std::any::type_name::<T>();
            Error::permanent(format_args!(
                "a CSV row is a struct or a map, and `{name}` is neither"
            ))
        })
    }
}

/// Notes what a type asks for, and gives it nothing.
struct Probe<'a>(&'a Slot<Option<Wanted>>);

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Fault> {
        Err(Fault::Bad(String::new()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.0.set(Some(Wanted::Any));
        self.deserialize_any(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        self.0.set(Some(Wanted::Fields(fields)));
        self.deserialize_any(visitor)
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct enum identifier ignored_any
    }
}

pub(super) struct Column<'a> {
    pub index: usize,
    pub field: &'a str,
    /// Whether the file's first rows have a decimal comma in it.
    pub has_commas: bool,
    /// Whether they have mostly small numbers in it.
    pub has_seconds: bool,
}

pub(super) struct RowReader<'a> {
    /// The columns that are yet to be read.
    pub columns: &'a [Column<'a>],
    pub cells: &'a [Cow<'a, str>],
    pub spelling: &'a Spelling,
}

impl RowReader<'_> {
    #[inline]
    pub fn read<T: DeserializeOwned>(self) -> Result<T, Fault> {
        T::deserialize(de::value::MapAccessDeserializer::new(self))
    }
}

impl<'de> MapAccess<'de> for RowReader<'_> {
    type Error = Fault;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        key: K,
    ) -> Result<Option<K::Value>, Fault> {
        self.columns.first().map(|it| key.deserialize(StrDeserializer::new(it.field))).transpose()
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, value: V) -> Result<V::Value, Fault> {
        let Some(column) = self.columns.split_off_first() else {
            return Err(Fault::Bad("a value was asked for after the last column".into()));
        };
        let text = self.cells.get(column.index).map_or("", |cell| cell);

        value
            .deserialize(Cell { text, spelling: self.spelling, column })
            .map_err(|fault| Fault::Bad(format!("column `{}`: {fault}", column.field)))
    }
}

struct Cell<'a> {
    text: &'a str,
    spelling: &'a Spelling,
    column: &'a Column<'a>,
}

impl Cell<'_> {
    #[cold]
    fn is_not(&self, what: impl fmt::Display) -> Fault {
        Fault::Bad(match self.text {
            "" => format!("it is empty, but must be {what}"),
            text => format!("{} is not {what}", Excerpt(text)),
        })
    }

    #[inline]
    fn float<F: FromStr + Copy + Into<f64>>(&self) -> Result<F, Fault> {
        // One NaN would turn every sum that it enters into NaN.
        self.number(|text| text.parse::<F>().ok().filter(|&number| number.into().is_finite()))
    }

    /// Gives `parse` the text with a decimal point, and nothing between its thousands.
    #[inline]
    fn number<N>(&self, parse: impl FnOnce(&str) -> Option<N>) -> Result<N, Fault> {
        let (text, Spelling { thousands, decimal_comma, .. }) =
            (self.text.trim_ascii(), self.spelling);
        let parsed = match thousands.is_some() || *decimal_comma {
            true => self.respelt().and_then(|text| parse(&text)),
            false if self.column.has_commas && may_be_thousands(text) => None,
            false if text.starts_with('−') => self.respelt().and_then(|text| parse(&text)),
            false => parse(text),
        };
        parsed.ok_or_else(|| self.is_no_number())
    }

    /// `None` if it has a mark that the spelling does not allow, or one in the wrong place.
    fn respelt(&self) -> Option<String> {
        let (text, Spelling { thousands, decimal_comma, .. }) =
            (self.text.trim_ascii(), self.spelling);
        let text = text.replacen('−', "-", 1);
        let (whole, fraction) = match text.split_once(if *decimal_comma { ',' } else { '.' }) {
            Some((whole, fraction)) => (whole, [".", fraction]),
            None => (&*text, [""; 2]),
        };
        let is_separator = |it: char| match *thousands {
            Some(' ') => matches!(it, ' ' | '\u{A0}' | '\u{202F}'),
            Some('\'') => matches!(it, '\'' | '’'),
            other => other == Some(it),
        };
        let groups = Vec::from_iter(whole.split(is_separator));
        // India has pairs of digits above the first three.
        let is_grouped = match &groups[..] {
            [first, middle @ .., last] => {
                (1..=3).contains(&first.trim_start_matches(['-', '+', '0']).len())
                    && middle.iter().all(|group| matches!(group.len(), 2 | 3))
                    && last.len() == 3
            }
            _ => true,
        };
        let whole = groups.concat();
        (is_grouped && !whole.contains(['.', ','])).then(|| whole + fraction[0] + fraction[1])
    }

    #[cold]
    fn is_no_number(&self) -> Fault {
        let (text, Spelling { thousands, decimal_comma, .. }) =
            (self.text.trim_ascii(), self.spelling);
        self.is_not(match (thousands, decimal_comma) {
            (Some(_), _) if self.respelt().is_none() => "a number with that thousands separator",
            (None, true) => "a number with a decimal comma and no thousands separator; name one with `--thousands`",
            (None, false) if text.contains(',') => {
                "a number: its comma may be a thousands separator, or a decimal comma; say which with \
                 `--thousands ,` or `--decimal-comma`"
            }
            (None, false) if self.column.has_commas && may_be_thousands(text) => {
                "a number: its column has decimal commas, so its point may be a thousands separator, \
                 which takes `--thousands .`"
            }
            (None, false) if text.replace([' ', '\u{A0}', '\u{202F}', '\'', '’'], "").parse::<f64>().is_ok() && text.parse::<f64>().is_err() => {
                "a number; name what stands between its thousands with `--thousands`"
            }
            _ if text.parse::<f64>().is_ok_and(f64::is_finite) => "a number that fits its field",
            _ => "a number",
        })
    }

    /// A whole number, also as `12.0` or `12.00`, which is how pandas and spreadsheets may save one.
    /// `12.000` could be twelve thousand.
    #[inline]
    fn whole<N: FromStr>(&self) -> Option<N> {
        let parse = |text: &str| {
            text.parse()
                .ok()
                .or_else(|| text.strip_suffix(".0").or(text.strip_suffix(".00"))?.parse().ok())
        };
        let plain =
            if self.spelling.thousands == Some('.') { None } else { parse(self.text.trim_ascii()) };
        plain.or_else(|| parse(&self.respelt()?))
    }

    /// The text of a time. A number keeps all its digits, which it would not by way of a float.
    #[inline]
    fn time(&self) -> Cow<'_, str> {
        if let Some(number) = self
            .spelling
            .thousands
            .and_then(|_| self.respelt())
            .filter(|it| it.parse::<f64>().is_ok())
        {
            return number.into();
        }
        let digits = self.text.bytes().take_while(u8::is_ascii_digit).count();
        if digits > 10 || !matches!(self.text.as_bytes().get(digits), None | Some(b'.' | b',')) {
            return self.text.into();
        }
        let text = if self.spelling.decimal_comma {
            self.text.replacen(',', ".", 1).into()
        } else {
            Cow::from(self.text)
        };
        // Zeros before it make it plain seconds.
        let is_seconds = digits == 5 && self.column.has_seconds && !self.spelling.times.is_spelt();
        if is_seconds { format!("0{text}").into() } else { text }
    }
}

/// How R, pandas, spreadsheets and databases write that there is no value.
fn is_missing(text: &str) -> bool {
    let words = ["NA", "N/A", "#N/A", "<NA>", "NaN", "NaT", "null", "None", "nil", "\\N", "-"];
    words.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// Whether `T` is an option of something that no such word could be a value of.
#[inline]
fn is_optional_figure<T>() -> bool {
    macro_rules! any {
        ($($type:ty),*) => { $(typeid::of::<T>() == typeid::of::<Option<$type>>())||* };
    }
    any!(
        f64, f32, Decimal, Time, bool, i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128,
        usize
    )
}

/// Whether a `Decimal` holds this number as it is. Its own parser would round, and skip `_`.
#[inline]
fn fits_decimal(text: &str) -> bool {
    let is_plain = |byte: u8| matches!(byte, b'0'..=b'9' | b'.' | b'-');
    if text.len() <= Decimal::MAX_SCALE as usize && text.bytes().all(is_plain) {
        return true;
    }
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, ""));
    !text.contains('_')
        && Decimal::from_str_exact(digits).is_ok()
        && (exponent.is_empty() || Decimal::from_scientific(text).is_ok())
}

/// Whether the text is like `1.250`.
fn may_be_thousands(text: &str) -> bool {
    text.split_once('.').is_some_and(|(_, fraction)| fraction.len() == 3)
}

macro_rules! integers {
    ($($deserialize:ident $visit:ident $type:ty,)*) => {$(
        #[inline]
        fn $deserialize<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
            visitor.$visit(self.whole().ok_or_else(|| {
                let (min, max) = (<$type>::MIN, <$type>::MAX);
                let is_grouped = self.spelling.thousands.is_none() && self.text.contains([',', '.', ' ', '\'']);
                let hint = if is_grouped { "; name a thousands separator with `--thousands`" } else { "" };
                self.is_not(format_args!("a whole number from {min} to {max}{hint}"))
            })?)
        }
    )*};
}

macro_rules! texts {
    ($($deserialize:ident)*) => {$(
        #[inline]
        fn $deserialize<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
            visitor.visit_str(self.text)
        }
    )*};
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = Fault;

    /// For a type that takes whatever comes, such as a flattened field.
    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        // A `Decimal` asks for anything, and would lose digits by way of a float.
        if typeid::of::<V::Value>() == typeid::of::<Decimal>() {
            return self.number(|text| {
                fits_decimal(text).then(|| visitor.visit_str::<Fault>(text).ok())?
            });
        }
        if typeid::of::<V::Value>() == typeid::of::<Time>() {
            return visitor.visit_str(&self.time());
        }
        let digits = self.text.strip_prefix('-').unwrap_or(self.text).as_bytes();
        // A leading zero marks a code, such as 007.
        let is_code = matches!(digits, [b'0', b'0'..=b'9', ..]);
        if !is_code && digits.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b',')) {
            if let Ok(whole) = self.text.parse() {
                return visitor.visit_i64(whole);
            }
            if let (true, Ok(number)) = (self.text.contains(['.', ',']), self.float()) {
                return visitor.visit_f64(number);
            }
        }
        visitor.visit_str(self.text)
    }

    integers! {
        deserialize_i8 visit_i8 i8, deserialize_i16 visit_i16 i16, deserialize_i32 visit_i32 i32,
        deserialize_i64 visit_i64 i64, deserialize_i128 visit_i128 i128,
        deserialize_u8 visit_u8 u8, deserialize_u16 visit_u16 u16, deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64, deserialize_u128 visit_u128 u128,
    }

    texts!(deserialize_char deserialize_str deserialize_string deserialize_identifier);
    texts!(deserialize_bytes deserialize_byte_buf deserialize_ignored_any);

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_f32(self.float()?)
    }

    #[inline]
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_f64(self.float()?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let is = |words: [&str; 3]| words.iter().any(|word| self.text.eq_ignore_ascii_case(word));
        match (is(["true", "yes", "1"]), is(["false", "no", "0"])) {
            (false, false) => Err(self.is_not("true or false")),
            (truth, _) => visitor.visit_bool(truth),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let is_none =
            self.text.is_empty() || is_optional_figure::<V::Value>() && is_missing(self.text);
        if is_none { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        visitor.visit_enum(StrDeserializer::new(self.text))
    }

    forward_to_deserialize_any!(unit unit_struct seq tuple tuple_struct map struct);
}
