//! Sinks of lines. A tuple that cannot be written leaves nothing of itself in the batch.

use std::{
    fmt::{Display, Write},
    marker::PhantomData,
    path::Path,
};

use serde::Serialize;
use stormglass_core::{AsText, Error, Result, Resuming, Sink, Time, store::append_json};

use self::output::{Batch, Output, Stream, Target};
pub use self::rolling::Roll;

mod appending;
mod output;
mod rolling;
mod spool;
mod table;

macro_rules! sink {
    ($(#[$doc:meta])* $sink:ident<T: $bound:path>, $as_text:expr) => {
        $(#[$doc])*
        ///
        /// A file holds each committed batch once, also after a crash. Stdout and stderr cannot be
        /// read back, so they may repeat a batch that was being shown at a crash.
        pub struct $sink<T> {
            output: Output,
            line: String,
            tuples: PhantomData<fn(T)>,
        }

        impl<T> $sink<T> {
            fn to(target: Target) -> Self {
                Self { output: Output::new(target), line: String::new(), tuples: PhantomData }
            }

            /// Appends to this file, which may be rotated, but which nothing else may write to. `-` is stdout.
            ///
            /// # Errors
            ///
            /// If the file cannot be opened or created.
            pub fn file(path: impl AsRef<Path>) -> Result<Self> {
                Target::at(path.as_ref()).map(Self::to)
            }

            /// Writes files that appear only when they are whole. For `out/sales.csv`, they are named like
            /// `out/sales-20260304T100000Z-000001.csv`, or without the time if they are rolled by size alone.
            ///
            /// # Errors
            ///
            /// If the folder cannot be created, or the period is not whole seconds.
            pub fn rolling(path: impl AsRef<Path>, roll: Roll) -> Result<Self> {
                Target::rolling(path.as_ref(), roll).map(Self::to)
            }

            /// Writes to stdout.
            pub fn stdout() -> Self {
                Self::to(Target::Stream(Stream::Stdout))
            }

            /// Writes to stderr.
            pub fn stderr() -> Self {
                Self::to(Target::Stream(Stream::Stderr))
            }
        }

        /// Writes to stdout.
        impl<T> Default for $sink<T> {
            fn default() -> Self {
                Self::stdout()
            }
        }

        impl<T: $bound + 'static> Sink for $sink<T> {
            type In = T;
            type Prepared = Batch;

            const SINGLE: bool = true;
            const AS_TEXT: Option<AsText<Self>> = $as_text;

            fn write(&mut self, tuple: T) -> Result<()> {
                self.line.clear();
                self.format(&tuple)?;
                self.output.push(&self.line)
            }

            #[inline]
            fn set_time(&mut self, time: Time) {
                self.output.set_time(time);
            }

            fn advance(&mut self, watermark: Option<Time>) {
                self.output.watermark = watermark;
            }

            fn prepare(&mut self, _: u64) -> Result<Option<Batch>> {
                self.output.prepare()
            }

            fn publish(&mut self, batch: Batch) -> Result<()> {
                self.output.publish(batch)
            }

            fn mark(&self, batch: &Batch) -> Option<String> {
                self.output.mark(batch)
            }

            fn disagreement(&mut self, store: &Resuming) -> Result<Option<String>> {
                self.output.disagreement(store.mark.as_deref())
            }
        }
    };
}

sink! {
    /// Writes each tuple as `Display` prints it, on a line of its own.
    LineSink<T: Display>,
    Some(AsText { spell: display, write: |sink, line| sink.output.push(line) })
}

impl<T: Display> LineSink<T> {
    fn format(&mut self, tuple: &T) -> Result<()> {
        display(tuple, &mut self.line)
    }
}

fn display(tuple: &impl Display, text: &mut String) -> Result<()> {
    write!(text, "{tuple}").map_err(Error::permanent)
}

sink! {
    /// Writes each tuple as a line of JSON. A float that is not finite becomes `{"$sg.float":"NaN"}`.
    JsonLinesSink<T: Serialize>,
    Some(AsText { spell: append_json, write: |sink, line| sink.output.push(line) })
}

impl<T: Serialize> JsonLinesSink<T> {
    fn format(&mut self, tuple: &T) -> Result<()> {
        append_json(tuple, &mut self.line)
    }
}

sink! {
    /// Writes each tuple as a row of CSV, below one header of a struct's field names.
    ///
    /// Text that a spreadsheet would run as a formula gets a `'` before it. Numbers stay as they
    /// are.
    CsvSink<T: Serialize>,
    None
}

impl<T> CsvSink<T> {
    /// Names the columns. This header is written even if no row comes.
    #[must_use]
    pub fn header(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.output.header.clear();
        table::write_cells(&Vec::from_iter(names), &mut self.output.header);
        self.output.header.push('\n');
        self
    }
}

impl<T: Serialize> CsvSink<T> {
    fn format(&mut self, tuple: &T) -> Result<()> {
        if let Some(names) = table::write_row(tuple, self.output.header.is_empty(), &mut self.line)?
        {
            self.output.header = names + "\n";
        }
        Ok(())
    }
}
