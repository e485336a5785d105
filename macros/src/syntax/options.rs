//! The arguments of an attribute: at most one bare value, then `name = value` pairs.

use syn::{Expr, Ident, Result, Type};

use super::{attribute::Attribute, cursor::Cursor};
use crate::{
    errors::{Errors, error},
    suggest,
};

/// The only option whose value is a type.
const FROM: &str = "from";
/// The only one that has no value.
const CLOCK: &str = "clock";

/// An option as written: `name = value`.
pub struct Setting<T> {
    pub name: Ident,
    pub value: T,
}

#[derive(Default)]
pub struct Options {
    /// The value without a name.
    pub first: Option<Expr>,
    pub from: Option<Setting<Type>>,
    pub clock: Option<Ident>,
    named: Vec<Setting<Expr>>,
    /// Whether an argument was left out, so that none may be called missing.
    pub damaged: bool,
}

impl Options {
    /// Reads the options called `names`. `example` shows valid arguments.
    pub fn parse(
        attribute: &Attribute,
        example: &str,
        names: &[&str],
        errors: &mut Errors,
    ) -> Self {
        let mut options = Self::default();
        let Some(mut input) = errors.ok(attribute.arguments(example)) else {
            return Self { damaged: true, ..options };
        };
        while !input.is_empty() {
            if errors.ok(options.parse_one(&mut input, &attribute.name, names)).is_none() {
                options.damaged = true;
                while input.next().is_some() && !starts_setting(&input) {}
            }
        }
        options
    }

    fn parse_one(&mut self, input: &mut Cursor, owner: &Ident, names: &[&str]) -> Result<()> {
        if names.contains(&CLOCK) && input.ident_at(0).is_some_and(|word| word == CLOCK) {
            self.clock = input.ident();
            if input.symbol_at(0, "=") {
                return Err(error(&self.clock, "`clock` takes no value; write it alone"));
            }
        } else if let Some(name) = input.ident_at(0).filter(|_| starts_setting(input)) {
            let text = name.to_string();
            if names.is_empty() {
                let message = format!("`#[{owner}]` takes a bare value; remove `{name} =`");
                return Err(error(name, message));
            }
            if !names.contains(&text.as_str()) {
                let fix = suggest::fix(&text, names);
                return Err(error(name, format!("`#[{owner}]` has no option `{text}`; {fix}")));
            }
            let settings = self.named.iter().map(|setting| &setting.name);
            if settings.chain(self.from.as_ref().map(|from| &from.name)).any(|seen| *seen == name) {
                return Err(error(name, format!("`{text}` is given twice; keep one")));
            }
            input.nth(1);
            if name == FROM {
                self.from = Some(Setting { name, value: input.rust("the old value's type")? });
            } else {
                let value = input.rust(&format!("a value for `{name}`"))?;
                self.named.push(Setting { name, value });
            }
        } else if self.first.is_none() && !starts_without_equals(input, names) {
            self.first = Some(input.rust(&format!("a value for `#[{owner}]`"))?);
        } else if names.is_empty() {
            return Err(input.expected(&format!("only one value in `#[{owner}]`")));
        } else if let Some(word) = input.ident_at(0).filter(|word| {
            names.contains(&CLOCK) && suggest::nearest(&word.to_string(), [CLOCK]).is_some()
        }) {
            return Err(error(
                &word,
                format!("`#[{owner}]` has no option `{word}`; did you mean `{CLOCK}`?"),
            ));
        } else {
            let names =
                suggest::one_of(&Vec::from_iter(names.iter().copied().filter(|it| *it != CLOCK)));
            return Err(input.expected(&format!("`name = value` with the name {names}")));
        }
        if input.eat(",") { Ok(()) } else { input.end("`,` or `)`") }
    }

    /// Takes the bare value, and reports its absence as a lack of `what`.
    pub fn required(&mut self, owner: &Ident, what: &str, errors: &mut Errors) -> Option<Expr> {
        if self.first.is_none() && !self.damaged {
            errors.at(owner, format!("`#[{owner}]` needs {what} as its first argument"));
        }
        self.first.take()
    }

    pub fn take(&mut self, name: &str) -> Option<Setting<Expr>> {
        let index = self.named.iter().position(|setting| setting.name == name)?;
        Some(self.named.remove(index))
    }
}

fn starts_setting(input: &Cursor) -> bool {
    input.ident_at(0).is_some() && input.symbol_at(1, "=") && !input.symbol_at(1, "==")
}

/// Recognizes `gap: "5m"`.
fn starts_without_equals(input: &Cursor, names: &[&str]) -> bool {
    input.ident_at(0).is_some_and(|ident| names.iter().any(|name| ident == name))
        && input.symbol_at(1, ":")
        && !input.symbol_at(1, "::")
}
