//! The rows of one file, from any row on.

use std::{fs::File, path::Path, sync::Arc};

use parquet::{
    basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical},
    file::{
        reader::{FileReader, SerializedFileReader},
        serialized_reader::ReadOptionsBuilder,
    },
    record::{Field, Row, reader::RowIter},
    schema::types::{SchemaDescriptor, Type, TypePtr},
};
use stormglass_core::{Error, Result, Time};
use stormglass_kit::value::Value;
use xxhash_rust::xxh3::xxh3_64;

/// The Julian day of 1970-01-01.
const UNIX_DAY: i64 = 2_440_588;

/// What a column means, where the library's rows do not say.
#[derive(Clone, Copy)]
enum Meaning {
    Plain,
    Json,
    Uuid,
    Nanoseconds,
    /// A time as Spark writes it.
    Int96,
}

impl Meaning {
    fn of(column: &Type) -> Self {
        let info = column.get_basic_info();
        match info.logical_type_ref() {
            _ if column.is_primitive() && column.get_physical_type() == Physical::INT96 => {
                Self::Int96
            }
            _ if info.converted_type() == ConvertedType::JSON => Self::Json,
            Some(LogicalType::Uuid) => Self::Uuid,
            Some(LogicalType::Timestamp(time)) if time.unit == TimeUnit::NANOS => Self::Nanoseconds,
            _ => Self::Plain,
        }
    }

    fn value(self, field: &Field) -> Value<'_> {
        match (self, field) {
            (Self::Json, Field::Str(json)) => Value::Json(json),
            (Self::Nanoseconds, Field::Long(nanos)) => {
                Value::Time(Time::from_micros(nanos.div_euclid(1000)))
            }
            (Self::Uuid, Field::Bytes(bytes))
                if let Ok(id) = uuid::Uuid::from_slice(bytes.data()) =>
            {
                Value::Text(id.to_string().into())
            }
            (Self::Int96, Field::Bytes(bytes))
                if let (Some(nanos), Some(day)) =
                    (bytes.data().first_chunk(), bytes.data().last_chunk()) =>
            {
                let midnight =
                    Time::from_secs((i64::from(i32::from_le_bytes(*day)) - UNIX_DAY) * 86_400);
                Value::Time(Time::from_micros(
                    midnight.as_micros().saturating_add(i64::from_le_bytes(*nanos) / 1000),
                ))
            }
            _ => value(field),
        }
    }
}

fn value(field: &Field) -> Value<'_> {
    match field {
        Field::Null => Value::Null,
        Field::Bool(value) => Value::Bool(*value),
        Field::Byte(number) => Value::Integer((*number).into()),
        Field::Short(number) => Value::Integer((*number).into()),
        Field::Int(number) | Field::TimeMillis(number) => Value::Integer((*number).into()),
        Field::Long(number) | Field::TimeMicros(number) => Value::Integer((*number).into()),
        Field::UByte(number) => Value::Integer((*number).into()),
        Field::UShort(number) => Value::Integer((*number).into()),
        Field::UInt(number) => Value::Integer((*number).into()),
        Field::ULong(number) => Value::Integer((*number).into()),
        Field::Float16(number) => Value::Float(number.to_f64()),
        Field::Float(number) => Value::Float((*number).into()),
        Field::Double(number) => Value::Float(*number),
        Field::Decimal(number) => {
            Value::decimal(number.data(), number.scale().unsigned_abs() as usize)
        }
        Field::Str(text) => Value::Text(text.into()),
        Field::Bytes(bytes) => Value::Bytes(bytes.data().into()),
        Field::Date(days) => Value::date(*days),
        Field::TimestampMillis(millis) => Value::Time(Time::from_millis(*millis)),
        Field::TimestampMicros(micros) => Value::Time(Time::from_micros(*micros)),
        Field::Group(row) => Value::Record(
            row.get_column_iter().map(|(name, field)| (&**name, value(field))).collect(),
        ),
        Field::ListInternal(list) => Value::List(list.elements().iter().map(value).collect()),
        Field::MapInternal(map) => {
            Value::Map(map.entries().iter().map(|(key, it)| (value(key), value(it))).collect())
        }
    }
}

/// A file's footer.
pub(crate) struct Footer(SerializedFileReader<File>);

impl Footer {
    pub fn read(path: &Path) -> Result<Self> {
        let reader = SerializedFileReader::new(File::open(path).map_err(Error::permanent)?);
        reader.map(Self).map_err(|error| {
            Error::permanent(format_args!("it is no whole Parquet file ({error})"))
        })
    }

    pub fn rows(&self) -> u64 {
        self.0.metadata().row_groups().iter().map(|group| group.num_rows().unsigned_abs()).sum()
    }

    /// Tells the file from another at its path, by the size and the bounds of each column in each row group.
    pub fn identity(&self) -> u64 {
        let mut bytes = self.rows().to_le_bytes().to_vec();
        for chunk in self.0.metadata().row_groups().iter().flat_map(|group| group.columns()) {
            bytes.extend(
                [chunk.compressed_size(), chunk.uncompressed_size()]
                    .map(i64::to_le_bytes)
                    .as_flattened(),
            );
            let bounds = chunk
                .statistics()
                .into_iter()
                .flat_map(|it| [it.min_bytes_opt(), it.max_bytes_opt()]);
            bytes.extend(bounds.flatten().flatten());
        }
        xxh3_64(&bytes)
    }

    fn schema(&self) -> &Type {
        self.0.metadata().file_metadata().schema()
    }

    pub fn column_names(&self) -> String {
        Vec::from_iter(self.schema().get_fields().iter().map(|column| column.name())).join(", ")
    }
}

pub(crate) struct Cursor {
    rows: RowIter<'static>,
    meanings: Vec<Meaning>,
    /// The number of the next row, from 0.
    pub next: u64,
}

impl Cursor {
    /// Reads the columns that are `wanted`, or else all.
    pub fn open(path: &Path, footer: &Footer, wanted: Option<&[&str]>, from: u64) -> Result<Self> {
        let (schema, mut next) = (footer.schema(), 0);
        let is_wanted = |column: &TypePtr| {
            wanted.is_none_or(|names| {
                names.iter().any(|name| name.eq_ignore_ascii_case(column.name()))
            })
        };
        let group = |fields| Type::group_type_builder(schema.name()).with_fields(fields).build();
        let columns = schema.get_fields().iter().map(exact).collect::<Result<Vec<_>>>()?;
        let read = Vec::from_iter(columns.iter().filter(|column| is_wanted(column)).cloned());
        if read.is_empty() {
            return Err(Error::permanent(format_args!(
                "no field is among its columns, which are {}",
                footer.column_names()
            )));
        }
        let meanings = schema
            .get_fields()
            .iter()
            .filter(|column| is_wanted(column))
            .map(|column| Meaning::of(column))
            .collect();
        let sizes =
            footer.0.metadata().row_groups().iter().map(|group| group.num_rows().unsigned_abs());
        let passed = sizes.map_while(|rows| (next + rows <= from).then(|| next += rows)).count();
        let options =
            ReadOptionsBuilder::new().with_predicate(Box::new(move |_, index| index >= passed));
        let options =
            options.with_parquet_schema(Arc::new(SchemaDescriptor::new(Arc::new(group(columns)?))));
        let file = SerializedFileReader::new_with_options(File::open(path)?, options.build())?;
        let rows = RowIter::from_file_into(Box::new(file)).project(Some(group(read)?))?;
        let mut cursor = Self { rows, meanings, next };
        while cursor.next < from {
            cursor.row()?;
        }
        Ok(cursor)
    }

    pub fn row(&mut self) -> Result<Row> {
        self.next += 1;
        Ok(self
            .rows
            .next()
            .ok_or_else(|| Error::new("it ends before the rows that its footer counts"))??)
    }

    pub fn record<'a>(&self, row: &'a Row) -> Value<'a> {
        let fields = row.get_column_iter().zip(&self.meanings);
        Value::Record(
            fields.map(|((name, field), meaning)| (&**name, meaning.value(field))).collect(),
        )
    }
}

/// The library would cut an INT96 to milliseconds, so it is read as its 12 bytes.
fn exact(column: &TypePtr) -> Result<TypePtr> {
    let Meaning::Int96 = Meaning::of(column) else { return Ok(column.clone()) };
    let bytes =
        Type::primitive_type_builder(column.name(), Physical::FIXED_LEN_BYTE_ARRAY).with_length(12);
    Ok(Arc::new(bytes.with_repetition(column.get_basic_info().repetition()).build()?))
}
