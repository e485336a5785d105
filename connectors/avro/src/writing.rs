//! A tuple's JSON as a value of a schema. Nothing is rounded or left out.

use apache_avro::{
    Decimal, Schema,
    schema::{RecordSchema, SchemaKind},
    types::Value as Avro,
};
use serde::Deserialize;
use serde_json::{Map, Value as Json};
use stormglass_core::{Error, Result, Time};
use stormglass_kit::value::{float, unscaled};

use crate::registry::Registered;

const DAY_MICROS: i64 = 86_400_000_000;

pub(crate) fn value(json: &Json, schema: &Schema, all: &Registered) -> Result<Avro> {
    match (json, all.resolve(schema)) {
        (_, Schema::Union(union)) => {
            let mut refusal = Error::new("the union is empty");
            for (index, variant) in (0..).zip(union.variants()) {
                match value(json, variant, all) {
                    Ok(value) => return Ok(Avro::Union(index, Box::new(value))),
                    Err(error) if *variant != Schema::Null || index == 0 => refusal = error,
                    Err(_) => {}
                }
            }
            Err(refusal)
        }
        (Json::Array(items), Schema::Array(array)) => items
            .iter()
            .map(|item| value(item, &array.items, all))
            .collect::<Result<_>>()
            .map(Avro::Array),
        (Json::Object(entries), Schema::Map(map)) => entries
            .iter()
            .map(|(key, it)| Ok((key.clone(), value(it, &map.types, all)?)))
            .collect::<Result<_>>()
            .map(Avro::Map),
        (Json::Object(fields), Schema::Record(schema)) => record(fields, schema, all),
        (_, schema) => scalar(json, schema).ok_or_else(|| {
            Error::new(format_args!(
                "the type {:?} cannot hold {:.100}",
                SchemaKind::from(schema),
                json.to_string()
            ))
        }),
    }
}

fn record(fields: &Map<String, Json>, schema: &RecordSchema, all: &Registered) -> Result<Avro> {
    if let Some(name) =
        fields.keys().find(|name| schema.fields.iter().all(|field| field.name != **name))
    {
        return Err(Error::new(format_args!(
            "there is no field `{name}`; register a version that has it"
        )));
    }
    let fields = schema.fields.iter().map(|field| {
        let default = field.default.as_ref().filter(|_| !fields.contains_key(&field.name));
        if let Some(bytes) =
            default.and_then(|default| bytes_default(default, all.resolve(&field.schema)))
        {
            return Ok((field.name.clone(), bytes));
        }
        let json = fields.get(&field.name).or(default);
        let json = json.ok_or_else(|| Error::new("the tuple lacks it, and it has no default"));
        let value = json.and_then(|json| value(json, &field.schema, all));
        Ok((
            field.name.clone(),
            value.map_err(|error| error.context(format_args!("`{}`", field.name)))?,
        ))
    });
    fields.collect::<Result<_>>().map(Avro::Record)
}

/// A schema spells such a default with one character for each byte.
fn bytes_default(default: &Json, schema: &Schema) -> Option<Avro> {
    let bytes: Vec<u8> =
        default.as_str()?.chars().map(u8::try_from).collect::<Result<_, _>>().ok()?;
    match schema {
        Schema::Bytes => Some(Avro::Bytes(bytes)),
        Schema::Fixed(fixed) => Some(Avro::Fixed(fixed.size, bytes)),
        Schema::Decimal(_) => Decimal::new(bytes).ok().map(Avro::Decimal),
        Schema::Union(union) => {
            Some(Avro::Union(0, Box::new(bytes_default(default, union.variants().first()?)?)))
        }
        _ => None,
    }
}

/// A large integer may have no float of its own.
fn exact_float(json: &Json) -> Option<f64> {
    let integer = json.as_number().and_then(|number| number.as_i128());
    float(json).filter(|&wide| integer.is_none_or(|integer| wide as i128 == integer))
}

fn scalar(json: &Json, schema: &Schema) -> Option<Avro> {
    // A number is in the type's own unit, as a default is.
    let ticks = |unit_nanos: i128| {
        let nanos = || Some(i128::from(json.as_str()?.parse::<Time>().ok()?.as_micros()) * 1000);
        json.as_i64().or_else(|| {
            (nanos().filter(|nanos| nanos % unit_nanos == 0)? / unit_nanos).try_into().ok()
        })
    };
    let bytes = || json.as_str().map(Vec::<u8>::from).or_else(|| Vec::deserialize(json).ok());
    Some(match schema {
        Schema::Null => json.as_null().map(|()| Avro::Null)?,
        Schema::Boolean => Avro::Boolean(json.as_bool()?),
        Schema::Int => Avro::Int(json.as_i64()?.try_into().ok()?),
        Schema::Long => Avro::Long(json.as_i64()?),
        Schema::Float => {
            let (wide, narrow) = exact_float(json).map(|it| (it, it as f32))?;
            (wide.is_nan() || wide == f64::from(narrow) || narrow.to_string().parse() == Ok(wide))
                .then_some(Avro::Float(narrow))?
        }
        Schema::Double => Avro::Double(exact_float(json)?),
        Schema::String => Avro::String(json.as_str()?.into()),
        Schema::Uuid(_) => Avro::Uuid(json.as_str()?.parse().ok()?),
        Schema::Bytes => Avro::Bytes(bytes()?),
        Schema::Fixed(fixed) => {
            Avro::Fixed(fixed.size, bytes().filter(|bytes| bytes.len() == fixed.size)?)
        }
        Schema::Enum(symbols) => (0..)
            .zip(&symbols.symbols)
            .find(|(_, it)| json == *it)
            .map(|(index, it)| Avro::Enum(index, it.clone()))?,
        Schema::Decimal(decimal) => {
            let digits = unscaled(
                json.to_string().trim_matches('"'),
                decimal.scale,
                decimal.precision.get(),
            )?;
            Avro::Decimal(Decimal::new(digits.to_signed_bytes_be()).ok()?)
        }
        Schema::BigDecimal => Avro::BigDecimal(json.as_str()?.parse().ok()?),
        Schema::Date => Avro::Date(ticks(i128::from(DAY_MICROS) * 1000)?.try_into().ok()?),
        Schema::TimeMillis => Avro::TimeMillis(json.as_i64()?.try_into().ok()?),
        Schema::TimeMicros => Avro::TimeMicros(json.as_i64()?),
        Schema::TimestampMillis => Avro::TimestampMillis(ticks(1_000_000)?),
        Schema::TimestampMicros => Avro::TimestampMicros(ticks(1000)?),
        Schema::TimestampNanos => Avro::TimestampNanos(ticks(1)?),
        Schema::LocalTimestampMillis => Avro::LocalTimestampMillis(ticks(1_000_000)?),
        Schema::LocalTimestampMicros => Avro::LocalTimestampMicros(ticks(1000)?),
        Schema::LocalTimestampNanos => Avro::LocalTimestampNanos(ticks(1)?),
        _ => return None,
    })
}
