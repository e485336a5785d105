//! Seeded properties over random graphs and random edits.

use fastrand::Rng;
use proc_macro2::{Group, TokenStream, TokenTree};

use super::{analyze, errors, legal::EVERYTHING, lex, sound, topology};
use crate::{Outcome, expand::expand};

/// A valid graph. Node 0 is a spout, every edge leads to a higher number, and the last node is a state.
struct Sample {
    kinds: Vec<&'static str>,
    edges: Vec<(usize, usize)>,
    statements: Vec<String>,
}

impl Sample {
    fn new(rng: &mut Rng, size: usize) -> Self {
        let mut sample = Self { kinds: Vec::new(), edges: Vec::new(), statements: Vec::new() };
        for to in 0..size {
            let kind = match to {
                0 => "spout",
                1 => "bolt",
                _ if to == size - 1 => "state",
                _ => rng.choice(["spout", "bolt", "bolt", "bolt", "state", "sink"]).unwrap(),
            };
            sample.statements.push(format!("{kind} n{to}: N;"));
            let mut senders: Vec<_> = (0..to).filter(|&n| sample.kinds[n] != "sink").collect();
            rng.shuffle(&mut senders);
            for &from in senders.iter().take(if kind == "spout" { 0 } else { rng.usize(1..4) }) {
                let choices = ["by fields(k)", "by partial_key(0.1)", "", "by all", "by custom(f)"];
                let grouping = choices[rng.usize(..if kind == "state" { 2 } else { 5 })];
                sample.statements.push(format!("n{from} -> n{to} {grouping};"));
                sample.edges.push((from, to));
            }
            sample.kinds.push(kind);
        }
        sample
    }

    /// The source with `extra` among its statements, all in random order.
    fn source(&self, rng: &mut Rng, semantics: &str, extra: &str) -> String {
        let mut statements: Vec<_> = self.statements.iter().map(String::as_str).collect();
        statements.push(extra);
        rng.shuffle(&mut statements);
        topology(semantics, &statements.join("\n"))
    }

    /// An edge that closes a cycle, found by walking up from the last node.
    fn back_edge(&self, rng: &mut Rng) -> String {
        let last = self.kinds.len() - 1;
        let mut node = last;
        while rng.u8(..4) > 0 {
            let above = |&&(from, to): &&(usize, usize)| to == node && self.kinds[from] != "spout";
            node = self.edges.iter().find(above).map_or(node, |edge| edge.0);
        }
        format!("n{last} -> n{node} by fields(k);")
    }
}

/// Runs every phase, and asserts that the expansion is Rust and holds each error once.
fn compile(tokens: TokenStream) -> (Vec<Outcome>, Vec<syn::Error>) {
    let (mut outcomes, errors) = analyze(tokens);
    let code = expand(&mut outcomes, &errors);
    assert_eq!(code.to_string().matches("compile_error !").count(), errors.len());
    syn::parse2::<syn::File>(code).unwrap();
    (outcomes, errors)
}

#[test]
fn valid_graphs_are_accepted_and_ordered() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let size = if seed == 0 { 500 } else { rng.usize(3..16) };
        let sample = Sample::new(rng, size);
        let feedback = format!("#[feedback] {}", sample.back_edge(rng));
        let (semantics, extra) =
            if rng.bool() { ("exactly_once", "") } else { ("at_least_once", &*feedback) };
        let source = sample.source(rng, semantics, extra);
        if (1..=20).contains(&seed) {
            compile(lex(&source));
        }
        let (graph, _) = sound(&source);
        let position = |node| graph.order.iter().position(|&other| other == node).unwrap();
        assert_eq!(graph.order.len(), size, "seed {seed}");
        assert_eq!(graph.edges.len(), sample.edges.len() + usize::from(!extra.is_empty()));
        for edge in graph.edges.iter().filter(|edge| edge.feedback.is_none()) {
            assert!(position(edge.from) < position(edge.to), "seed {seed}");
        }
    }
}

#[test]
fn one_planted_fault_gives_its_one_error() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let size = rng.usize(3..12);
        let sample = Sample::new(rng, size);
        let (from, to) = sample.edges[rng.usize(..sample.edges.len())];
        let (last, back) = (size - 1, sample.back_edge(rng));
        let second = format!("spout x: X; x -> n{last}");
        for (fault, words) in [
            (format!("n{from} -> nowhere;"), "no node `nowhere`"),
            (format!("n{from} -> n{to} by fields(k);"), "given twice"),
            (format!("bolt n{to}: Again;"), "there is already"),
            (format!("n{to} -> n0;"), "takes no input"),
            (format!("bolt x: X; x -> n{last} by fields(k);"), "nothing feeds `x`"),
            (format!("sink x: X; n{from}.S -> x;"), "routed whole"),
            (format!("sink x: X; #[feedback] n{from} -> x;"), "closes no cycle"),
            (format!("{second} by shuffle;"), "would split one key"),
            (format!("{second} by fields(a, b);"), "key every input alike"),
            (format!("sink x: X; #[unanchored] n{from} -> x;"), "the sink `x`"),
            (format!("blot x: X; n{from} -> x;"), "did you mean `bolt`?"),
            (format!("#[feedback] {back}"), "allows no feedback edge"),
            (back.clone(), "the cycle `"),
        ] {
            let source = sample.source(rng, "exactly_once", &fault);
            let found = errors(&source);
            let as_wanted = matches!(&found[..], [(_, said)] if said.contains(words));
            assert!(as_wanted, "seed {seed}: {fault}\n{source}\n{found:#?}");
        }
    }
}

/// Deletes, swaps, copies or inserts a token, at any depth.
fn edit(stream: TokenStream, rng: &mut Rng, spare: &[TokenTree]) -> TokenStream {
    let mut tokens: Vec<_> = stream.into_iter().collect();
    if tokens.is_empty() {
        return spare[rng.usize(..spare.len())].clone().into();
    }
    let [mut at, other] = [(); 2].map(|()| rng.usize(..tokens.len()));
    if rng.bool() {
        at = tokens.iter().rposition(|t| matches!(t, TokenTree::Group(_))).unwrap_or(at);
    }
    match (tokens[at].clone(), rng.u8(..5)) {
        (TokenTree::Group(group), 1..) => {
            tokens[at] = Group::new(group.delimiter(), edit(group.stream(), rng, spare)).into();
        }
        (_, 0) => drop(tokens.remove(other)),
        (_, 1) => tokens.swap(at, other),
        (token, 2) => tokens.insert(other, token),
        (_, 3) => tokens.insert(at, spare[rng.usize(..spare.len())].clone()),
        _ => tokens[at] = spare[rng.usize(..spare.len())].clone(),
    }
    tokens.into_iter().collect()
}

#[test]
fn random_edits_never_panic_and_never_refuse_in_silence() {
    let spare = r#"_ self Late rows sums by pub 0 0. 1e9 99999999999 "" "18446744073709551615s 1000ms"
        b"x" 'c' # ! ; , . = : - > < () [] {} $() $(a.b) $(;) $(1;2) $($(x)) [feedback] r#fn"#;
    let spare: Vec<_> = lex(spare).into_iter().collect();
    let valid = lex(EVERYTHING);
    for seed in 0..1000 {
        let rng = &mut Rng::with_seed(seed);
        let tokens = (0..rng.u8(1..6)).fold(valid.clone(), |tokens, _| edit(tokens, rng, &spare));
        let (outcomes, errors) =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| compile(tokens.clone())))
                .unwrap_or_else(|_| panic!("seed {seed}: {tokens}"));
        let accepted = matches!(outcomes[..], [Outcome::Sound(..)]);
        assert!(accepted || !errors.is_empty(), "seed {seed}: {tokens}");
    }
}
