//! `#[distributed]`: tuples that may cross between processes must be serializable.

use super::gate::{Gate, after};
use super::locals::{Local, rt};
use crate::graph::{Edge, Graph};
use crate::syntax::{Grouping, Kind};
use proc_macro2::TokenStream;
use quote::quote;

/// The call that gives the plan a codec for each node whose input may cross.
pub fn codecs(graph: &Graph) -> Option<TokenStream> {
    let rt = rt();
    let codecs = graph.nodes.iter().enumerate().filter_map(|(id, node)| {
        let edge = graph.inputs(id).find(|edge| may_cross(graph, edge))?;
        let (input, machine) = (Local::In.of(id), Local::Machine.of(id));
        let (tuple, queued) = match node.kind {
            Kind::State => (quote!(#rt::item(#machine)), quote!(#rt::keyed_item(#machine))),
            _ => (quote!(#input), quote!(#input)),
        };
        let crosses = Gate {
            name: "CrossesProcesses",
            bound: quote!(#rt::Serializable),
            place: edge.range,
            message: format!(
                "`{}` may cross between processes, but `{{Self}}` is not serializable",
                edge.label
            ),
            label: "the topology is `#[distributed]`".into(),
            fix: "derive `Serialize` and `Deserialize` for `{Self}`; only an edge by `none` or \
                  `local_or_shuffle`, into a bolt without `#[parallelism]`, stays in its process"
                .into(),
        };
        let queued = after(crosses.on(after(Local::Sound.of(id), tuple)), queued);
        Some(quote!((#id, #rt::codec(#queued))))
    });
    graph.header.distributed.then(|| quote!(.distributed([#(#codecs),*])))
}

/// A bolt without `#[parallelism]` has a task in every process.
fn may_cross(graph: &Graph, edge: &Edge) -> bool {
    let to = &graph.nodes[edge.to];
    let everywhere = to.kind == Kind::Bolt && to.options.parallelism.is_none();
    !(everywhere && matches!(edge.grouping, Grouping::None | Grouping::LocalOrShuffle))
}
