//! `#[semantics(at_least_once | exactly_once, timeout = "30s", ..)]`.

use std::time::Duration;

use quote::ToTokens;
use syn::{BinOp, Expr, ExprBinary, Result};

use super::{
    attribute::Attribute,
    options::{Options, Setting},
    value::{self, Value},
};
use crate::{
    errors::{Errors, error},
    suggest,
};

#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(clippy::enum_variant_names, reason = "these are the names that users know")]
pub enum Guarantee {
    AtMostOnce,
    AtLeastOnce,
    ExactlyOnce,
}

impl Guarantee {
    const ALL: [Self; 3] = [Self::AtMostOnce, Self::AtLeastOnce, Self::ExactlyOnce];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::AtMostOnce => "at_most_once",
            Self::AtLeastOnce => "at_least_once",
            Self::ExactlyOnce => "exactly_once",
        }
    }

    /// Reads `a | b`.
    fn parse_all(expr: &Expr) -> Result<Vec<Self>> {
        let Expr::Binary(ExprBinary { left, op: BinOp::BitOr(_), right, .. }) = value::bare(expr)
        else {
            return Ok(vec![Self::parse(value::bare(expr))?]);
        };
        let (all, last) = (Self::parse_all(left)?, Self::parse(value::bare(right))?);
        if all.contains(&last) {
            return Err(error(right, format!("`{}` is given twice; keep one", last.keyword())));
        }
        Ok([all, vec![last]].concat())
    }

    fn parse(expr: &Expr) -> Result<Self> {
        let text = expr.to_token_stream().to_string();
        Self::ALL.into_iter().find(|known| known.keyword() == text).ok_or_else(|| {
            let fix = suggest::fix(&text.replace(' ', ""), &Self::ALL.map(Self::keyword));
            error(expr, format!("unknown semantics `{text}`; {fix}"))
        })
    }
}

pub struct Semantics {
    /// The first is the default.
    pub declared: Vec<Guarantee>,
    /// The one that code is being written for.
    pub guarantee: Guarantee,
    pub timeout: Option<Setting<Value<Duration>>>,
    pub max_pending: Option<Setting<Value<u32>>>,
    pub retries: Option<Setting<Value<u32>>>,
    pub batch: Option<Setting<Value<Duration>>>,
}

impl Semantics {
    /// The guarantee that refuses no topology, so that checks can go on when none could be read.
    pub fn most_lenient() -> Self {
        let guarantee = Guarantee::AtLeastOnce;
        Self {
            declared: vec![guarantee],
            guarantee,
            timeout: None,
            max_pending: None,
            retries: None,
            batch: None,
        }
    }

    pub fn has(&self, guarantee: Guarantee) -> bool {
        self.declared.contains(&guarantee)
    }

    pub fn parse(attribute: &Attribute, errors: &mut Errors) -> Option<Self> {
        let names = ["timeout", "max_pending", "retries", "batch"];
        let mut options = Options::parse(attribute, "at_least_once", &names, errors);
        let choices = suggest::one_of(&Guarantee::ALL.map(Guarantee::keyword));
        let first = options.required(&attribute.name, &choices, errors);
        let declared = first.and_then(|first| errors.ok(Guarantee::parse_all(&first)));
        let mut duration = |name| {
            let Setting { name, value } = options.take(name)?;
            Some(Setting { value: errors.ok(value::duration(value, &name))?, name })
        };
        let (timeout, batch) = (duration("timeout"), duration("batch"));
        let mut number = |name, min| {
            let Setting { name, value } = options.take(name)?;
            Some(Setting { value: errors.ok(value::number(value, &name, min..=u32::MAX))?, name })
        };
        let (max_pending, retries) = (number("max_pending", 1), number("retries", 0));
        let declared = declared?;
        Some(Self { guarantee: declared[0], declared, timeout, max_pending, retries, batch })
    }
}
