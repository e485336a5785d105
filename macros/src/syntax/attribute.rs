//! Reads `#[..]`, and knows where each attribute may stand.

use proc_macro2::{Delimiter, Span, TokenStream};
use quote::quote_spanned;
use syn::{Ident, Result};

use super::{Kind, cursor::Cursor};
use crate::{
    errors::{Errors, error},
    suggest,
};

/// What an attribute stands on.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Topology,
    Node(Kind),
    Edge,
}

const NAMES: [&str; 16] = [
    "semantics",
    "distributed",
    "parallelism",
    "blocking",
    "tick",
    "concurrency",
    "event_time",
    "first",
    "window",
    "expire",
    "unordered",
    "stored",
    "unanchored",
    "dead_letters",
    "feedback",
    "allow",
];

impl Place {
    /// Whether the attribute `name` may stand here, and where it belongs in words.
    fn rule(self, name: &str) -> Option<(bool, &'static str)> {
        Some(match name {
            "semantics" | "distributed" => (self == Self::Topology, "the topology"),
            "parallelism" | "blocking" => (matches!(self, Self::Node(_)), "a node"),
            "tick" | "concurrency" => (self == Self::Node(Kind::Bolt), "a bolt"),
            "event_time" => {
                (matches!(self, Self::Node(Kind::Spout | Kind::Bolt)), "a spout or a bolt")
            }
            "first" => (self == Self::Node(Kind::Spout), "a spout"),
            "window" | "expire" | "unordered" => (self == Self::Node(Kind::State), "a state"),
            "stored" => (
                !matches!(self, Self::Edge | Self::Node(Kind::Bolt)),
                "a state, a spout, a sink or the topology",
            ),
            "unanchored" | "dead_letters" | "feedback" => (self == Self::Edge, "an edge"),
            "allow" => (self != Self::Topology, "a node or an edge"),
            _ => return None,
        })
    }

    fn noun(self) -> String {
        match self {
            Self::Topology => "the topology".into(),
            Self::Node(kind) => format!("a {kind}"),
            Self::Edge => "an edge".into(),
        }
    }
}

pub struct Attribute {
    pub name: Ident,
    /// What follows the name.
    rest: Cursor,
}

impl Attribute {
    /// The tokens in the parentheses, which `example` shows how to fill.
    pub fn arguments(&self, example: &str) -> Result<Cursor> {
        let (name, mut rest) = (&self.name, self.rest.clone());
        let group = rest.group(Delimiter::Parenthesis).filter(|_| rest.is_empty());
        group.as_ref().map(Cursor::inside).filter(|inside| !inside.is_empty()).ok_or_else(|| {
            let message = "needs its value in parentheses; write it like";
            error(name, format!("`#[{name}]` {message} `#[{name}({example})]`"))
        })
    }

    /// The span of an attribute that takes nothing.
    pub fn flag(&self, errors: &mut Errors) -> Span {
        if let Some(extra) = self.rest.peek(0) {
            errors.at(extra, format!("`#[{0}]` takes no value; write `#[{0}]`", self.name));
        }
        self.name.span()
    }
}

/// The attributes before one item.
#[derive(Default)]
pub struct Attributes {
    /// The doc comments, as `#[doc = ..]`.
    pub docs: TokenStream,
    pub list: Vec<Attribute>,
    /// Whether one was left out that may have been meant to change the item.
    pub damaged: bool,
}

impl Attributes {
    pub fn parse(input: &mut Cursor, errors: &mut Errors) -> Self {
        let mut attributes = Self::default();
        while input.eat("#") {
            attributes.damaged |= errors.ok(attributes.parse_one(input)).is_none();
        }
        attributes
    }

    fn parse_one(&mut self, input: &mut Cursor) -> Result<()> {
        let inner = input.eat("!");
        let group = input.group(Delimiter::Bracket).ok_or_else(|| input.expected("`[..]`"))?;
        if inner {
            let message = "inner attributes and `//!` comments have no place in a topology";
            return Err(error(group, format!("{message}; write `#[..]` or `///` before an item")));
        }
        let mut rest = Cursor::inside(&group);
        let name = rest.ident().ok_or_else(|| error(&group, "expected an attribute's name"))?;
        if name == "doc" {
            syn::parse2::<syn::Meta>(group.stream())
                .map_err(|_| error(&group, "this is no doc comment; write `/// text`"))?;
            self.docs.extend(quote_spanned!(group.span()=> # #group));
        } else {
            self.list.push(Attribute { name, rest });
        }
        Ok(())
    }

    /// Reports and removes those that are unknown, misplaced or repeated.
    pub fn admit(&mut self, place: Place, errors: &mut Errors) {
        for attribute in std::mem::take(&mut self.list) {
            let name = &attribute.name;
            let text = name.to_string();
            let message = match place.rule(&text) {
                None => {
                    let fits = |name: &&str| place.rule(name).is_some_and(|(fits, _)| fits);
                    let valid: Vec<_> = NAMES.into_iter().filter(fits).collect();
                    let fix = suggest::fix(&text, &valid);
                    format!("unknown attribute `{name}` on {}; {fix}", place.noun())
                }
                Some((false, home)) => format!(
                    "`#[{name}]` belongs on {home}, not on {}; move or remove it",
                    place.noun()
                ),
                _ if text != "allow" && self.list.iter().any(|seen| seen.name == *name) => {
                    errors.at(name, format!("`#[{name}]` is given twice; keep one"));
                    continue;
                }
                _ => {
                    self.list.push(attribute);
                    continue;
                }
            };
            errors.at(name, message);
            self.damaged = true;
        }
    }
}
