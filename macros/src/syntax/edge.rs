//! `from.Stream -> to.Input by grouping;`, `from.Stream -> _;`, and chains such as `a -> b by shuffle -> c;`.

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
    /// Gives an edge for each arrow, or none if the attributes leave their meaning open.
    pub fn parse(
        input: &mut Cursor,
        mut attributes: Attributes,
        gaps: &mut Gaps,
        errors: &mut Errors,
    ) -> Result<Vec<Self>> {
        let first = Self::arrow(sender(input).inspect_err(|_| gaps.unnamed = true)?, input, gaps);
        attributes.admit(Place::Edge, errors);
        let mut edges = vec![first?];
        while input.symbol_at(0, "->") {
            edges.push(Self::arrow(edges[edges.len() - 1].next_sender()?, input, gaps)?);
        }
        let is_chain = edges.len() > 1;
        for attribute in &attributes.list {
            let (name, first) = (&attribute.name, &mut edges[0]);
            match name.to_string().as_str() {
                "allow" => {
                    let lints =
                        errors.ok(Lint::parse_list(attribute, Place::Edge)).unwrap_or_default();
                    edges.iter_mut().for_each(|edge| edge.allowed.extend(&lints));
                }
                _ if is_chain => {
                    let message =
                        "could mean any arrow of this chain; give its edge a statement of its own";
                    return Err(error(name, format!("`#[{name}]` {message}")));
                }
                "unanchored" => first.unanchored = Some(attribute.flag(errors)),
                "dead_letters" => first.dead_letters = Some(attribute.flag(errors)),
                _ => first.feedback = Some(attribute.flag(errors)),
            }
        }
        refuse_further_targets(input)?;
        let is_grouped = edges[edges.len() - 1].grouping.is_some();
        statement::end(input, if is_grouped { "`;`" } else { "`by` or `;`" }, errors)?;
        if errors.ok(edges.iter().try_for_each(Self::refuse_contradictions)).is_none()
            || attributes.damaged
        {
            for edge in edges.drain(..) {
                edge.to.iter().chain([&edge.from]).for_each(|port| gaps.note(&port.node));
            }
        }
        Ok(edges)
    }

    /// Reads `-> to by grouping`.
    fn arrow(from: Port, input: &mut Cursor, gaps: &mut Gaps) -> Result<Self> {
        let to = receiver(&from, input).inspect_err(|_| gaps.unnamed = true)?;
        let range = Range(from.node.span(), input.last);
        let (unanchored, dead_letters, feedback, allowed) = Default::default();
        Ok(Self {
            from,
            to,
            range,
            grouping: by_clause(input)?,
            unanchored,
            dead_letters,
            feedback,
            allowed,
        })
    }

    /// Where a chain goes on from. A name before `by` belongs to the arrow before it, as `by` does.
    fn next_sender(&self) -> Result<Port> {
        match (&self.to, &self.grouping) {
            (None, _) => Err(error(
                Range::from(self.range.1),
                "nothing comes out of `_`; end the chain here",
            )),
            (Some(to @ Port { variant: Some(name), node }), None) => Err(error(
                name,
                format!(
                    "in a chain, `{to}` could be an input or a stream; end the statement at `{node}`, and go on in another"
                ),
            )),
            (Some(to), _) => Ok(Port { node: to.node.clone(), variant: None }),
        }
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

fn sender(input: &mut Cursor) -> Result<Port> {
    let from = Port::parse(input, "a stream's name")?;
    if from.node == "_" {
        return Err(error(from.node, "`_` can only end an edge; name the node that emits"));
    }
    Ok(from)
}

fn receiver(from: &Port, input: &mut Cursor) -> Result<Option<Port>> {
    if !input.eat("->") {
        return Err(input.expected(&format!("`->` to make an edge from `{from}`")));
    }
    let to = Port::parse(input, "an input's name")?;
    match (to.node == "_", &to.variant) {
        (true, Some(name)) => Err(error(name, format!("`_` has no inputs; remove `.{name}`"))),
        (true, None) => Ok(None),
        (false, _) => Ok(Some(to)),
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
    let further = rest.eat(",") && !statement::is_over(&rest);
    match rest.ident_at(0).filter(|_| further) {
        Some(node) => {
            let message = format!("an edge joins two nodes; give `{node}` an edge of its own");
            Err(error(node, message))
        }
        None => Ok(()),
    }
}
