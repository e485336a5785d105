//! `spout name: Type = expr;`, the same for `bolt`, `state` and `sink`, and a bolt that is written in place.

use std::{fmt, time::Duration};

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use syn::{Expr, Ident, Result, Type};

use super::{
    EventTime, Inline, Lint,
    attribute::{Attribute, Attributes, Place},
    cursor::Cursor,
    options::Options,
    statement::{self, Gaps},
    stored::Stored,
    value::{self, Value},
    window::Window,
};
use crate::{
    errors::{Errors, Range, error},
    suggest,
};

const MAX_PARALLELISM: u32 = 4096;
const MAX_CONCURRENCY: u32 = 65536;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Spout,
    Bolt,
    State,
    Sink,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Spout, Self::Bolt, Self::State, Self::Sink];

    pub fn keyword(self) -> &'static str {
        match self {
            Self::Spout => "spout",
            Self::Bolt => "bolt",
            Self::State => "state",
            Self::Sink => "sink",
        }
    }

    pub fn parse(word: &Ident) -> Result<Self> {
        Self::ALL.into_iter().find(|kind| word == kind.keyword()).ok_or_else(|| {
            let fix = suggest::fix(&word.to_string(), &Self::ALL.map(Self::keyword));
            error(word, format!("`{word}` is not a kind of node; {fix}"))
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.keyword())
    }
}

pub struct Node {
    pub kind: Kind,
    pub name: Ident,
    pub ty: Type,
    pub init: Option<Expr>,
    pub inline: Option<Inline>,
    pub options: NodeOptions,
}

/// What a node's attributes say.
#[derive(Default)]
pub struct NodeOptions {
    /// The doc comments, as `#[doc = ..]`.
    pub docs: TokenStream,
    pub parallelism: Option<Value<u32>>,
    pub tick: Option<Value<Duration>>,
    pub blocking: Option<Span>,
    pub concurrency: Option<Concurrency>,
    pub event_time: Option<EventTime>,
    pub window: Option<Window>,
    /// The word in `#[window]`.
    pub clock: Option<Ident>,
    pub early: Option<Value<Duration>>,
    /// With the attribute's name.
    pub expire: Option<(Span, Value<Duration>)>,
    pub first: Option<Span>,
    pub unordered: Option<Span>,
    pub stored: Option<Stored>,
    pub allowed: Vec<Lint>,
}

/// Marks an async bolt.
pub struct Concurrency {
    /// The attribute's name.
    pub span: Span,
    pub limit: Value<u32>,
    pub timeout: Option<Value<Duration>>,
}

impl Node {
    /// Reads what follows the node's `keyword`.
    pub fn parse(
        keyword: &Ident,
        input: &mut Cursor,
        mut attributes: Attributes,
        gaps: &mut Gaps,
        errors: &mut Errors,
    ) -> Result<Self> {
        gaps.unnamed |= input.ident_at(0).is_none_or(|name| name == "_");
        let kind = Kind::parse(keyword)?;
        attributes.admit(Place::Node(kind), errors);
        let (options, intact) = NodeOptions::parse(attributes, kind, errors);
        let name = input.name(&format!("a {kind}'s name"))?;
        if !intact {
            gaps.note(&name);
        }
        if let Some(parameters) = input.group(Delimiter::Parenthesis) {
            if kind != Kind::Bolt {
                let message =
                    format!("only a bolt can be written in place; write `{kind} {name}: Type`");
                return Err(error(parameters, message));
            }
            let inline = Some(Inline::parse(&name, &parameters, input)?);
            if options.tick.is_some() || options.concurrency.is_some() {
                let message = "is written in place, so it neither ticks nor is async; give it a type that implements `Bolt` or `AsyncBolt`";
                return Err(error(&name, format!("`{name}` {message}")));
            }
            // Its type has no name, so what is said of it points at the bolt's.
            let ty = Type::Verbatim(TokenTree::from(name.clone()).into());
            return Ok(Self { kind, name, ty, init: None, inline, options });
        }
        if !input.eat(":") || statement::is_over(input) || input.symbol_at(0, "=") {
            let message = format!("`{name}` has no type; write `{kind} {name}: Type`");
            return Err(error(name, message));
        }
        let ty = input.rust(&format!("the type of `{name}`"))?;
        if let Some(TokenTree::Group(value)) = input.peek(0) {
            let fix = format!("write `{kind} {name}: Type = expression`");
            return Err(error(
                value,
                format!("the type of `{name}` comes before its value; {fix}"),
            ));
        }
        let mut init = None;
        if input.eat("=") {
            if statement::is_over(input) {
                let message = format!("nothing follows `=`; build `{name}` here, or remove `=`");
                return Err(error(Range::from(input.last), message));
            }
            init = Some(input.rust(&format!("the expression that builds `{name}`"))?);
        }
        statement::end(input, if init.is_some() { "`;`" } else { "`=` or `;`" }, errors)?;
        Ok(Self { kind, name, ty, init, inline: None, options })
    }
}

impl NodeOptions {
    /// Also tells whether every attribute that bears on the wiring could be read.
    fn parse(attributes: Attributes, kind: Kind, errors: &mut Errors) -> (Self, bool) {
        let mut options = Self { docs: attributes.docs, ..Self::default() };
        let mut intact = !attributes.damaged;
        for attribute in &attributes.list {
            let name = &attribute.name;
            match name.to_string().as_str() {
                "parallelism" => {
                    options.parallelism = only_value(attribute, "4", errors)
                        .and_then(|n| errors.ok(value::number(n, name, 1..=MAX_PARALLELISM)));
                }
                "tick" => {
                    options.tick = only_value(attribute, "\"1s\"", errors)
                        .and_then(|period| errors.ok(value::duration(period, name)));
                }
                "blocking" => options.blocking = Some(attribute.flag(errors)),
                "concurrency" => options.concurrency = Concurrency::parse(attribute, errors),
                "event_time" => {
                    options.event_time = EventTime::parse(attribute, errors);
                    intact &= options.event_time.is_some();
                }
                "window" => {
                    let (window, extras) = Window::parse(attribute, errors).unzip();
                    (options.window, (options.clock, options.early)) =
                        (window, extras.unwrap_or_default());
                    intact &= options.window.is_some();
                }
                "expire" => {
                    options.expire = only_value(attribute, "\"30d\"", errors).and_then(|after| {
                        Some((name.span(), errors.ok(value::duration(after, name))?))
                    });
                }
                "first" => options.first = Some(attribute.flag(errors)),
                "unordered" => options.unordered = Some(attribute.flag(errors)),
                "stored" => options.stored = Stored::parse(attribute, kind == Kind::State, errors),
                _ => {
                    let lints = errors.ok(Lint::parse_list(attribute, Place::Node(kind)));
                    options.allowed.extend(lints.into_iter().flatten());
                }
            }
        }
        options.refuse_async_conflicts(errors);
        (options, intact)
    }

    fn refuse_async_conflicts(&self, errors: &mut Errors) {
        let Some(concurrency) = &self.concurrency else { return };
        let conflict = match (&self.tick, self.blocking) {
            (None, None) => return,
            (Some(_), None) => "has no ticks; remove it or `#[tick]`",
            (None, Some(_)) => "must not block; remove it or `#[blocking]`",
            _ => "neither ticks nor blocks; remove it, or `#[tick]` and `#[blocking]`",
        };
        let message = format!("`#[concurrency]` marks an async bolt, which {conflict}");
        errors.at(Range::from(concurrency.span), message);
    }
}

impl Concurrency {
    fn parse(attribute: &Attribute, errors: &mut Errors) -> Option<Self> {
        let name = &attribute.name;
        let mut options = Options::parse(attribute, "64", &["timeout"], errors);
        let limit = options
            .required(name, "the number of calls in flight", errors)
            .and_then(|limit| errors.ok(value::number(limit, name, 1..=MAX_CONCURRENCY)));
        let timeout =
            options.take("timeout").and_then(|t| errors.ok(value::duration(t.value, t.name)));
        Some(Self { span: name.span(), limit: limit?, timeout })
    }
}

fn only_value(attribute: &Attribute, example: &str, errors: &mut Errors) -> Option<Expr> {
    Options::parse(attribute, example, &[], errors).required(&attribute.name, "a value", errors)
}
