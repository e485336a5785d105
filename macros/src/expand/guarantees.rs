//! Exactly once: which kinds of spout and state may meet.
//!
//! A kind that fails a check is unknown to the later ones, so one wrong kind gives one error.

use std::collections::HashSet;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use super::{
    gate::{Gate, after, checked, constant, witness},
    names::{Item, Local, rt},
    types,
};
use crate::{
    errors::Range,
    graph::{Cause, Graph, Hazard, Node, NodeId},
    syntax::{Guarantee, Kind},
};

/// Checks each spout that reaches a state or a sink, and names the first state that it reaches.
pub fn spouts(graph: &Graph) -> TokenStream {
    if graph.semantics.guarantee != Guarantee::ExactlyOnce {
        return TokenStream::new();
    }
    let ends = |kind| graph.nodes.iter().filter(move |node| node.kind == kind);
    let ends = ends(Kind::State).chain(ends(Kind::Sink));
    let mut judged = HashSet::new();
    ends.flat_map(|end| end.spouts.iter().map(move |&spout| (spout, end)))
        .filter(|(spout, _)| judged.insert(*spout))
        .map(|(spout, end)| {
            let check = replays(&graph.nodes[spout], end).on(types::node(spout));
            constant(&Item::Replays.of(spout), &check)
        })
        .collect()
}

/// Checks a state against its spouts and its place, up to the first failure.
pub fn state(graph: &Graph, id: NodeId) -> Option<TokenStream> {
    let (node, state) = (&graph.nodes[id], Local::Node.named());
    if graph.semantics.guarantee != Guarantee::ExactlyOnce || node.kind != Kind::State {
        return None;
    }
    // Spouts of one type pass or fail together.
    let mut seen = HashSet::new();
    let spouts: Vec<_> = (node.spouts.iter())
        .filter(|&&spout| seen.insert(graph.nodes[spout].ty.to_token_stream().to_string()))
        .map(|&spout| {
            (&graph.nodes[spout], witness(checked(Item::Replays.of(spout), Item::Node.of(spout))))
        })
        .collect();
    // A spout that has failed may be why the state's kind was chosen, so it takes part in both.
    let mut verdicts = Vec::new();
    verdicts.extend(spouts.first().map(|(spout, ty)| keeps_txid(spout, node).between(&state, ty)));
    verdicts.extend(spouts.iter().map(|(spout, ty)| follows(spout, node).between(&state, ty)));
    let hazard = node.not_transactional.as_ref();
    verdicts.extend(hazard.map(|hazard| takes_other_replays(hazard, node).on(&state)));
    let (declared, passes) =
        (types::node(id), verdicts.iter().map(|verdict| after(verdict, &state)));
    Some(quote!(let #state = #declared; #(let #state = #passes;)*))
}

fn replays(spout: &Node, end: &Node) -> Gate {
    let rt = rt();
    let (effect, works) = match end.kind {
        Kind::State => ("would miscount", ", with an `Opaque` state"),
        _ => ("would not show its tuples exactly once", ""),
    };
    Gate {
        bound: quote!(#rt::Replays),
        place: Range::of(&spout.ty),
        message: format!(
            "the spout `{}` is non-transactional, so the {} `{}` {effect}",
            spout.name, end.kind, end.name
        ),
        label:
            "after a crash, its tuples may be lost, or come again in another batch and count twice"
                .into(),
        fix: format!(
            "use a transactional or an opaque spout, such as `Lines` or `Folder`{works}; or declare `at_least_once`"
        ),
    }
}

fn keeps_txid(spout: &Node, state: &Node) -> Gate {
    let rt = rt();
    Gate {
        bound: quote!(#rt::KeepsTxid<Other>),
        place: Range::of(&state.ty),
        message: format!(
            "the state `{}` is `NonTransactional`, so it would count a batch twice when `{}` replays it",
            state.name, spout.name
        ),
        label: "it does not store which batch wrote a value".into(),
        fix: "make it `Opaque`, or declare `at_least_once`".into(),
    }
}

fn follows(spout: &Node, state: &Node) -> Gate {
    let rt = rt();
    Gate {
        bound: quote!(#rt::Follows<Other>),
        place: Range::of(&state.ty),
        message: format!(
            "the spout `{}` is opaque, so the `Transactional` state `{}` would miscount",
            spout.name, state.name
        ),
        label: "it skips a replayed batch, which may now hold other tuples".into(),
        fix: "make it `Opaque`, or use a transactional spout".into(),
    }
}

fn takes_other_replays(Hazard { cause, culprit }: &Hazard, state: &Node) -> Gate {
    let rt = rt();
    let (why, label) = match cause {
        Cause::Window => {
            ("it has a window".into(), "a replay could not close the same windows again")
        }
        Cause::Emits => (
            "it emits".into(),
            "it keeps no value from before a batch, so a replay could not emit the same",
        ),
        Cause::Tick => (
            format!("`{culprit}` ticks upstream of it"),
            "it skips a replayed batch, in which ticks may fall differently",
        ),
        Cause::PartialKey => (
            format!("`{culprit}` sends by `partial_key` upstream of it"),
            "it skips a replayed batch, in which tuples may take other routes",
        ),
        Cause::State => (
            format!("the state `{culprit}` is upstream of it"),
            "it skips a replayed batch, in which that state may emit other tuples",
        ),
    };
    Gate {
        bound: quote!(#rt::TakesOtherReplays),
        place: Range::of(&state.ty),
        message: format!("the state `{}` cannot be `Transactional`, because {why}", state.name),
        label: label.into(),
        fix: "make it `Opaque`".into(),
    }
}
