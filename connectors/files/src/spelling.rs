//! What a reader cannot tell from a file: its encoding, and how its times and numbers are spelt.

use std::sync::OnceLock;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use stormglass_core::{Error, Result, Time, TimeFormat};

static GIVEN: OnceLock<Spelling> = OnceLock::new();

/// How the files of a spout are written. A topology's `main` takes the same from the command line,
/// for all its spouts.
#[derive(Clone, Debug, Default)]
pub struct Spelling {
    pub(crate) encoding: Option<&'static Encoding>,
    pub(crate) times: TimeFormat,
    pub(crate) thousands: Option<char>,
    pub(crate) decimal_comma: bool,
}

impl Spelling {
    /// What the command line has given, and else UTF-8, UTC and a decimal point.
    pub fn new() -> Self {
        GIVEN.get().cloned().unwrap_or_default()
    }

    /// From now on, [`new`](Self::new) gives this. Only the first call counts.
    #[doc(hidden)]
    pub fn give(self) {
        GIVEN.get_or_init(|| self);
    }

    /// The encoding of files without a byte-order mark, such as `latin1`, `windows-1251` or `shift_jis`.
    ///
    /// # Errors
    ///
    /// If the Encoding Standard has no such label, or line ends cannot be found without decoding it.
    pub fn encoding(self, label: &str) -> Result<Self> {
        let is_readable =
            |it: &&'static Encoding| it.is_ascii_compatible() || [UTF_16LE, UTF_16BE].contains(it);
        let encoding = Encoding::for_label(label.as_bytes()).filter(is_readable).ok_or_else(|| {
            Error::permanent(format_args!(
                "{label:?} is no encoding that can be read; name one such as latin1, windows-1251, \
                 macintosh, shift_jis, gbk or utf-16le"
            ))
        })?;
        Ok(Self { encoding: Some(encoding), ..self })
    }

    /// A pattern of `strptime`, such as `%d/%m/%Y %H:%M`; or `seconds`, `millis` or `spreadsheet`, for numbers.
    ///
    /// # Errors
    ///
    /// If it is none of those.
    pub fn time_format(self, format: &str) -> Result<Self> {
        Ok(Self { times: self.times.spelt(format)?, ..self })
    }

    /// The zone of times without an offset, such as `Europe/Berlin`.
    ///
    /// # Errors
    ///
    /// If the zone is unknown.
    pub fn time_zone(self, zone: &str) -> Result<Self> {
        Ok(Self { times: self.times.in_zone(zone)?, ..self })
    }

    /// What stands between thousands in CSV. A point brings a decimal comma with it.
    ///
    /// # Errors
    ///
    /// If it is no comma, point, apostrophe, underscore or space.
    pub fn thousands(self, separator: char) -> Result<Self> {
        if !",.'_ ".contains(separator) {
            return Err(Error::permanent(format_args!(
                "{separator:?} cannot stand between thousands; give a comma, a point, an apostrophe, \
                 an underscore or a space"
            )));
        }
        let decimal_comma = separator == '.' || self.decimal_comma && separator != ',';
        Ok(Self { thousands: Some(separator), decimal_comma, ..self })
    }

    /// Reads `12,5` in CSV as twelve and a half. A number with a point is then bad, as one with a
    /// comma is by default.
    #[must_use]
    pub fn decimal_comma(self, decimal_comma: bool) -> Self {
        let mark = if decimal_comma { ',' } else { '.' };
        Self { decimal_comma, thousands: self.thousands.filter(|it| *it != mark), ..self }
    }

    /// Reads a time that a bolt has found in a line.
    ///
    /// # Errors
    ///
    /// If the text is no time, or an ambiguous one.
    pub fn time(&self, text: &str) -> Result<Time> {
        self.times.apply(|| text.parse())
    }
}

/// The methods that all file spouts have.
macro_rules! reading_options {
    () => {
        /// Keeps reading as the files grow and are rotated, and waits for the end of a half-written line.
        #[must_use]
        pub fn follow(mut self, follow: bool) -> Self {
            self.source.follow = follow;
            self
        }

        /// In place of what the command line gives.
        #[must_use]
        pub fn spelling(mut self, spelling: $crate::Spelling) -> Self {
            self.source.spelling = spelling;
            self
        }
    };
}

pub(crate) use reading_options;
