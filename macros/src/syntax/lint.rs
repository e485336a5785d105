//! `#[allow(warning_name, ..)]`.

use syn::Result;

use super::attribute::{Attribute, Place};
use crate::{errors::error, suggest};

/// A warning that can be silenced.
#[derive(Clone, Copy, PartialEq)]
pub enum Lint {
    IdleTasks,
    UnusedSpout,
    UnusedEventTime,
    NeedlessUnanchored,
}

impl Lint {
    const ALL: [Self; 4] =
        [Self::IdleTasks, Self::UnusedSpout, Self::UnusedEventTime, Self::NeedlessUnanchored];

    pub fn name(self) -> &'static str {
        match self {
            Self::IdleTasks => "idle_tasks",
            Self::UnusedSpout => "unused_spout",
            Self::UnusedEventTime => "unused_event_time",
            Self::NeedlessUnanchored => "needless_unanchored",
        }
    }

    /// What the warning stands on.
    pub fn subject(self) -> &'static str {
        if self == Self::NeedlessUnanchored { "edge" } else { "node" }
    }

    pub fn parse_list(attribute: &Attribute, place: Place) -> Result<Vec<Self>> {
        let mut input = attribute.arguments(Self::IdleTasks.name())?;
        let mut lints = Vec::new();
        while !input.is_empty() {
            let name = input.ident().ok_or_else(|| input.expected("a warning's name"))?;
            let lint = Self::ALL.into_iter().find(|lint| name == lint.name()).ok_or_else(|| {
                let fix = suggest::fix(&name.to_string(), &Self::ALL.map(Self::name));
                error(&name, format!("a topology has no warning `{name}`; {fix}"))
            })?;
            if (lint == Self::NeedlessUnanchored) != (place == Place::Edge) {
                let fix = format!("move it to the {} that is warned about", lint.subject());
                return Err(error(&name, format!("`{name}` silences nothing here; {fix}")));
            }
            lints.push(lint);
            if !input.eat(",") {
                input.end("`,` or `)`")?;
            }
        }
        Ok(lints)
    }
}
