//! The checks on each node's own type, on the arguments, and on what crosses threads.

use super::gate::{Gate, after, checked, constant, witness};
use super::names::{Item, Local, declared, rt};
use super::{distributed, edge, hints, types};
use crate::errors::Range;
use crate::graph::{Graph, Node, NodeId};
use crate::syntax::{Args, Kind};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

/// Declares the checked types of the arguments and the nodes.
pub fn check(graph: &Graph) -> TokenStream {
    let (args, runnable) = (args(graph), runnable(graph));
    let nodes = (0..graph.nodes.len()).map(|id| node(graph, id));
    quote!(#args #(#nodes)* #runnable)
}

fn args(graph: &Graph) -> TokenStream {
    let [declared, sound, name] = [Item::Given, Item::Sound, Item::Args].map(Item::named);
    let Some(Args { ty, .. }) = &graph.header.args else { return quote!(type #name = ();) };
    let topology = &graph.header.name;
    let shared = Gate {
        name: format!("shared by {topology}"),
        bound: quote!(::core::marker::Send + ::core::marker::Sync),
        place: Range::of(ty),
        message: format!(
            "all workers of `{topology}` share its arguments, but `{{Self}}` cannot be shared between threads"
        ),
        label: "not `Send` and `Sync`".into(),
        fix: "use `Arc` for `Rc`, and a `Mutex` around a cell or a receiver".into(),
    };
    let (checks, checked) =
        (constant(&sound, &shared.on(witness(&declared))), checked(&sound, &declared));
    quote!(type #declared = #ty; #checks type #name = #checked;)
}

fn node(graph: &Graph, id: NodeId) -> TokenStream {
    let (declared, sound, name) = (declared(graph, id), Item::Sound.of(id), Item::Node.of(id));
    let node = &graph.nodes[id];
    let checks = match types::node_trait(graph, id) {
        Some(bound) => kind_gate(node, bound).on(witness(&declared)),
        None => state(graph, id),
    };
    let (checks, checked) = (constant(&sound, &checks), checked(&sound, &declared));
    let aliases = types::aliases(graph, id);
    quote!(#checks type #name = #checked; #aliases)
}

fn state(graph: &Graph, id: NodeId) -> TokenStream {
    let (rt, node, declared) = (rt(), &graph.nodes[id], witness(declared(graph, id)));
    let [key, logic] = [Local::Key, Local::Logic].map(Local::named);
    let state = after(kind_gate(node, quote!(#rt::Parts)).on(&declared), &declared);
    let (is_key, mut is_logic) = (key_gate(node).on(&key), logic_gate(node).on(&logic));
    if node.options.window.is_some() {
        is_logic = window_gate(node).on(after(is_logic, &logic));
        if let Some(edge) = types::window_feeder(graph, id) {
            let aggregate = after(is_logic, &logic);
            let ends = edge::ends_gate(graph, edge, quote!(#rt::Lend<Other>));
            is_logic = Gate { name: format!("fits window of {}", node.name), ..ends }
                .between(types::payload(graph, edge), quote!(#rt::aggregate_input(#aggregate)));
        }
    }
    quote!(let (#key, #logic) = #rt::state_parts(#state); (#is_key, #is_logic))
}

/// Checks what moves between tasks. One type often passes through several nodes, so only the first
/// failure is reported.
fn runnable(graph: &Graph) -> TokenStream {
    let (rt, verdict) = (rt(), Local::Verdict.named());
    let mut checks = quote!(let #verdict = #rt::Passed;);
    let mut check = |gate: Gate, tuples: &TokenStream| {
        let moves = gate.on(after(&verdict, tuples));
        checks.extend(quote!(let #verdict = #moves;));
    };
    for &id in &graph.order {
        let node = &graph.nodes[id];
        let queued = match node.kind {
            Kind::Spout => continue,
            Kind::Bolt | Kind::Sink => types::input(graph, id),
            Kind::State => {
                let machine = types::machine(graph, id);
                quote!(#rt::item(#machine))
            }
        };
        check(send_gate(node, "takes"), &queued);
        if let Some(gate) = distributed::gate(graph, id) {
            check(gate, &queued);
        }
        if node.is_async() {
            check(send_gate(node, "emits"), &types::output(graph, id));
        }
    }
    constant(&Item::Runnable.named(), &checks)
}

fn kind_gate(node: &Node, bound: TokenStream) -> Gate {
    let (what, fix) = match node.kind {
        Kind::Spout => ("a spout", "implement `Spout` or `PartitionedSpout` for `{Self}`"),
        Kind::Bolt if node.is_async() => (
            "an async bolt",
            "implement `AsyncBolt` for `{Self}`, or remove `#[concurrency]` if it is a `Bolt`",
        ),
        Kind::Bolt => (
            "a bolt",
            "implement `Bolt` for `{Self}`, or add `#[concurrency(n)]` if it is an `AsyncBolt`",
        ),
        Kind::Sink => ("a sink", "implement `Sink` for `{Self}`"),
        Kind::State => (
            "a state",
            "write `Transactional<Key, Logic>`, `Opaque<Key, Logic>` or `NonTransactional<Key, Logic>`",
        ),
    };
    Gate {
        name: format!("fits {} {}", node.kind, node.name),
        bound,
        place: Range::of(&node.ty),
        message: format!("`{}` is declared as {what}, but `{{Self}}` is not one", node.name),
        label: format!("not {what}"),
        fix: hints::for_node(node).unwrap_or_else(|| fix.into()),
    }
}

fn key_gate(node: &Node) -> Gate {
    Gate {
        name: format!("key of {}", node.name),
        bound: quote!(::stormglass::OwnedKey),
        place: parameter(node, 0),
        message: format!("`{{Self}}` cannot be the key of the state `{}`", node.name),
        label: "not a key that a state can own".into(),
        fix: "use `String`, an integer or a tuple of keys, or implement `Key` and \
              `OwnedKey` for a type of your own"
            .into(),
    }
}

fn logic_gate(node: &Node) -> Gate {
    let rt = rt();
    let fix = "use an aggregate such as `Count`, or implement `Aggregate` or `Keyed` for `{Self}`";
    Gate {
        name: format!("logic of {}", node.name),
        bound: quote!(#rt::Logic<How>),
        place: parameter(node, 1),
        message: format!("`{{Self}}` cannot be the logic of the state `{}`", node.name),
        label: "neither an aggregate nor keyed logic".into(),
        fix: hints::for_logic(node).unwrap_or_else(|| fix.into()),
    }
}

fn window_gate(node: &Node) -> Gate {
    Gate {
        name: format!("aggregate of {}", node.name),
        bound: quote!(::stormglass::Aggregate),
        place: parameter(node, 1),
        message: format!("`{}` has a window, but `{{Self}}` is no aggregate", node.name),
        label: "a window combines its tuples in any order".into(),
        fix: "use an aggregate such as `Count`, or remove `#[window]` and set a timer in the keyed logic".into(),
    }
}

fn send_gate(node: &Node, verb: &str) -> Gate {
    let name = &node.name;
    Gate {
        name: format!("sent as {name} {verb}"),
        bound: quote!(::core::marker::Send),
        place: name.span().into(),
        message: format!("`{name}` {verb} `{{Self}}`, which cannot be sent to another thread"),
        label: "its tuples move between threads".into(),
        fix: "make the tuple `Send`: use `Arc` for `Rc`, and keep a `Held` in its bolt".into(),
    }
}

/// Where a state's key or logic is written. Behind an alias, that is the whole type.
fn parameter(state: &Node, index: usize) -> Range {
    let written = hints::state_parameters(&state.ty).map(|both| both[index].to_token_stream());
    Range::of(written.unwrap_or_else(|| state.ty.to_token_stream()))
}
