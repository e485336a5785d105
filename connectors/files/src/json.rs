//! The spout of JSON Lines.

use std::{marker::PhantomData, ops::Range};

use serde::de::DeserializeOwned;
use stormglass_core::{Cut, PartitionedSpout, Result, TransactionalSpout};

use super::{
    BadRow, Paths, Row,
    position::Position,
    row::GoodRow,
    source::{LineNumbers, Source, delegate_to_source},
    spelling::reading_options,
};

/// One JSON value a line, read as `T`. It is transactional, and finds, resumes and refuses files as
/// [`Lines`](crate::Lines) does.
///
/// Blank lines are skipped, and any other line that is no `T` is a [`Row::Bad`]. To learn the line
/// of a good row, write `JsonLines<T, Placed<T>>`.
pub struct JsonLines<T, Good = T> {
    pub(super) source: Source,
    rows: PhantomData<fn(T) -> Good>,
}

impl<T, Good> JsonLines<T, Good> {
    /// Reads these files, or stdin for `-`.
    ///
    /// # Errors
    ///
    /// If there is no path. The files themselves are checked when the run starts.
    pub fn new(paths: impl Paths) -> Result<Self> {
        Source::of_paths(paths).map(Self::of)
    }

    pub(super) fn of(source: Source) -> Self {
        Self { source, rows: PhantomData }
    }

    reading_options!();
}

impl<T: DeserializeOwned + 'static, Good: GoodRow<T>> PartitionedSpout for JsonLines<T, Good> {
    type Out = Row<Good>;
    type Kind = TransactionalSpout;

    delegate_to_source!();

    fn cut(&mut self, partition: &str, from: &Position) -> Result<Cut<Position>> {
        self.source.cut(partition, from, None)
    }

    fn read(&mut self, _: &str, range: Range<Position>, out: &mut Vec<Row<Good>>) -> Result<()> {
        let times = self.source.spelling.times.clone();
        let (slice, mut lines, mut bad) = (self.source.read(&range)?, Vec::new(), Vec::new());
        let each = |line, place: Range<usize>| {
            // Files that were joined with `cat` have a byte-order mark at each seam.
            let text = slice.text[place.clone()].trim_start_matches('\u{FEFF}');
            if text.trim_ascii().is_empty() {
                return;
            }
            lines.push(line);
            let reason = match slice.flaw_in(&place) {
                Some(flaw) => flaw.into(),
                None => match serde_json::from_str(text) {
                    Ok(row) => return out.push(Row::Good(Good::at(&slice.file, line, row))),
                    Err(error) => reason(&error, text),
                },
            };
            let row = BadRow::new(&slice.file, line, reason, text);
            bad.push((&row).into());
            out.push(Row::Bad(row));
        };
        times.apply(|| slice.for_each_line(each));
        (self.source.lines, self.source.bad) = (LineNumbers::Some(lines), bad);
        Ok(())
    }
}

fn reason(error: &serde_json::Error, text: &str) -> String {
    let (message, text) = (error.to_string(), text.trim_ascii());
    if message.starts_with("unexpected end of hex escape")
        || message.contains("surrogate in hex escape")
    {
        return format!(
            "the escape before column {} is an unpaired surrogate, as of an emoji that was cut in two",
            error.column()
        );
    }
    let hint = if text.starts_with('[') || text == "]" || text.ends_with("},") {
        "; if the file is one JSON array, save it with one value a line"
    } else if error.is_eof() {
        "; each value must be whole on one line"
    } else {
        ""
    };
    // The parser saw this line alone, so its own line number is always 1.
    format!("{}{hint}", message.replace(" at line 1 column ", " at column "))
}
