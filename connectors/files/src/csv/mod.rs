//! The spout of CSV. Below the header, every row that is not blank comes out, good or bad.

use std::{borrow::Cow, marker::PhantomData, ops::Range};

use serde::de::DeserializeOwned;
use stormglass_core::{
    Cut, Error, PartitionedSpout, Result, TransactionalSpout, metrics::BadInput,
};

use self::{
    cells::{Fault, RowReader, Wanted},
    records::{Record, Records},
};
use super::{
    BadRow, Paths, Row, Spelling,
    catalog::unreadable,
    position::Position,
    row::GoodRow,
    slice::Slice,
    source::{LineNumbers, Source, delegate_to_source},
    spelling::reading_options,
};

mod cells;
mod header;
pub(super) mod records;

pub(super) use header::Header;

/// The rows of CSV files, each read as the struct or map `T`. It is transactional, and finds,
/// resumes and refuses files as [`Lines`](crate::Lines) does.
///
/// The header and the delimiter are found by the names of `T`'s fields, whatever their case, spaces
/// and order. Rows above the header, blank rows and other columns are skipped. Any other row that
/// is no `T` is a [`Row::Bad`]. To learn the line of a good row, write `Csv<T, Placed<T>>`.
pub struct Csv<T, Good = T> {
    pub(super) source: Source,
    options: Options,
    rows: PhantomData<fn(T) -> Good>,
}

#[derive(Default)]
struct Options {
    delimiter: Option<char>,
    columns: Option<Vec<String>>,
}

impl Options {
    fn delimiter(&self) -> Result<Option<u8>> {
        match self.delimiter {
            Some(odd) if !odd.is_ascii() || matches!(odd, '"' | '\r' | '\n') => {
                Err(Error::permanent(format_args!(
                    "the delimiter {odd:?} must be ASCII, and neither a quote nor a line end"
                )))
            }
            delimiter => Ok(delimiter.map(|ascii| ascii as u8)),
        }
    }
}

impl<T, Good> Csv<T, Good> {
    /// Reads these files, or stdin for `-`. Each has a header of its own.
    ///
    /// # Errors
    ///
    /// If there is no path. The files themselves are checked when the run starts.
    pub fn new(paths: impl Paths) -> Result<Self> {
        Source::of_paths(paths).map(Self::of)
    }

    pub(super) fn of(source: Source) -> Self {
        Self { source, options: Options::default(), rows: PhantomData }
    }

    reading_options!();

    /// Splits cells at this ASCII character. By default it is whichever of comma, semicolon, tab
    /// and `|` fits the header.
    #[must_use]
    pub fn delimiter(mut self, delimiter: char) -> Self {
        self.options.delimiter = Some(delimiter);
        self
    }

    /// As [`Spelling::decimal_comma`].
    #[must_use]
    pub fn decimal_comma(mut self, decimal_comma: bool) -> Self {
        self.source.spelling = self.source.spelling.decimal_comma(decimal_comma);
        self
    }

    /// Names the columns of files that have no header.
    #[must_use]
    pub fn columns(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.options.columns = Some(names.into_iter().map(Into::into).collect());
        self
    }
}

impl<T: DeserializeOwned + 'static, Good: GoodRow<T>> PartitionedSpout for Csv<T, Good> {
    type Out = Row<Good>;
    type Kind = TransactionalSpout;

    delegate_to_source!();

    fn cut(&mut self, partition: &str, from: &Position) -> Result<Cut<Position>> {
        let spelling = &self.source.spelling.clone();
        let find = |text: &str, ended| {
            spelling.times.apply(|| header::find::<T>(text, ended, (&self.options, spelling)))
        };
        self.source.cut(partition, from, Some(&find))
    }

    fn read(&mut self, _: &str, range: Range<Position>, out: &mut Vec<Row<Good>>) -> Result<()> {
        let spelling = &self.source.spelling.clone();
        let slice = self.source.read(&range)?;
        let read = match &range.end.header {
            _ if slice.text.is_empty() => Ok(Default::default()),
            Some(header) => spelling.times.apply(|| read_rows(&slice, header, spelling, out)),
            None => Err(Error::permanent("an earlier run read it as lines, not as CSV")),
        };
        let (lines, bad) = read.map_err(|error| unreadable(&slice.file, error))?;
        (self.source.lines, self.source.bad) = (LineNumbers::Some(lines), bad);
        Ok(())
    }
}

/// Gives the line of each, and those that are bad.
fn read_rows<T: DeserializeOwned, Good: GoodRow<T>>(
    slice: &Slice,
    header: &Header,
    spelling: &Spelling,
    out: &mut Vec<Row<Good>>,
) -> Result<(Vec<u64>, Vec<BadInput>)> {
    let (columns, mut lines, mut bad) =
        (header.columns(Wanted::of::<T>()?)?, Vec::new(), Vec::new());
    let mut records = Records::new(&slice.text, header.delimiter, slice.first_line);
    while let Some(record) = records.read() {
        let cells = record.cells;
        if record.line <= header.line || cells.iter().all(|cell| cell.is_empty()) {
            continue;
        }
        let end = slice.text.len() - record.after;
        let row = match slice.flaw_in(&(end - record.text.len()..end)) {
            Some(flaw) => Err(Fault::Bad(flaw.into())),
            None => check_shape(&record, header)
                .and_then(|()| RowReader { columns: &columns, cells, spelling }.read()),
        };
        lines.push(record.line);

        out.push(match row {
            Ok(row) => Row::Good(Good::at(&slice.file, record.line, row)),
            Err(Fault::NoColumn(field)) => return Err(header.lacks(field)),
            Err(fault) => {
                let row = BadRow::new(&slice.file, record.line, fault, record.text);
                bad.push((&row).into());
                Row::Bad(row)
            }
        });
    }
    Ok((lines, bad))
}

/// Refuses a row whose cells may not stand under their names.
#[inline]
fn check_shape(record: &Record, header: &Header) -> Result<(), Fault> {
    let cells = record.cells;
    let (found, named) = (cells.len(), header.names.len());
    let is_name = |(cell, name): (&Cow<str>, &String)| cell.trim_start_matches('\u{FEFF}') == name;
    let reason = if record.is_broken {
        "a quote is not closed at the end of its cell".into()
    } else if found < named {
        format!("it has only {found} of the header's {named} cells")
    } else if cells[named..].iter().any(|cell| !cell.is_empty()) {
        let delimiter = char::from(header.delimiter);
        format!("it has {found} cells, the header {named}; a cell with {delimiter:?} needs quotes")
    } else if named > 1 && cells.iter().zip(&header.names).all(is_name) {
        "it repeats the header".into()
    } else {
        return Ok(());
    };
    Err(Fault::Bad(reason))
}
