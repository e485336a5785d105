//! `#[distributed]`: tuples that may cross between processes must be serializable.

use proc_macro2::TokenStream;
use quote::quote;

use super::{
    gate::{Gate, after, passed},
    names::{Item, rt},
    option::option,
    types,
};
use crate::{
    graph::{Edge, Graph, NodeId},
    syntax::{Grouping, Kind},
};

/// A codec for each node whose input may cross, if the topology is distributed.
pub fn codecs(graph: &Graph) -> TokenStream {
    let rt = rt();
    let crossed = (0..graph.nodes.len()).filter(|&id| crossing(graph, id).is_some());
    let codecs = crossed.map(|id| {
        let queued = if graph.nodes[id].kind == Kind::State {
            let machine = types::machine(graph, id);
            quote!(#rt::keyed_item(#machine))
        } else {
            types::input(graph, id)
        };
        let queued = after(passed(&Item::Runnable.named()), queued);
        let shared = graph.inputs(id).any(|edge| graph.shares(edge)).then(|| {
            let change = types::change(id);
            quote!(((#id, true), #rt::codec(#rt::of::<#rt::Sent<#change>>())),)
        });
        quote!(#shared ((#id, false), #rt::codec(#queued)))
    });
    option(graph.header.distributed.then(|| quote!(&[#(#codecs),*])))
}

/// The check on what a node is sent, if that may come from another process.
pub fn gate(graph: &Graph, id: NodeId) -> Option<Gate> {
    let (rt, edge) = (rt(), crossing(graph, id)?);
    Some(Gate {
        bound: quote!(#rt::Serializable),
        place: edge.range,
        message: format!(
            "`{}` may cross between processes, but `{{Type}}` is not serializable",
            edge.label
        ),
        label: "the topology is `#[distributed]`".into(),
        fix: "derive `Serialize` and `Deserialize` for `{Type}`; only an edge by `none` or \
              `local_or_shuffle`, into a bolt without `#[parallelism]`, stays in its process"
            .into(),
    })
}

/// The first edge into a node that may cross. A bolt without `#[parallelism]` has a task in every process.
fn crossing(graph: &Graph, id: NodeId) -> Option<&Edge> {
    let node = &graph.nodes[id];
    let everywhere = node.kind == Kind::Bolt && node.options.parallelism.is_none();
    let stays = |edge: &Edge| {
        everywhere && matches!(edge.grouping, Grouping::Plain("none" | "local_or_shuffle"))
    };
    graph.inputs(id).find(|edge| graph.header.distributed && !stays(edge) && !graph.shares(edge))
}
