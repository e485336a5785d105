//! The `topology!` macro: syntax, graph, check, expand.

mod check;
mod errors;
mod expand;
mod graph;
mod suggest;
mod syntax;
#[cfg(test)]
mod tests;

use proc_macro2::TokenStream;

/// Declares one or more topologies, and checks their wiring, types and guarantee at compile time.
#[proc_macro]
pub fn topology(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let (mut outcomes, errors) = analyze(input.into(), cfg!(feature = "async"));
    expand::expand(&mut outcomes, &errors).into()
}

/// What became of one topology.
enum Outcome {
    /// It passed every check.
    Sound(Box<graph::Graph>, Vec<check::Warning>),
    /// It has errors. The header is enough for a stub.
    Refused(Box<syntax::Header>),
}

/// Gives an outcome for each topology whose name could be read, and the errors of all of them.
///
/// `has_async` tells whether the runtime was built with async bolts.
fn analyze(input: TokenStream, has_async: bool) -> (Vec<Outcome>, Vec<syn::Error>) {
    let mut errors = errors::Errors::default();
    let mut outcomes = Vec::new();
    for topology in syntax::parse(input, &mut errors) {
        let (well_formed, errors_before) = (topology.well_formed, errors.count());
        let (graph, doubts) = graph::build(topology, &mut errors);
        check::errors(&graph, &doubts, &mut errors);
        if !has_async {
            check::refuse_async(&graph, &mut errors);
        }
        outcomes.push(if well_formed && errors.count() == errors_before {
            let warnings = check::warnings(&graph);
            Outcome::Sound(Box::new(graph), warnings)
        } else {
            Outcome::Refused(Box::new(graph.header))
        });
    }
    (outcomes, errors.into_vec())
}
