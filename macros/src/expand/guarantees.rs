//! Exactly once: which kinds of spout and state may meet.
//!
//! A kind that fails a check is unknown to the later ones, so one wrong kind gives one error.

use super::gate::{Gate, after, range};
use super::locals::{Local, rt};
use crate::graph::{Cause, Graph, Hazard, Node};
use crate::syntax::{Guarantee, Kind};
use proc_macro2::TokenStream;
use quote::quote;

pub fn check(graph: &Graph) -> TokenStream {
    let mut checks = TokenStream::new();
    if graph.semantics.guarantee != Guarantee::ExactlyOnce {
        return checks;
    }
    let mut pass = |verdict: TokenStream, node: usize| {
        let (kind, checked) = (Local::Kind.of(node), after(verdict, Local::Kind.of(node)));
        checks.extend(quote!(let #kind = #checked;));
    };
    let mut judged = vec![false; graph.nodes.len()];
    for (id, node) in graph.nodes.iter().enumerate() {
        for &spout in &node.spouts {
            if !std::mem::replace(&mut judged[spout], true) {
                pass(replays(&graph.nodes[spout], node).on(Local::Kind.of(spout)), spout);
            }
        }
        let Some(&first) = node.spouts.first().filter(|_| node.kind == Kind::State) else {
            continue;
        };
        // A spout that has failed may be why the state's kind was chosen.
        let (rt, state) = (rt(), Local::Kind.of(id));
        let known = |spout| {
            let kind = Local::Kind.of(spout);
            after(quote!(#rt::replays(#kind)), &state)
        };
        pass(keeps_txid(&graph.nodes[first], node).on(known(first)), id);
        for &spout in &node.spouts {
            pass(
                follows(&graph.nodes[spout], node).between(known(spout), Local::Kind.of(spout)),
                id,
            );
        }
        if let Some(hazard) = &node.not_transactional {
            pass(takes_other_replays(hazard, node).on(&state), id);
        }
    }
    checks
}

fn replays(spout: &Node, end: &Node) -> Gate {
    let rt = rt();
    let works = if end.kind == Kind::State { ", with an `Opaque` state" } else { "" };
    Gate {
        name: "ReplaysExactly",
        bound: quote!(#rt::Replays),
        place: range(&spout.ty),
        message: format!(
            "the spout `{}` is non-transactional, so the {} `{}` cannot see its tuples exactly once",
            spout.name, end.kind, end.name
        ),
        label: "after a crash, its tuples may be lost or come again in another batch".into(),
        fix: format!(
            "use a transactional or an opaque spout, such as `Lines` on files{works}; or declare `at_least_once`"
        ),
    }
}

fn keeps_txid(spout: &Node, state: &Node) -> Gate {
    let rt = rt();
    Gate {
        name: "CountsOnce",
        bound: quote!(#rt::KeepsTxid),
        place: range(&state.ty),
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
        name: "CountsOnceBehind",
        bound: quote!(#rt::Follows),
        place: range(&state.ty),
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
        name: "TakesOtherReplays",
        bound: quote!(#rt::TakesOtherReplays),
        place: range(&state.ty),
        message: format!("the state `{}` cannot be `Transactional`, because {why}", state.name),
        label: label.into(),
        fix: "make it `Opaque`".into(),
    }
}
