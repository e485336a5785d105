//! What follows the name in `bolt split(line: Line) -> Word { .. }`.

use proc_macro2::{Delimiter, Group};
use syn::{Ident, PatType, Result, Type};

use super::cursor::Cursor;
use crate::errors::error;

pub struct Inline {
    pub input: PatType,
    pub output: Option<Type>,
    pub body: Group,
}

impl Inline {
    pub fn parse(name: &Ident, parameters: &Group, input: &mut Cursor) -> Result<Self> {
        let mut inside = Cursor::inside(parameters);
        let tuple = inside.rust::<PatType>("the tuple").ok();
        inside.eat(",");
        let Some(tuple) = tuple.filter(|_| inside.is_empty()) else {
            let message = format!(
                "`{name}` takes one tuple, with a name and a type; write it like `{name}(line: Line)`"
            );
            return Err(error(parameters, message));
        };
        let output = input
            .eat("->")
            .then(|| input.rust(&format!("the type that `{name}` emits")))
            .transpose()?;
        let wanted = if output.is_some() {
            "`{` and the bolt's body"
        } else {
            "`-> Type`, or `{` and the bolt's body"
        };
        let body = input.group(Delimiter::Brace).ok_or_else(|| input.expected(wanted))?;
        input.eat(";");
        Ok(Self { input: tuple, output, body })
    }
}
