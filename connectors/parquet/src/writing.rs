//! JSON Lines as a Parquet file.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
    sync::Arc,
};

use parquet::{
    basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical},
    column::writer::ColumnWriter,
    data_type::{ByteArray, FixedLenByteArray},
    file::{properties::WriterProperties, writer::SerializedFileWriter},
    schema::types::Type,
};
use stormglass_core::{Error, Result};
use stormglass_kit::{
    columns::{Column, Kind, cells},
    value::{Value, unscaled},
};

/// All files have the same, since a reader casts each to the first one's.
const DECIMAL_DIGITS: usize = 38;
const DECIMAL_PLACES: usize = 18;
/// The JSON of a row group, which is held in memory.
const GROUP_BYTES: usize = 16 << 20;

fn field(Column { name, kind, is_optional }: &Column) -> Result<Arc<Type>> {
    let integer = |bits: u8, is_signed| {
        (
            if bits == 64 { Physical::INT64 } else { Physical::INT32 },
            Some(LogicalType::integer(bits.cast_signed(), is_signed)),
        )
    };
    let (digits, places) = (DECIMAL_DIGITS as i32, DECIMAL_PLACES as i32);
    let (physical, logical) = match *kind {
        Kind::Bool => (Physical::BOOLEAN, None),
        Kind::Signed(bits) => integer(bits, true),
        Kind::Unsigned(bits) => integer(bits, false),
        Kind::Float(32) => (Physical::FLOAT, None),
        Kind::Float(_) => (Physical::DOUBLE, None),
        Kind::Decimal => {
            (Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::decimal(places, digits)))
        }
        Kind::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Kind::Bytes => (Physical::BYTE_ARRAY, None),
        Kind::Time => (Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::MICROS))),
        Kind::Json => (Physical::BYTE_ARRAY, Some(LogicalType::Json)),
    };
    let repetition = if *is_optional { Repetition::OPTIONAL } else { Repetition::REQUIRED };
    let mut field = Type::primitive_type_builder(name, physical)
        .with_logical_type(logical)
        .with_repetition(repetition);
    if *kind == Kind::Decimal {
        field = field.with_length(16).with_precision(digits).with_scale(places);
    }
    Ok(Arc::new(field.build()?))
}

fn decimal(digits: &str) -> Option<i128> {
    unscaled(digits, DECIMAL_PLACES, DECIMAL_DIGITS)?.try_into().ok()
}

/// Refuses a row that could not be converted, before it commits.
pub(crate) fn check(columns: &[Column], row: &str) -> Result<()> {
    for (Column { name, .. }, cell) in columns.iter().zip(cells(columns, row)?) {
        if let Value::Decimal(digits) = cell
            && decimal(&digits).is_none()
        {
            return Err(Error::permanent(format_args!(
                "the column `{name}` is DECIMAL({DECIMAL_DIGITS}, {DECIMAL_PLACES}), which cannot hold {digits}; \
                 `round_dp` drops places"
            )));
        }
    }
    Ok(())
}

pub(crate) fn of_another_type(lines: &Path, error: Error) -> Error {
    error.context(format_args!(
        "{} has rows of another type, so run the earlier program with `--finish`",
        lines.display()
    ))
}

/// The values of one column in a row group. Only the list of its type is used.
#[derive(Default)]
struct Gathered {
    /// 0 stands for a null, which has no value.
    levels: Vec<i16>,
    integers: Vec<i64>,
    floats: Vec<f64>,
    bytes: Vec<ByteArray>,
}

impl Gathered {
    fn push(&mut self, cell: Value) {
        self.levels.push(i16::from(cell != Value::Null));
        match cell {
            Value::Bool(value) => self.integers.push(value.into()),
            // Parquet keeps an unsigned number in the bits of a signed one.
            Value::Integer(number) => self.integers.push(number as i64),
            Value::Time(time) => self.integers.push(time.as_micros()),
            Value::Float(number) => self.floats.push(number),
            Value::Decimal(digits) => {
                self.bytes.extend(decimal(&digits).map(|it| it.to_be_bytes().to_vec().into()))
            }
            Value::Text(text) => self.bytes.push((*text).into()),
            Value::Json(json) => self.bytes.push(json.into()),
            Value::Bytes(bytes) => self.bytes.push(bytes.into_owned().into()),
            _ => {}
        }
    }

    fn write(self, writer: &mut ColumnWriter) -> Result<usize> {
        let (Self { integers, floats, bytes, .. }, levels) = (&self, Some(&self.levels[..]));
        Ok(match writer {
            ColumnWriter::BoolColumnWriter(to) => {
                to.write_batch(&Vec::from_iter(integers.iter().map(|&it| it != 0)), levels, None)
            }
            ColumnWriter::Int32ColumnWriter(to) => {
                to.write_batch(&Vec::from_iter(integers.iter().map(|&it| it as i32)), levels, None)
            }
            ColumnWriter::Int64ColumnWriter(to) => to.write_batch(integers, levels, None),
            ColumnWriter::FloatColumnWriter(to) => {
                to.write_batch(&Vec::from_iter(floats.iter().map(|&it| it as f32)), levels, None)
            }
            ColumnWriter::DoubleColumnWriter(to) => to.write_batch(floats, levels, None),
            ColumnWriter::ByteArrayColumnWriter(to) => to.write_batch(bytes, levels, None),
            ColumnWriter::FixedLenByteArrayColumnWriter(to) => to.write_batch(
                &Vec::from_iter(bytes.iter().cloned().map(FixedLenByteArray::from)),
                levels,
                None,
            ),
            ColumnWriter::Int96ColumnWriter(_) => unreachable!("no field has this type"),
        }?)
    }
}

/// Writes the rows in `lines` to `target`, and syncs it.
pub(crate) fn convert(columns: &[Column], lines: &Path, target: &Path) -> Result<()> {
    let schema = Type::group_type_builder("row")
        .with_fields(columns.iter().map(field).collect::<Result<_>>()?)
        .build()?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut file =
        SerializedFileWriter::new(File::create(target)?, Arc::new(schema), Arc::new(properties))?;
    let (mut rows, mut row) = (BufReader::new(File::open(lines)?), String::new());
    while !rows.fill_buf()?.is_empty() {
        let (mut group, mut bytes) =
            (Vec::from_iter(columns.iter().map(|_| Gathered::default())), 0);
        while bytes < GROUP_BYTES && rows.read_line(&mut row)? > 0 {
            let cells = cells(columns, &row).map_err(|error| of_another_type(lines, error))?;
            group.iter_mut().zip(cells).for_each(|(column, cell)| column.push(cell));
            bytes += row.len();
            row.clear();
        }
        let mut writers = file.next_row_group()?;
        for gathered in group {
            let Some(mut writer) = writers.next_column()? else { break };
            gathered.write(writer.untyped())?;
            writer.close()?;
        }
        writers.close()?;
    }
    Ok(file.into_inner()?.sync_all()?)
}
