//! A decoded record as serde reads it.

use apache_avro::{Schema, types::Value as Avro};
use stormglass_core::{Error, Result, Time};
use stormglass_kit::value::Value;

use crate::registry::Registered;

/// Only the schema knows the places of a decimal, so the two are walked together.
pub(crate) fn value<'a>(avro: &'a Avro, schema: &Schema, all: &Registered) -> Result<Value<'a>> {
    Ok(match (avro, all.resolve(schema)) {
        (Avro::Null, _) => Value::Null,
        (Avro::Boolean(value), _) => Value::Bool(*value),
        (Avro::Int(number) | Avro::TimeMillis(number), _) => Value::Integer((*number).into()),
        (Avro::Long(number) | Avro::TimeMicros(number), _) => Value::Integer((*number).into()),
        (Avro::Float(number), _) => Value::Float((*number).into()),
        (Avro::Double(number), _) => Value::Float(*number),
        (Avro::Bytes(bytes) | Avro::Fixed(_, bytes), _) => Value::Bytes(bytes.into()),
        (Avro::String(text) | Avro::Enum(_, text), _) => Value::Text(text.into()),
        (Avro::Uuid(id), _) => Value::Text(id.to_string().into()),
        (Avro::Date(days), _) => Value::date(*days),
        (Avro::TimestampMillis(millis) | Avro::LocalTimestampMillis(millis), _) => {
            Value::Time(Time::from_millis(*millis))
        }
        (Avro::TimestampMicros(micros) | Avro::LocalTimestampMicros(micros), _) => {
            Value::Time(Time::from_micros(*micros))
        }
        (Avro::TimestampNanos(nanos) | Avro::LocalTimestampNanos(nanos), _) => {
            Value::Time(Time::from_micros(nanos.div_euclid(1000)))
        }
        (Avro::Duration(span), _) => Value::Bytes(<[u8; 12]>::from(*span).to_vec().into()),
        (Avro::BigDecimal(number), _) => Value::Decimal(number.to_string().into()),
        (Avro::Decimal(number), Schema::Decimal(decimal)) => {
            Value::decimal(&Vec::try_from(number)?, decimal.scale)
        }
        (Avro::Union(index, inner), Schema::Union(union)) => {
            value(inner, &union.variants()[*index as usize], all)?
        }
        (Avro::Array(items), Schema::Array(array)) => Value::List(
            items.iter().map(|item| value(item, &array.items, all)).collect::<Result<_>>()?,
        ),
        (Avro::Map(entries), Schema::Map(map)) => {
            // A replay must give the same tuple, and the library's map has no order.
            let mut entries = Vec::from_iter(entries);
            entries.sort_unstable_by_key(|(key, _)| *key);
            let entries = entries
                .into_iter()
                .map(|(key, it)| Ok((Value::Text(key.into()), value(it, &map.types, all)?)));
            Value::Map(entries.collect::<Result<_>>()?)
        }
        (Avro::Record(fields), Schema::Record(record)) => {
            let fields = fields
                .iter()
                .zip(&record.fields)
                .map(|((name, it), field)| Ok((&**name, value(it, &field.schema, all)?)));
            Value::Record(fields.collect::<Result<_>>()?)
        }
        _ => return Err(Error::new("a value is not of its schema's type")),
    })
}
