//! Numbers and durations. A literal is checked here, and any other expression at start-up.

use std::{fmt::Display, ops::RangeInclusive, time::Duration};

use proc_macro2::Span;
use syn::{Expr, ExprLit, ExprUnary, Lit, Result, UnOp};

use crate::errors::error;

/// Ten years, as humantime counts them.
const MAX_DURATION: Duration = Duration::from_secs(315_576_000);

pub enum Value<T> {
    /// Known to be within its limits.
    Literal(T, Span),
    /// May use the topology's arguments.
    Expr(Box<Expr>),
}

/// `expr` without the parentheses and invisible groups around it.
pub fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => bare(&group.expr),
        Expr::Paren(paren) => bare(&paren.expr),
        _ => expr,
    }
}

/// The literal that `expr` is, and whether a minus stands before it.
fn literal(expr: &Expr) -> Option<(&Lit, bool)> {
    match bare(expr) {
        Expr::Lit(ExprLit { lit, .. }) => Some((lit, false)),
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => Some((literal(expr)?.0, true)),
        _ => None,
    }
}

pub fn number(expr: Expr, name: impl Display, limits: RangeInclusive<u32>) -> Result<Value<u32>> {
    let Some((lit, negative)) = literal(&expr) else { return Ok(Value::Expr(expr.into())) };
    let (min, max) = (limits.start(), limits.end());
    let fault = match lit {
        Lit::Int(int) => match int.base10_parse() {
            Ok(value) if !negative && limits.contains(&value) => {
                return Ok(Value::Literal(value, lit.span()));
            }
            _ => format!("cannot be {}{int}", if negative { "-" } else { "" }),
        },
        Lit::Str(_) => "takes a number without quotes".into(),
        _ => "takes a whole number".into(),
    };
    Err(error(bare(&expr), format!("`{name}` {fault}; use a number from {min} to {max}")))
}

pub fn duration(expr: Expr, name: impl Display) -> Result<Value<Duration>> {
    match duration_or_zero(expr, &name)? {
        Value::Literal(Duration::ZERO, span) => Err(syn::Error::new(
            span,
            format!("`{name}` cannot be zero; use a duration such as \"1s\""),
        )),
        value => Ok(value),
    }
}

pub fn duration_or_zero(expr: Expr, name: impl Display) -> Result<Value<Duration>> {
    let Some((lit, negative)) = literal(&expr) else { return Ok(Value::Expr(expr.into())) };
    let example = "write it like \"500ms\", \"30s\" or \"1h 30m\"";
    let fault = match lit {
        _ if negative => format!("cannot be negative; {example}"),
        Lit::Str(text) => match humantime::parse_duration(&text.value()) {
            Ok(value) if value <= MAX_DURATION => return Ok(Value::Literal(value, lit.span())),
            Ok(_) | Err(humantime::DurationError::NumberOverflow) => {
                "is out of range; use at most 10 years, in whole nanoseconds".into()
            }
            Err(_) => format!("is {}, which is not a duration; {example}", text.token()),
        },
        Lit::Int(int) if int.suffix().is_empty() => {
            format!("needs a unit; write \"{}s\" for seconds", int.base10_digits())
        }
        Lit::Int(int) if humantime::parse_duration(&int.to_string()).is_ok() => {
            format!("needs quotes; write \"{int}\"")
        }
        _ => format!("takes a duration in quotes; {example}"),
    };
    Err(error(bare(&expr), format!("`{name}` {fault}")))
}
