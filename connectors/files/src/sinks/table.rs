//! Rows as CSV that is safe to open: no text becomes a formula, or spills into the next cell.

use serde::Serialize;
use stormglass_core::{Error, Result};

use crate::csv::records::Records;

/// Appends the row to `line`. With `with_names`, returns the header if `T` has field names.
pub(super) fn write_row<T: Serialize>(
    row: &T,
    with_names: bool,
    line: &mut String,
) -> Result<Option<String>> {
    // The `csv` crate has no hook for single cells, so it quotes them all, and they are taken apart.
    let mut writer = csv::WriterBuilder::new()
        .has_headers(with_names)
        .quote_style(csv::QuoteStyle::Always)
        .buffer_capacity(256)
        .from_writer(Vec::with_capacity(256));
    writer.serialize(row).map_err(|error| {
        match with_names && write_row(row, false, &mut String::new()).is_ok() {
            true => Error::permanent(
                "a field of its tuples fills several cells, so name the columns with `.header([..])`",
            ),
            false if error.to_string().contains("serializing maps") => Error::permanent(
                "a CSV row has fixed columns, so it cannot hold a map or a flattened field; emit a row for each entry, or use `JsonLinesSink`",
            ),
false => Error::permanent(error),
        }
    })?;
    let quoted = String::from_utf8(writer.into_inner()?).map_err(Error::permanent)?;

    let (mut records, mut header) = (Records::new(&quoted, b',', 1), None);
    while let Some(record) = records.read() {
        if record.line > 1 {
            header = Some(std::mem::take(line));
        }
        write_cells(record.cells, line);
    }
    Ok(header)
}

pub(super) fn write_cells(cells: &[impl AsRef<str>], line: &mut String) {
    for (nth, cell) in cells.iter().map(AsRef::as_ref).enumerate() {
        if nth > 0 {
            line.push(',');
        }
        // Spreadsheets in many locales split at a semicolon or a tab.
        let needs_quotes = cell.contains([',', ';', '\t', '"', '\r', '\n'])
            || cell.trim_ascii() != cell
            || cell.is_empty() && cells.len() == 1;
        let guard = if is_formula(cell) { "'" } else { "" };
        if needs_quotes {
            line.extend(["\"", guard, &cell.replace('"', "\"\""), "\""]);
        } else {
            line.extend([guard, cell]);
        }
    }
}

fn is_formula(cell: &str) -> bool {
    let is_negative = || cell.starts_with('-') && cell.parse::<f64>().is_ok();
    cell.starts_with(['\t', '\r'])
        || cell.trim_start().starts_with(['=', '+', '-', '@']) && !is_negative()
}
