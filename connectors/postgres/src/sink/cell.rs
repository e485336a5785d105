//! Which columns take which fields, and a value as `COPY` reads it. What the server would round, cut
//! or refuse is refused here, before its batch commits.

use std::fmt::Write;

use stormglass_core::{Error, Result, Time};
use stormglass_kit::{
    columns::Kind,
    value::{Value, unscaled},
};

/// The server has no year 0.
const YEAR_1: Time = Time::from_secs(-62_135_596_800);

/// A column of the table.
pub(super) struct Place {
    pub name: String,
    /// As the user wrote it, and the catalogue's name of it or of its domain's base.
    pub declared: String,
    pub base: String,
    /// The catalogue's code for a length or a precision.
    pub modifier: Option<usize>,
    /// Those of an enum.
    pub labels: Vec<String>,
}

/// The type of a new column.
pub(super) fn type_for(kind: Kind) -> &'static str {
    match kind {
        Kind::Bool => "boolean",
        Kind::Signed(..=16) | Kind::Unsigned(8) => "smallint",
        Kind::Signed(32) | Kind::Unsigned(16) => "integer",
        Kind::Signed(_) | Kind::Unsigned(_) => "bigint",
        Kind::Float(32) => "real",
        Kind::Float(_) => "double precision",
        Kind::Decimal => "numeric",
        Kind::Text => "text",
        Kind::Bytes => "bytea",
        Kind::Time => "timestamptz",
        Kind::Json => "jsonb",
    }
}

impl Place {
    fn integer_bits(&self) -> Option<u8> {
        self.base.strip_prefix("int")?.parse::<u8>().ok().map(|bytes| bytes * 8)
    }

    pub fn takes(&self, kind: Kind) -> bool {
        let is = |types: &[&str]| types.contains(&&*self.base);
        match kind {
            Kind::Bool => is(&["bool"]),
            Kind::Signed(bits) | Kind::Unsigned(bits) => {
                self.integer_bits() >= Some(bits) || is(&["numeric"])
            }
            Kind::Float(bits) => {
                is(&["float8"])
                    || bits == 32 && is(&["float4"])
                    || is(&["numeric"]) && self.modifier.is_none()
            }
            Kind::Decimal => is(&["numeric"]),
            Kind::Text => {
                is(&["text", "varchar", "bpchar", "citext", "uuid", "date", "inet"])
                    || !self.labels.is_empty()
            }
            Kind::Bytes => is(&["bytea"]),
            Kind::Time => is(&["timestamptz", "timestamp"]),
            Kind::Json => is(&["jsonb", "json", "text"]),
        }
    }

    fn holds_digits(&self, digits: impl FnOnce() -> String) -> bool {
        let limits = self.modifier.map(|modifier| modifier.saturating_sub(4));
        limits.is_none_or(|limits| unscaled(&digits(), limits & 0x7ff, limits >> 16).is_some())
    }

    fn holds(&self, value: &Value) -> bool {
        match value {
            Value::Integer(number) => match self.integer_bits() {
                Some(bits) => (-(1 << (bits - 1))..1 << (bits - 1)).contains(number),
                None => self.holds_digits(|| number.to_string()),
            },
            Value::Decimal(digits) => self.holds_digits(|| digits.to_string()),
            Value::Text(text) => {
                let is_known =
                    self.labels.is_empty() || self.labels.iter().any(|label| label == text);
                is_known
                    && !text.contains('\0')
                    && self.modifier.is_none_or(|length| text.chars().count() + 4 <= length)
            }
            Value::Json(json) => {
                self.base != "jsonb" || !json.replace(r"\\", "").contains(r"\u0000")
            }
            Value::Time(time) => {
                let step = 10_i64.pow(6 - self.modifier.map_or(6, |places| places.min(6) as u32));
                *time >= YEAR_1 && time.as_micros() % step == 0
            }
            _ => true,
        }
    }

    pub fn write(&self, value: &Value, row: &mut String) -> Result<()> {
        if !self.holds(value) {
            let (Self { name, declared, .. }, value) = (self, format!("{value:?}"));
            return Err(Error::permanent(format_args!(
                "the column `{name}` is {declared}, which cannot hold {value:.200}"
            )));
        }
        Ok(match value {
            Value::Bool(value) => write!(row, "{value}"),
            Value::Integer(number) => write!(row, "{number}"),
            Value::Float(number) if number.is_infinite() => write!(row, "{number}inity"),
            Value::Float(number) => write!(row, "{number:?}"),
            Value::Decimal(text) | Value::Text(text) => escape(text, row),
            Value::Json(json) => escape(json, row),
            Value::Bytes(bytes) => row
                .write_str(r"\\x")
                .and_then(|()| bytes.iter().try_for_each(|byte| write!(row, "{byte:02x}"))),
            Value::Time(time) => write!(row, "{time}"),
            _ => row.write_str(r"\N"),
        }?)
    }
}

fn escape(mut text: &str, row: &mut String) -> std::fmt::Result {
    while let Some(at) = text.bytes().position(|byte| b"\\\t\n\r".contains(&byte)) {
        write!(row, "{}{}", &text[..at], text.as_bytes()[at].escape_ascii())?;
        text = &text[at + 1..];
    }
    row.write_str(text)
}
