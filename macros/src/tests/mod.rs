//! Runs the phases on source text.

mod derived;
mod legal;
mod mistakes;
mod random;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

use crate::{Outcome, graph::Graph};

/// The text under a message, and the message.
type Report = (String, String);

/// Lexes `source`. `$(..)` stands for the invisible group around a `macro_rules!` fragment.
fn lex(source: &str) -> TokenStream {
    fn hide(stream: TokenStream) -> TokenStream {
        let mut fragment = false;
        let mut tokens = TokenStream::new();
        for token in stream {
            match token {
                TokenTree::Punct(punct) if punct.as_char() == '$' => fragment = true,
                TokenTree::Group(group) => {
                    let hidden = std::mem::take(&mut fragment);
                    let delimiter = if hidden { Delimiter::None } else { group.delimiter() };
                    let mut copy = Group::new(delimiter, hide(group.stream()));
                    copy.set_span(group.span());
                    tokens.extend([TokenTree::from(copy)]);
                }
                other => tokens.extend([other]),
            }
        }
        tokens
    }
    hide(source.parse().unwrap())
}

fn analyze(tokens: TokenStream) -> (Vec<Outcome>, Vec<syn::Error>) {
    crate::analyze(tokens, true)
}

fn topology(semantics: &str, body: &str) -> String {
    format!("#[semantics({semantics})] topology T(args: Args) {{ {body} }}")
}

fn errors(source: &str) -> Vec<Report> {
    let report = |e: &syn::Error| (e.span().source_text().unwrap_or_default(), e.to_string());
    analyze(lex(source)).1.iter().map(report).collect()
}

/// The graph and warnings of a source that must be accepted.
fn sound(source: &str) -> (Graph, Vec<Report>) {
    let (mut outcomes, errors) = analyze(lex(source));
    assert!(errors.is_empty(), "{source}\n{errors:#?}");
    let Some(Outcome::Sound(graph, warnings)) = outcomes.pop() else { panic!("{source}") };
    (*graph, warnings.into_iter().map(|w| (w.span.source_text().unwrap(), w.message)).collect())
}

/// Describes the failure unless `source` gives one error, under `text`, that says `words`.
fn deviation(source: &str, text: &str, words: &str) -> Option<String> {
    let found = errors(source);
    let accepted = analyze(lex(source)).0.iter().any(|o| matches!(o, Outcome::Sound(..)));
    let as_wanted = matches!(&found[..], [(under, said)] if under == text && said.contains(words));
    (accepted || !as_wanted)
        .then(|| format!("{source}\n  wanted {text:?}: {words}\n  got {found:?}"))
}
