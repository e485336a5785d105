//! The input that is missing from a run's answer, and why.

use std::{collections::VecDeque, fmt, time::Duration};

use serde::{Deserialize, Serialize};

/// The causes that are counted apart, the latest inputs that are kept, and the bytes of each text.
const MAX_CAUSES: usize = 64;
const MAX_LATEST: usize = 10;
const TEXT_BYTES: usize = 300;

/// A row, line or record that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BadInput {
    /// Where it is, such as `sales.csv, line 7`.
    pub place: String,
    /// What is wrong with it.
    pub reason: String,
    /// How it starts.
    pub text: String,
}

impl BadInput {
    /// It keeps the first 300 bytes of the reason and of the text.
    pub fn new(place: String, reason: &str, text: &str) -> Self {
        let [reason, text] =
            [reason, text].map(|it| it[..it.floor_char_boundary(TEXT_BYTES)].into());
        Self { place, reason, text }
    }

    /// The reason without its numbers and its quoted values, which differ from row to row.
    fn cause(&self) -> String {
        let reason = self.reason.replace("\\\"", "");
        reason
            .split('"')
            .step_by(2)
            .flat_map(str::chars)
            .filter(|it| !it.is_ascii_digit())
            .collect()
    }
}

/// What is kept of a task's bad inputs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BadInputs {
    /// Each with its count and an example. A new one takes the place of the rarest.
    causes: Vec<(String, u64, BadInput)>,
    latest: VecDeque<BadInput>,
}

impl BadInputs {
    /// The last ten, oldest first.
    pub fn latest(&self) -> impl DoubleEndedIterator<Item = &BadInput> {
        self.latest.iter()
    }

    /// How many had the commonest cause, and one of them.
    pub fn commonest(&self) -> Option<(u64, &BadInput)> {
        self.causes.iter().map(|(_, count, example)| (*count, example)).rev().max_by_key(|it| it.0)
    }

    pub(crate) fn note(&mut self, input: BadInput) {
        self.count(&input.cause(), 1, &input);
        self.keep(input);
    }

    pub(crate) fn add(&mut self, other: &Self) {
        other.causes.iter().for_each(|(cause, count, example)| self.count(cause, *count, example));
        other.latest.iter().for_each(|input| self.keep(input.clone()));
    }

    fn count(&mut self, cause: &str, count: u64, example: &BadInput) {
        if let Some(known) = self.causes.iter_mut().find(|known| known.0 == cause) {
            known.1 += count;
            return;
        }
        if self.causes.len() == MAX_CAUSES {
            self.causes.sort_by_key(|known| std::cmp::Reverse(known.1));
            self.causes.pop();
        }
        self.causes.push((cause.into(), count, example.clone()));
    }

    fn keep(&mut self, input: BadInput) {
        self.latest.drain(..(self.latest.len() + 1).saturating_sub(MAX_LATEST));
        self.latest.push_back(input);
    }
}

/// How far out of order a node's tuples have come, in microseconds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Disorder {
    /// The furthest that one was behind an earlier one: without stray times, and with them.
    pub behind: i64,
    pub behind_strays: i64,
    /// The least by which a stray was ahead.
    pub nearest_stray: Option<i64>,
}

impl Disorder {
    pub fn add(&mut self, other: Self) {
        self.behind = self.behind.max(other.behind);
        self.behind_strays = self.behind_strays.max(other.behind_strays);
        self.nearest_stray = self.nearest_stray.into_iter().chain(other.nearest_stray).min();
    }
}

/// Tuples of one node that the answer lacks, or that are in doubt. It prints as a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loss {
    /// The node's name.
    pub node: &'static str,
    /// What was wrong with them.
    pub kind: LossKind,
    /// How many.
    pub count: u64,
    /// Out of how many that the node read, emitted or was sent.
    pub of: u64,
}

/// What was wrong with the tuples of a [`Loss`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LossKind {
    /// They could not be read.
    Bad {
        /// As [`BadInputs::commonest`].
        commonest: Option<(u64, BadInput)>,
    },
    /// Their window had closed, or their row of a table had changed since.
    Late {
        /// The node with `#[event_time]`, and the `lag` there that would have held them. It is `None`
        /// if none was behind its own partition's watermark.
        lag: Option<(&'static str, Duration)>,
    },
    /// Their time was far ahead of the tuples around them. They are in the answer, at that time.
    Stray,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { node, kind, count, of } = self;
        write!(f, "`{node}`: {count} of {of} ")?;
        match kind {
            LossKind::Bad { commonest: None } => f.write_str("were bad"),
            LossKind::Bad { commonest: Some((count, BadInput { place, reason, .. })) } => {
                let example = format!("{place}: {reason}").replace(char::is_control, " ");
                write!(f, "were bad, {count} of them like {example}")
            }
            LossKind::Late { lag: Some((origin, lag)) } => {
                write!(f, "were late; a `lag` of {} on `{origin}` would have held them", Lag(*lag))
            }
            LossKind::Late { lag: None } => f.write_str("were late, though within their `lag`: time had gone on by `idle`, or in an earlier run"),
            LossKind::Stray => f.write_str("had a stray time, far ahead of those around them"),
        }
    }
}

/// Rounded up to a whole number of one unit, so that it can be pasted.
struct Lag(Duration);

impl fmt::Display for Lag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let micros = self.0.as_micros();
        let units =
            [(86_400_000_000, "d"), (3_600_000_000, "h"), (60_000_000, "m"), (1_000_000, "s")];
        let fitting =
            units.into_iter().find(|&(size, _)| micros.is_multiple_of(size) || micros > 10 * size);
        let (size, unit) = fitting.unwrap_or((1000, "ms"));
        write!(f, "{}{unit}", micros.div_ceil(size))
    }
}

#[test]
fn the_commonest_cause_outlasts_many_rare_ones() {
    let mut inputs = BadInputs::default();
    for row in 0..1000 {
        let reason = match row % 4 {
            0 => format!("`value`: \"x\\\"{}\" is no number, at column {row}", "y".repeat(row % 9)),
            _ => format!("unknown variant `{}`", char::from_u32(0x4e00 + row as u32).unwrap()),
        };
        inputs.note(BadInput::new(row.to_string(), &reason, ""));
    }
    assert_eq!(
        inputs.commonest().map(|(count, example)| (count, &*example.place)),
        Some((250, "0"))
    );
    assert!(inputs.latest().map(|it| it.place.clone()).eq((990..1000).map(|row| row.to_string())));
}
