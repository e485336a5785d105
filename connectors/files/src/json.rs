//! The spout of JSON Lines.

use std::{marker::PhantomData, ops::Range};

use serde::de::DeserializeOwned;
use stormglass_core::{Cut, PartitionedSpout, Result, TransactionalSpout};

use super::{
    BadRow, Paths, Row,
    position::Position,
    row::GoodRow,
    source::{LineNumbers, Source, delegate_to_source},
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
        Ok(Self { source: Source::of_paths(paths)?, rows: PhantomData })
    }

    /// Keeps reading as the files grow, and waits for the end of a half-written line.
    #[must_use]
    pub fn follow(mut self, follow: bool) -> Self {
        self.source.follow = follow;
        self
    }
}

impl<T: DeserializeOwned + 'static, Good: GoodRow<T>> PartitionedSpout for JsonLines<T, Good> {
    type Out = Row<Good>;
    type Kind = TransactionalSpout;

    delegate_to_source!();

    fn cut(&mut self, partition: &str, from: &Position) -> Result<Cut<Position>> {
        self.source.cut(partition, from, None)
    }

    fn read(&mut self, _: &str, range: Range<Position>, out: &mut Vec<Row<Good>>) -> Result<()> {
        let (slice, mut lines) = (self.source.read(&range)?, Vec::new());
        slice.for_each_line(|line, place| {
            // Files that were joined with `cat` have a byte-order mark at each seam.
            let text = slice.text[place].trim_start_matches('\u{FEFF}');
            if !text.trim_ascii().is_empty() {
                lines.push(line);
                out.push(match serde_json::from_str(text) {
                    Ok(row) => Row::Good(Good::at(&slice.file, line, row)),
                    Err(error) => {
                        Row::Bad(BadRow::new(&slice.file, line, reason(&error, text), text))
                    }
                });
            }
        });
        self.source.lines = LineNumbers::Some(lines);
        Ok(())
    }
}

fn reason(error: &serde_json::Error, text: &str) -> String {
    let text = text.trim_ascii();
    let hint = if text.starts_with('[') || text == "]" || text.ends_with("},") {
        "; if the file is one JSON array, save it with one value a line"
    } else if error.is_eof() {
        "; each value must be whole on one line"
    } else {
        ""
    };
    // The parser saw this line alone, so its own line number is always 1.
    format!("{}{hint}", error.to_string().replace(" at line 1 column ", " at column "))
}
