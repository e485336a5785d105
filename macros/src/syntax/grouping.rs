//! What follows `by` on an edge.

use proc_macro2::{Delimiter, Group};
use syn::{Expr, Ident, Result};

use super::{FieldPath, bare, cursor::Cursor};
use crate::{
    errors::{Range, error},
    suggest,
};

const MAX_KEY_FIELDS: usize = 6;

pub const NAMES: [&str; 10] = [
    "shuffle",
    "fields",
    "key",
    "partial_key",
    "all",
    "global",
    "direct",
    "local_or_shuffle",
    "custom",
    "none",
];

pub enum Grouping {
    /// One that takes nothing, and that no check needs to tell from the others.
    Plain(&'static str),
    All,
    Global,
    Direct,
    Fields(Vec<FieldPath>),
    Key(Box<Expr>),
    PartialKey(Vec<FieldPath>),
    Custom(Box<Expr>),
}

impl Grouping {
    /// Gives the grouping and the word that names it.
    pub fn parse(input: &mut Cursor) -> Result<(Self, Ident)> {
        let name = input.ident().ok_or_else(|| input.expected("a grouping such as `shuffle`"))?;
        let mut arguments = input.group(Delimiter::Parenthesis);
        let grouping = match name.to_string().as_str() {
            "all" => Self::All,
            "global" => Self::Global,
            "direct" => Self::Direct,
            "fields" => Self::Fields(key(&name, arguments.take())?),
            "partial_key" => Self::PartialKey(key(&name, arguments.take())?),
            "custom" => {
                let passes = (2, "a tuple and the number of tasks", "|tuple, tasks| ..");
                Self::Custom(function(
                    filled(&name, arguments.take(), "a function", "choose_task")?,
                    &name,
                    passes,
                )?)
            }
            "key" => {
                let inside = filled(&name, arguments.take(), "a function", "|row| row.id % 10")?;
                Self::Key(function(inside, &name, (1, "the tuple", "|tuple| .."))?)
            }
            other if let Some(plain) = NAMES.into_iter().find(|name| *name == other) => {
                Self::Plain(plain)
            }
            other => {
                let fix = suggest::fix(other, &NAMES);
                return Err(error(name, format!("unknown grouping `{other}`; {fix}")));
            }
        };
        match arguments {
            Some(extra) => Err(error(extra, format!("`{name}` takes nothing; write `by {name}`"))),
            None => Ok((grouping, name)),
        }
    }

    /// The fields of the key, if the grouping names them. `global` has the empty key.
    pub fn key(&self) -> Option<&[FieldPath]> {
        match self {
            Self::Fields(key) | Self::PartialKey(key) => Some(key),
            Self::Global => Some(&[]),
            _ => None,
        }
    }
}

fn function(
    mut input: Cursor,
    name: &Ident,
    (count, passed, example): (usize, &str, &str),
) -> Result<Box<Expr>> {
    let function: Box<Expr> = input.rust("an expression")?;
    input.eat(",");
    input.end("`)`")?;
    match bare(&function) {
        Expr::Closure(closure) if closure.inputs.len() != count => Err(error(
            Range(closure.or1_token.span, closure.or2_token.span),
            format!("`{name}` passes {passed}; write `{example}`"),
        )),
        _ => Ok(function),
    }
}

fn filled(name: &Ident, arguments: Option<Group>, what: &str, example: &str) -> Result<Cursor> {
    arguments.as_ref().map(Cursor::inside).filter(|inside| !inside.is_empty()).ok_or_else(|| {
        error(name, format!("`{name}` needs {what}; write it like `{name}({example})`"))
    })
}

fn key(name: &Ident, arguments: Option<Group>) -> Result<Vec<FieldPath>> {
    let mut input = filled(name, arguments, "at least one field", "word")?;
    let mut key: Vec<FieldPath> = Vec::new();
    while !input.is_empty() {
        let field = FieldPath::parse(&mut input)?;
        let fault = if key.iter().any(|seen| seen.to_string() == field.to_string()) {
            Some(format!("`{field}` is in the key twice; keep one"))
        } else if key.first().is_some_and(|f| f.members.is_empty() || field.members.is_empty()) {
            Some("`self` is the whole tuple, so it stands alone; keep it or the fields".into())
        } else if key.len() == MAX_KEY_FIELDS {
            Some(format!("a key has at most {MAX_KEY_FIELDS} fields; gather some in one field"))
        } else {
            None
        };
        if let Some(fault) = fault {
            return Err(error(field.range, fault));
        }
        key.push(field);
        if !input.eat(",") {
            input.end("`,` or `)`")?;
        }
    }
    Ok(key)
}
