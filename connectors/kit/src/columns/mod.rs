//! A struct as a row of typed columns, which are known before the first tuple comes.

mod probe;

use std::{borrow::Cow, collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use stormglass_core::{Error, Result, type_name};

pub use self::probe::field_names;
use crate::value::{Value, float};

/// A field of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column {
    /// As serde names it.
    pub name: &'static str,
    /// What it holds.
    pub kind: Kind,
    /// Whether it is an `Option`.
    pub is_optional: bool,
}

/// The type of a [`Column`]. Numbers have their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say all")]
pub enum Kind {
    Bool,
    Signed(u8),
    Unsigned(u8),
    Float(u8),
    /// Also an integer of 128 bits.
    Decimal,
    /// Also an enum.
    Text,
    Bytes,
    Time,
    /// A list, a map or a struct.
    Json,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Signed(bits) => write!(f, "i{bits}"),
            Self::Unsigned(bits) => write!(f, "u{bits}"),
            Self::Float(bits) => write!(f, "f{bits}"),
            Self::Decimal => f.write_str("Decimal"),
            Self::Text => f.write_str("text"),
            Self::Bytes => f.write_str("bytes"),
            Self::Time => f.write_str("Time"),
            Self::Json => f.write_str("JSON"),
        }
    }
}

/// The columns of `T`, in the order of its fields.
///
/// # Errors
///
/// Unless it is a struct whose fields have one name each.
pub fn columns<T: Serialize + DeserializeOwned>() -> Result<Vec<Column>> {
    let column = |(index, &name)| {
        probe::field::<T>(index).map(|(kind, is_optional)| Column { name, kind, is_optional })
    };
    let names = field_names::<T>().filter(|names| !names.is_empty());
    names.and_then(|names| names.iter().enumerate().map(column).collect()).ok_or_else(|| {
        Error::permanent(format_args!(
            "`{}` is no row: that takes a struct with named fields, and without serde's `flatten` or `alias`",
            type_name::<T>()
        ))
    })
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// The value of each column in a row, which is given as [`to_json`](stormglass_core::store::to_json) writes it.
///
/// # Errors
///
/// If the row is serialized otherwise than it is deserialized.
pub fn cells<'a>(columns: &[Column], row: &'a str) -> Result<Vec<Value<'a>>> {
    let mut fields: BTreeMap<Text, &RawValue> =
        serde_json::from_str(row).map_err(Error::permanent)?;
    let mut cells = Vec::with_capacity(columns.len());
    for Column { name, kind, is_optional } in columns {
        let json = fields.remove(&Text(Cow::Borrowed(name))).map_or("null", RawValue::get);
        let cell =
            if json == "null" && *is_optional { Some(Value::Null) } else { cell(*kind, json) };
        cells.push(cell.ok_or_else(|| {
            Error::permanent(format_args!(
                "the field `{name}` is read as {kind}, but written as {json:.100}"
            ))
        })?);
    }
    match fields.first_key_value() {
        Some((Text(name), _)) => Err(Error::permanent(format_args!(
            "the field `{name}` is written but never read, so it has no column"
        ))),
        None => Ok(cells),
    }
}

fn cell(kind: Kind, json: &str) -> Option<Value<'_>> {
    let text = || serde_json::from_str(json).ok().map(|Text(text)| text);
    Some(match kind {
        Kind::Bool => Value::Bool(json.parse().ok()?),
        Kind::Signed(_) | Kind::Unsigned(_) => Value::Integer(json.parse().ok()?),
        Kind::Float(_) => {
            Value::Float(json.parse().ok().or_else(|| float(&serde_json::from_str(json).ok()?))?)
        }
        Kind::Decimal => {
            let digits = json.trim_matches('"');
            digits
                .bytes()
                .all(|byte| b"-.0123456789".contains(&byte))
                .then(|| Value::Decimal(digits.into()))?
        }
        // A variant that holds something is not a string.
        Kind::Text => Value::Text(text().or_else(|| json.starts_with('{').then(|| json.into()))?),
        Kind::Bytes => Value::Bytes(serde_json::from_str::<Vec<u8>>(json).ok()?.into()),
        Kind::Time => Value::Time(text()?.parse().ok()?),
        Kind::Json => Value::Json(json),
    })
}

#[cfg(test)]
mod tests {
    use stormglass_core::{Decimal, Time, store::to_json};

    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Cents(u32);

    #[derive(Serialize, Deserialize)]
    enum Way {
        Card,
        Other(bool),
    }

    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Sale {
        sold_at: Option<Time>,
        price: Cents,
        tax: Decimal,
        share: f32,
        ways: (Way, Way),
        way: Way,
        seal: Vec<u8>,
        from: std::net::IpAddr,
    }

    #[test]
    fn each_field_gives_a_column_and_a_cell_of_its_kind() {
        let columns = columns::<Sale>().unwrap();
        let shown = columns
            .iter()
            .map(|it| format!("{} {}{}", it.name, it.kind, if it.is_optional { "?" } else { "" }));
        assert_eq!(
            Vec::from_iter(shown).join(", "),
            "soldAt Time?, price u32, tax Decimal, share f32, ways JSON, way text, seal bytes, from text"
        );
        let sale = Sale {
            sold_at: None,
            price: Cents(7),
            tax: Decimal::new(-150, 2),
            share: f32::NEG_INFINITY,
            ways: (Way::Card, Way::Other(true)),
            way: Way::Card,
            seal: vec![0, 255],
            from: [192, 0, 2, 1].into(),
        };
        let expected = [
            Value::Null,
            Value::Integer(7),
            Value::Decimal("-1.50".into()),
            Value::Float(f64::NEG_INFINITY),
            Value::Json(r#"["Card",{"Other":true}]"#),
            Value::Text("Card".into()),
            Value::Bytes(vec![0, 255].into()),
            Value::Text("192.0.2.1".into()),
        ];
        assert_eq!(cells(&columns, &to_json(&sale).unwrap()).unwrap(), expected);
    }

    #[test]
    fn what_has_no_fixed_columns_is_refused() {
        #[derive(Serialize, Deserialize)]
        struct Aliased {
            #[serde(alias = "a")]
            name: String,
        }
        #[derive(Serialize, Deserialize)]
        struct Hidden {
            shown: u8,
            #[serde(skip_deserializing)]
            extra: u8,
        }
        for refused in
            [columns::<Aliased>(), columns::<(u8, u8)>(), columns::<BTreeMap<String, u8>>()]
        {
            assert!(refused.unwrap_err().to_string().contains("is no row"));
        }
        let row = to_json(&Hidden { shown: 1, extra: 2 }).unwrap();
        assert!(
            cells(&columns::<Hidden>().unwrap(), &row).unwrap_err().to_string().contains("`extra`")
        );
    }
}
