//! `#[stored("name", version = 2, from = OldValue)]`.

use syn::{Expr, ExprLit, Lit, LitStr, Result, Type};

use super::{
    attribute::Attribute,
    options::Options,
    value::{self, Value},
};
use crate::errors::{Errors, error};

pub const MAX_NAME_BYTES: usize = 64;

pub struct Stored {
    pub name: LitStr,
    pub version: Option<Value<u32>>,
    /// The value's type in the version before. With it, `version` is given, and a literal is 2 or more.
    pub from: Option<Type>,
}

impl Stored {
    /// Only a state has values, and so versions.
    pub fn parse(attribute: &Attribute, is_state: bool, errors: &mut Errors) -> Option<Self> {
        let mut options = Options::parse(attribute, "\"counts\"", &["version", "from"], errors);
        let first = options.required(&attribute.name, "a name in quotes", errors);
        let name = first.and_then(|first| errors.ok(name(&first)));
        if !is_state {
            let version = options.take("version").map(|it| it.name);
            if let Some(extra) = version.or(options.from.map(|it| it.name)) {
                errors.at(&extra, format!("only a state has a `{extra}`; write just the name"));
            }
            return Some(Self { name: name?, version: None, from: None });
        }
        let version = options.take("version").map(|v| value::number(v.value, v.name, 1..=u32::MAX));
        let first_version = match &version {
            None => !options.damaged,
            Some(version) => matches!(version, Ok(Value::Literal(1, _))),
        };
        if let Some(from) = options.from.as_ref().filter(|_| first_version) {
            let message = "`from` migrates an earlier version, but this is the first";
            errors.at(&from.name, format!("{message}; write `version = 2`"));
        }
        let version = version.and_then(|version| errors.ok(version));
        Some(Self { name: name?, version, from: options.from.map(|from| from.value) })
    }
}

fn name(expr: &Expr) -> Result<LitStr> {
    let Expr::Lit(ExprLit { lit: Lit::Str(name), .. }) = value::bare(expr) else {
        let message = "a stored name must be the same in every run; write it as a string literal";
        return Err(error(expr, message));
    };
    let text = name.value();
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    let fault = match text.chars().find(|&c| !allowed(c)) {
        Some(other) => format!("cannot hold {other:?}"),
        None if text.is_empty() => "cannot be empty".into(),
        None if text.len() > MAX_NAME_BYTES => format!("cannot be {} bytes long", text.len()),
        None => return Ok(name.clone()),
    };
    let rule = format!("use 1 to {MAX_NAME_BYTES} ASCII letters, digits, `_`, `.` or `-`");
    Err(error(name, format!("a stored name {fault}; {rule}")))
}
