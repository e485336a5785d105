//! `from.Stream -> to.Input by grouping;` and `from.Stream -> _;`.

use std::fmt;

use proc_macro2::Span;
use syn::{Ident, Result};

use super::{
    Grouping, Lint,
    attribute::{Attributes, Place},
    cursor::Cursor,
    grouping,
    statement::{self, Gaps},
};
use crate::{
    errors::{Errors, Range, error},
    suggest,
};

/// One end of an edge: a node, and maybe one of its streams or inputs.
pub struct Port {
    pub node: Ident,
    pub variant: Option<Ident>,
}

pub struct Edge {
    pub from: Port,
    /// `None` for `_`.
    pub to: Option<Port>,
    /// Both ends and the arrow.
    pub range: Range,
    /// With the word that names it.
    pub grouping: Option<(Grouping, Ident)>,
    pub unanchored: Option<Span>,
    pub dead_letters: Option<Span>,
    pub feedback: Option<Span>,
    pub allowed: Vec<Lint>,
}

impl Port {
    fn parse(input: &mut Cursor, variant: &str) -> Result<Self> {
        let node = input.ident().ok_or_else(|| input.expected("a node's name"))?;
        if input.symbol_at(0, "::") {
            let message = format!("{variant} follows a dot; write it like `{node}.Name`");
            return Err(error(node, message));
        }
        let variant = input.eat(".").then(|| input.name(variant)).transpose()?;
        Ok(Self { node, variant })
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.node.fmt(f)?;
        self.variant.iter().try_for_each(|variant| write!(f, ".{variant}"))
    }
}

impl Edge {
    /// Gives `None` for an edge whose attributes leave its meaning open.
    pub fn parse(
        input: &mut Cursor,
        mut attributes: Attributes,
        gaps: &mut Gaps,
        errors: &mut Errors,
    ) -> Result<Option<Self>> {
        let (from, to) = ends(input).inspect_err(|_| gaps.unnamed = true)?;
        attributes.admit(Place::Edge, errors);
        let mut edge = Self {
            range: Range(from.node.span(), input.last),
            from,
            to,
            grouping: None,
            unanchored: None,
            dead_letters: None,
            feedback: None,
            allowed: Vec::new(),
        };
        for attribute in &attributes.list {
            match attribute.name.to_string().as_str() {
                "unanchored" => edge.unanchored = Some(attribute.flag(errors)),
                "dead_letters" => edge.dead_letters = Some(attribute.flag(errors)),
                "feedback" => edge.feedback = Some(attribute.flag(errors)),
                _ => {
                    let lints = errors.ok(Lint::parse_list(attribute, Place::Edge));
                    edge.allowed.extend(lints.into_iter().flatten());
                }
            }
        }
        edge.grouping = by_clause(input)?;
        refuse_further_targets(input)?;
        statement::end(input, if edge.grouping.is_some() { "`;`" } else { "`by` or `;`" }, errors)?;
        let intact = errors.ok(edge.refuse_contradictions()).is_some() && !attributes.damaged;
        if !intact {
            edge.to.iter().chain([&edge.from]).for_each(|port| gaps.note(&port.node));
        }
        Ok(intact.then_some(edge))
    }

    fn refuse_contradictions(&self) -> Result<()> {
        if let (Some(_), Some(stream)) = (self.dead_letters, &self.from.variant) {
            let message = "dead letters come from the whole spout, not from one stream";
            return Err(error(stream, format!("{message}; remove `.{stream}`")));
        }
        let discard = |span: Span, what| {
            let message = format!("`-> _` sends tuples nowhere, so it takes no {what}; remove it");
            Err(error(Range::from(span), message))
        };
        match (&self.to, &self.grouping, self.feedback, self.unanchored) {
            (None, Some((_, name)), ..) => discard(name.span(), "grouping"),
            (None, _, Some(span), _) => discard(span, "`#[feedback]`"),
            (None, _, _, Some(span)) => discard(span, "`#[unanchored]`"),
            _ => Ok(()),
        }
    }

    /// The ends as written, for messages.
    pub fn label(&self) -> String {
        format!("{} -> {}", self.from, self.to.as_ref().map_or("_".into(), Port::to_string))
    }
}

fn ends(input: &mut Cursor) -> Result<(Port, Option<Port>)> {
    let from = Port::parse(input, "a stream's name")?;
    if from.node == "_" {
        return Err(error(from.node, "`_` can only end an edge; name the node that emits"));
    }
    if !input.eat("->") {
        return Err(input.expected(&format!("`->` to make an edge from `{from}`")));
    }
    let to = Port::parse(input, "an input's name")?;
    match (to.node == "_", &to.variant) {
        (true, Some(name)) => Err(error(name, format!("`_` has no inputs; remove `.{name}`"))),
        (true, None) => Ok((from, None)),
        (false, _) => Ok((from, Some(to))),
    }
}

fn by_clause(input: &mut Cursor) -> Result<Option<(Grouping, Ident)>> {
    let Some(word) = input.ident_at(0).filter(|_| !statement::is_over(input)) else {
        return Ok(None);
    };
    let text = word.to_string();
    if text == "by" {
        input.next();
        Grouping::parse(input).map(Some)
    } else if suggest::nearest(&text, grouping::NAMES).is_some() {
        Err(error(word, format!("a grouping follows `by`; write `by {text}`")))
    } else {
        Err(input.expected("`by` or `;`"))
    }
}

fn refuse_further_targets(input: &Cursor) -> Result<()> {
    let mut rest = input.clone();
    let further = rest.eat("->") || (rest.eat(",") && !statement::is_over(&rest));
    match rest.ident_at(0).filter(|_| further) {
        Some(node) => {
            let message = format!("an edge joins two nodes; give `{node}` an edge of its own");
            Err(error(node, message))
        }
        None => Ok(()),
    }
}
