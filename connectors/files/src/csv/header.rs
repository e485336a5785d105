//! Finds the header and the delimiter of a CSV file, by the names of the row type's fields.

use std::{borrow::Cow, cmp::Reverse, collections::BTreeSet};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use stormglass_core::{Error, Result};

use super::{
    Options,
    cells::{Column, Fault, RowReader, Wanted},
    records::{self, Records},
};
use crate::{Spelling, row::Excerpt};

/// The header is among this many rows that are not blank.
const SEARCHED_ROWS: usize = 100;
const DELIMITERS: [u8; 4] = *b",;\t|";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Header {
    pub delimiter: u8,
    /// The line on which it starts, or 0 if the names are not from the file.
    pub line: u64,
    pub names: Vec<String>,
    /// The columns in which the first rows have a decimal comma.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    commas: BTreeSet<usize>,
    /// Those in which most are too small for a spreadsheet's day, so that a time there counts seconds.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    seconds: BTreeSet<usize>,
}

/// A name without its case, spaces and punctuation, so that `User ID` is `user_id`.
fn folded(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase)
}

fn is_alike(name: &str, field: &str) -> bool {
    name == field || folded(field).next().is_some() && folded(name).eq(folded(field))
}

impl Header {
    /// The column that feeds each field. An exact name wins over one that is only alike.
    pub(super) fn columns(&self, wanted: Wanted) -> Result<Vec<Column<'_>>> {
        let named = || self.names.iter().enumerate().filter(|(_, name)| !name.is_empty());
        let fields: Vec<&str> = match wanted {
            Wanted::Fields(fields) => fields.into(),
            Wanted::Any => named().map(|(_, name)| &**name).collect(),
        };
        let mut columns: Vec<Column> = Vec::new();
        for &field in &fields {
            let mut found: Vec<_> = named().filter(|(_, name)| *name == field).collect();
            if found.is_empty() {
                let is_free = |name: &str| !fields.contains(&name);
                found.extend(named().filter(|(_, name)| is_alike(name, field) && is_free(name)));
            }
            match found[..] {
                // A field's aliases are listed as fields too, and may lead to the same column.
                [(index, _)] if columns.iter().all(|column| column.index != index) => {
                    let [has_commas, has_seconds] =
                        [&self.commas, &self.seconds].map(|it| it.contains(&index));
                    columns.push(Column { index, field, has_commas, has_seconds });
                }
                [(first, _), (second, _), ..] => {
                    return Err(Error::permanent(format_args!(
                        "columns {} and {} of the header on line {} are both named `{field}`",
                        first + 1,
                        second + 1,
                        self.line
                    )));
                }
                _ => {}
            }
        }
        Ok(columns)
    }

    pub(super) fn lacks(&self, field: &str) -> Error {
        Error::permanent(format_args!(
            "it has no column `{field}`; the header on line {} is {}",
            self.line,
            Excerpt(&self.names.join(", "))
        ))
    }
}

/// The first rows that are not blank, each as if it were the header.
fn candidates(text: &str, delimiter: u8, ended: bool) -> Vec<Header> {
    let text = &text[..records::whole(text.as_bytes(), delimiter, ended)];
    let (mut records, mut rows) = (Records::new(text, delimiter, 1), Vec::new());
    while let Some(record) = records.read().filter(|_| rows.len() < SEARCHED_ROWS) {
        let has_content = record.text.bytes().any(|it| it != b' ' && !DELIMITERS.contains(&it));
        let last = record.cells.iter().rposition(|cell| !cell.trim().is_empty());
        if let (Some(last), true) = (last, has_content) {
            let names = record.cells[..=last].iter().map(|cell| cell.trim().into()).collect();
            let (commas, seconds) = Default::default();
            rows.push(Header { delimiter, line: record.line, names, commas, seconds });
        }
    }
    rows
}

/// The header of a file that starts with `text`, or `None` if it takes more text to tell.
pub(super) fn find<T: DeserializeOwned>(
    text: &str,
    ended: bool,
    (options, spelling): (&Options, &Spelling),
) -> Result<Option<Header>> {
    let delimiters = options.delimiter()?.map_or(DELIMITERS.into(), |given| vec![given]);
    let tables: Vec<_> = delimiters.iter().map(|&it| candidates(text, it, ended)).collect();
    let is_final = ended || tables.iter().any(|rows| rows.len() == SEARCHED_ROWS);
    let rows = tables.concat();
    Ok(choose::<T>(&rows, is_final, (options, spelling))?.map(|mut header| {
        let below =
            rows.iter().filter(|it| it.delimiter == header.delimiter && it.line > header.line);
        let cells = below.flat_map(|row| row.names.iter().enumerate());
        header.commas =
            cells.clone().filter(|(_, it)| has_decimal_comma(it)).map(|(at, _)| at).collect();
        let is_mostly_small = |column: &usize| {
            let numbers = cells
                .clone()
                .filter(|(at, _)| at == column)
                .filter_map(|(_, it)| it.parse::<f64>().ok());
            numbers.map(|it| if it < 10_000.0 { 1 } else { -1 }).sum::<i32>() > 0
        };
        header.seconds = (0..header.names.len()).filter(is_mostly_small).collect();
        header
    }))
}

/// Whether the cell is like `12,5`. With three digits, the comma could mark thousands.
fn has_decimal_comma(cell: &str) -> bool {
    cell.split_once(',').is_some_and(|(whole, fraction)| {
        whole.parse::<i64>().is_ok() && fraction.parse::<u64>().is_ok() && fraction.len() != 3
    })
}

fn choose<T: DeserializeOwned>(
    rows: &[Header],
    is_final: bool,
    (options, spelling): (&Options, &Spelling),
) -> Result<Option<Header>> {
    let wanted = Wanted::of::<T>()?;
    let Some(first) = rows.first() else { return Ok(None) };
    if let Some(names) = &options.columns {
        let rows = rows.iter().filter(|row| row.line == first.line);
        let nearest = rows.min_by_key(|row| row.names.len().abs_diff(names.len())).unwrap_or(first);
        return Ok(Some(Header { line: 0, names: names.clone(), ..nearest.clone() }));
    }

    let Wanted::Fields(fields) = wanted else {
        // With no names to go by, a row of one cell above a wider one is taken for a title.
        let best =
            rows.iter().min_by_key(|it| (it.names.len() < 2, it.line, Reverse(it.names.len())));
        return Ok(best.filter(|best| is_final || best.names.len() > 1).cloned());
    };
    let matches = |row: &Header| {
        fields.iter().filter(|field| row.names.iter().any(|name| is_alike(name, field))).count()
    };
    let rank = |row: &&Header| (Reverse(matches(row)), row.line, Reverse(row.names.len()));
    let best = rows.iter().min_by_key(rank).unwrap_or(first);
    if matches(best) == 0 && is_final {
        return Err(Error::permanent(format_args!(
            "it has no header with the columns {} in its first {SEARCHED_ROWS} rows; \
             its first row, on line {}, is {}",
            fields.join(", "),
            first.line,
            Excerpt(&first.names.join(&char::from(first.delimiter).to_string()))
        )));
    }
    let columns = best.columns(wanted)?;
    if matches(best) == fields.len() {
        return Ok(Some(best.clone()));
    }

    // Only a row can tell whether the fields without a column are optional.
    for row in rows.iter().filter(|row| row.delimiter == best.delimiter && row.line > best.line) {
        let cells: Vec<Cow<str>> = row.names.iter().map(Cow::from).collect();
        match (RowReader { columns: &columns, cells: &cells, spelling }).read::<T>() {
            Ok(_) if matches(best) > 0 => return Ok(Some(best.clone())),
            Err(Fault::NoColumn(field)) if is_final => return Err(best.lacks(field)),
            _ => {}
        }
    }
    Ok(is_final.then(|| best.clone()))
}
