//! `#[event_time(path.of.fields, lag = "5s", idle = "30s")]`.

use std::time::Duration;

use proc_macro2::Span;
use quote::ToTokens;

use super::{
    FieldPath,
    attribute::Attribute,
    cursor::Cursor,
    options::Options,
    value::{self, Value},
};
use crate::errors::Errors;

pub struct EventTime {
    /// The attribute's name.
    pub span: Span,
    /// The time within a stamped tuple. The graph drops a leading stream name.
    pub path: FieldPath,
    pub lag: Option<Value<Duration>>,
    pub idle: Option<Value<Duration>>,
}

impl EventTime {
    pub fn parse(attribute: &Attribute, errors: &mut Errors) -> Option<Self> {
        let span = attribute.name.span();
        let mut options = Options::parse(attribute, "time, lag = \"5s\"", &["lag", "idle"], errors);
        let first = options.required(&attribute.name, "the field that holds the time", errors);
        let path = first.and_then(|first| {
            let mut input = Cursor::new(first.into_token_stream(), span);
            let path = errors.ok(FieldPath::parse(&mut input))?;
            errors.ok(input.end("only a field, then `,` or `)`")).map(|()| path)
        });
        let lag = options.take("lag").map(|lag| value::duration_or_zero(lag.value, lag.name));
        let idle = options.take("idle").map(|idle| value::duration(idle.value, idle.name));
        let [lag, idle] = [lag, idle].map(|value| errors.ok(value?));
        Some(Self { span, path: path?, lag, idle })
    }
}
