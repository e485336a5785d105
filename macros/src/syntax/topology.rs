//! `#[semantics(..)] pub topology Name(args: Args) { .. }`, any number of times.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use syn::{Ident, LitStr, Result, Type, Visibility};

use super::{
    Semantics,
    attribute::{Attributes, Place},
    cursor::Cursor,
    plain,
    statement::Body,
    stored::Stored,
};
use crate::errors::{Errors, error};

pub struct Topology {
    pub header: Header,
    /// `None` after an error.
    pub semantics: Option<Semantics>,
    pub body: Body,
    /// Whether it was read without an error.
    pub well_formed: bool,
}

/// What a stub needs to know.
pub struct Header {
    /// The doc comments, as `#[doc = ..]`.
    pub docs: TokenStream,
    pub vis: Visibility,
    pub name: Ident,
    pub args: Option<Args>,
    pub distributed: bool,
    /// Its name in the store, if that is another.
    pub stored: Option<LitStr>,
}

pub struct Args {
    pub name: Ident,
    pub ty: Type,
}

/// Gives each topology whose name could be read and is its own.
pub fn parse(input: TokenStream, errors: &mut Errors) -> Vec<Topology> {
    let mut input = Cursor::new(input, Span::call_site());
    if input.is_empty() {
        let example = "#[semantics(at_least_once)] topology Name { .. }";
        errors.push(syn::Error::new(input.last, format!("expected a topology: `{example}`")));
    }
    let mut topologies: Vec<Topology> = Vec::new();
    while !input.is_empty() {
        let item = input
            .split_after(|t| matches!(t, TokenTree::Group(g) if g.delimiter() == Delimiter::Brace));
        input.eat(";");
        let parsed = Topology::parse(item, errors);
        let Some(topology) = errors.ok(parsed) else { continue };
        let name = &topology.header.name;
        if topologies.iter().any(|seen| plain(&seen.header.name) == plain(name)) {
            errors.at(name, format!("there is already a topology `{name}`; rename one"));
        } else {
            topologies.push(topology);
        }
    }
    topologies
}

impl Topology {
    fn parse(mut input: Cursor, errors: &mut Errors) -> Result<Self> {
        let errors_before = errors.count();
        let mut attributes = Attributes::parse(&mut input, errors);
        attributes.admit(Place::Topology, errors);
        let distributed =
            attributes.list.extract_if(.., |given| given.name == "distributed").next();
        let distributed = distributed.map(|attribute| attribute.flag(errors)).is_some();
        let stored = attributes.list.extract_if(.., |given| given.name == "stored").next();
        let stored = stored.and_then(|attribute| Stored::parse(&attribute, false, errors));
        let public = input.ident_at(0).is_some_and(|word| word == "pub");
        let vis = if public { input.rust("a visibility")? } else { Visibility::Inherited };
        let name = name(&mut input, errors)?;
        let args = input.group(Delimiter::Parenthesis).map(|group| errors.ok(Args::parse(&group)));

        let mut body = Body::default();
        if let Some(group) = input.group(Delimiter::Brace) {
            body = Body::parse(Cursor::inside(&group), errors);
        } else {
            errors.push(input.expected("`{` and the topology's nodes and edges"));
            body.gaps.unnamed = true;
        }
        if attributes.list.is_empty() && !attributes.damaged && !body.gaps.misplaced_semantics {
            let fix = "put `#[semantics(at_most_once)]`, `#[semantics(at_least_once)]` or \
                       `#[semantics(exactly_once)]` before it";
            errors.at(&name, format!("`{name}` does not declare its delivery guarantee; {fix}"));
        }
        let semantics = attributes.list.first().and_then(|first| Semantics::parse(first, errors));
        let (docs, args) = (attributes.docs, args.flatten().flatten());
        let header =
            Header { docs, vis, name, args, distributed, stored: stored.map(|it| it.name) };
        Ok(Self { header, semantics, body, well_formed: errors.count() == errors_before })
    }
}

/// Reads `topology Name`, and still finds the name if the keyword is wrong or missing.
fn name(input: &mut Cursor, errors: &mut Errors) -> Result<Ident> {
    let keyword = input.ident_at(0).ok_or_else(|| input.expected("`topology Name { .. }`"))?;
    if keyword == "topology" {
        input.next();
    } else if input.ident_at(1).is_some() && !input.symbol_at(2, ":") {
        errors.at(&keyword, format!("unknown keyword `{keyword}`; did you mean `topology`?"));
        input.next();
    } else if matches!(input.peek(1), Some(TokenTree::Group(_))) {
        errors.at(&keyword, format!("the keyword is missing; write `topology {keyword}`"));
    } else {
        return Err(input.expected("`topology Name { .. }` around the nodes and edges"));
    }
    input.name("the topology's name")
}

impl Args {
    fn parse(group: &Group) -> Result<Option<Self>> {
        let mut input = Cursor::inside(group);
        if input.is_empty() {
            return Ok(None);
        }
        if !input.symbol_at(1, ":") || input.symbol_at(1, "::") {
            let message = "the arguments need a name and a type; write it like `(args: Args)`";
            return Err(error(group, message));
        }
        let name = input.name("the arguments' name")?;
        input.eat(":");
        let ty = input.rust(&format!("the type of `{name}`"))?;
        input.eat(",");
        input.end("`)`: a topology takes one argument, which may be a struct")?;
        Ok(Some(Self { name, ty }))
    }
}
