//! The checks on each node's own type, on the arguments, and on what crosses threads.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::Ident;

use super::{
    distributed, edge,
    gate::{Gate, after, checked, constant, witness},
    hints,
    names::{Item, Local, at, beside, declared, over, rt, start},
    types, variant,
};
use crate::{
    errors::Range,
    graph::{Edge, Graph, Node, NodeId},
    syntax::{Args, Kind},
};

/// Declares the checked types of the nodes.
pub fn check(graph: &Graph) -> TokenStream {
    let (nodes, runnable) = ((0..graph.nodes.len()).map(|id| node(graph, id)), runnable(graph));
    quote!(#(#nodes)* #runnable)
}

/// Declares the checked type of the arguments, under `name`.
pub fn args(graph: &Graph, name: &Ident) -> TokenStream {
    let [declared, sound] = ["Given", "Shared"].map(|name| beside(graph, name));
    let Some(Args { ty, .. }) = &graph.header.args else { return quote!(type #name = ();) };
    let topology = &graph.header.name;
    let shared = Gate {
        bound: quote!(::core::marker::Send + ::core::marker::Sync),
        place: Range::of(ty),
        message: format!(
            "all workers of `{topology}` share its arguments, but `{{Type}}` cannot be shared between threads"
        ),
        label: "not `Send` and `Sync`".into(),
        fix: "use `Arc` for `Rc`, and a `Mutex` around a cell or a receiver".into(),
    };
    let (checks, checked) =
        (constant(&sound, &shared.on(witness(&declared))), checked(&sound, &declared));
    quote!(type #declared = #ty; #checks type #name = #checked;)
}

fn node(graph: &Graph, id: NodeId) -> TokenStream {
    let [declared, sound, name] = [Item::Formed, Item::Sound, Item::Node].map(|item| item.of(id));
    let node = &graph.nodes[id];
    let checks = match types::node_trait(graph, id, quote!(How)) {
        Some(bound) => kind_gate(node, bound).on(witness(&declared)),
        None => state(graph, id),
    };
    let (checks, checked) = (constant(&sound, &checks), checked(&sound, &declared));
    let variants = variant::checks(graph, id);
    let formed = formed(graph, id);
    quote!(#formed #checks type #name = #checked; #variants)
}

/// Declares [`Item::Formed`]. A type such as `Map<str, Word>` breaks its own bounds, and rustc says
/// so at each use but behind an associated type. Its errors here are the same, so it shows one.
fn formed(graph: &Graph, id: NodeId) -> TokenStream {
    let (rt, declared, ty) = (rt(), declared(graph, id), &graph.nodes[id].ty);
    let [name, holder] = [Item::Formed, Item::Holder].map(|item| item.of(id));
    if !hints::has_parameters(ty) {
        return quote!(type #name = #declared;);
    }
    let here = start(at(Range::of(ty)));
    let declared = over(here.into(), quote!(#declared));
    let used = over(here.into(), quote!(let _: #rt::Of<#declared>;));
    quote! {
        struct #holder;
        impl #rt::Gives for #holder { type Type = #declared; }
        type #name = #rt::Checked<{ #used true }, <#holder as #rt::Gives>::Type>;
    }
}

fn state(graph: &Graph, id: NodeId) -> TokenStream {
    let (rt, node, declared) = (rt(), &graph.nodes[id], witness(Item::Formed.of(id)));
    let [key, logic] = [Local::Key, Local::Logic].map(Local::named);
    let state = after(kind_gate(node, quote!(#rt::Parts)).on(&declared), &declared);
    let (is_key, mut is_logic) = (key_gate(node).on(&key), logic_gate(node).on(&logic));
    if node.options.window.is_some() {
        is_logic = window_gate(node).on(after(is_logic, &logic));
        if let Some(edge) = types::window_feeder(graph, id) {
            let aggregate = after(is_logic, &logic);
            is_logic = edge::ends_gate(graph, edge, quote!(#rt::Lend<Other>))
                .between(types::payload(graph, edge), quote!(#rt::aggregate_input(#aggregate)));
        }
    }
    if let Some(edge) = graph.inputs(id).find(|edge| graph.shares(edge)) {
        is_logic = shared_gate(node, edge).on(after(is_logic, &logic));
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
        if node.may_keep_tuples() {
            check(waiting_gate(node), &queued);
        }
        if node.is_async() {
            check(send_gate(node, "emits"), &types::output(graph, id));
        }
    }
    constant(&Item::Runnable.named(), &checks)
}

fn kind_gate(node: &Node, bound: TokenStream) -> Gate {
    let (what, fix) = match node.kind {
        Kind::Spout => ("a spout", "implement `Spout` or `PartitionedSpout` for `{Type}`"),
        Kind::Bolt if node.is_async() => (
            "an async bolt",
            "implement `AsyncBolt` for `{Type}`, or remove `#[concurrency]` if it is a `Bolt`",
        ),
        Kind::Bolt => (
            "a bolt",
            "implement `Bolt` for `{Type}`, or add `#[concurrency(n)]` if it is an `AsyncBolt`",
        ),
        Kind::Sink => ("a sink", "implement `Sink` for `{Type}`"),
        Kind::State => (
            "a state",
            "write `Transactional<Key, Logic>`, `Opaque<Key, Logic>` or `NonTransactional<Key, Logic>`",
        ),
    };
    Gate {
        bound,
        place: Range::of(&node.ty),
        message: format!("`{}` is declared as {what}, but `{{Type}}` is not one", node.name),
        label: format!("not {what}"),
        fix: hints::for_node(node).unwrap_or_else(|| fix.into()),
    }
}

fn key_gate(node: &Node) -> Gate {
    Gate {
        bound: quote!(::stormglass::OwnedKey),
        place: parameter(node, 0),
        message: format!("`{{Type}}` cannot be the key of the state `{}`", node.name),
        label: "not a key that a state can own".into(),
        fix: "use `String`, an integer or a tuple of keys, as in `by key(|it| it.step as u8)` for \
              an enum; or implement `Key` and `OwnedKey` for a type of your own"
            .into(),
    }
}

fn logic_gate(node: &Node) -> Gate {
    let rt = rt();
    let fix = "use an aggregate such as `Count`, or implement `Aggregate` or `Keyed` for `{Type}`";
    Gate {
        bound: quote!(#rt::AnyLogic<How>),
        place: parameter(node, 1),
        message: format!("`{{Type}}` cannot be the logic of the state `{}`", node.name),
        label: "neither an aggregate nor keyed logic".into(),
        fix: hints::for_logic(node).unwrap_or_else(|| fix.into()),
    }
}

fn window_gate(node: &Node) -> Gate {
    Gate {
        bound: quote!(::stormglass::Fold),
        place: parameter(node, 1),
        message: format!("`{}` has a window, but `{{Type}}` is no aggregate", node.name),
        label: "a window combines its tuples in any order".into(),
        fix: "use an aggregate such as `Count`, or remove `#[window]` and set a timer in the keyed logic".into(),
    }
}

fn shared_gate(node: &Node, edge: &Edge) -> Gate {
    Gate {
        bound: quote!(::stormglass::Broadcast),
        place: edge.grouping_place(),
        message: format!(
            "`all` changes a value that all keys of `{}` see, but `{{Type}}` has none",
            node.name
        ),
        label: "this gives its tuples no key".into(),
        fix: "implement `Broadcast` for the logic, in place of `Keyed`, or write `by fields(..)`"
            .into(),
    }
}

fn waiting_gate(node: &Node) -> Gate {
    let (rt, name) = (rt(), &node.name);
    Gate {
        bound: quote!(#rt::Serializable),
        place: name.span().into(),
        message: format!(
            "`{name}` keeps each tuple until its turn in event time, but `{{Type}}` is not serializable"
        ),
        label: "a tuple that waits must survive a crash".into(),
        fix: format!(
            "derive `Serialize` and `Deserialize` for `{{Type}}`, or put `#[unordered]` on `{name}` to take its tuples as they arrive"
        ),
    }
}

fn send_gate(node: &Node, verb: &str) -> Gate {
    let name = &node.name;
    Gate {
        bound: quote!(::core::marker::Send),
        place: name.span().into(),
        message: format!("`{name}` {verb} `{{Type}}`, which cannot be sent to another thread"),
        label: "its tuples move between threads".into(),
        fix: "make the tuple `Send`: use `Arc` for `Rc`, and keep a `Held` in its bolt".into(),
    }
}

/// Where a state's key or logic is written. Behind an alias, that is the whole type.
fn parameter(state: &Node, index: usize) -> Range {
    let written = hints::state_parameters(&state.ty).map(|both| both[index].to_token_stream());
    Range::of(written.unwrap_or_else(|| state.ty.to_token_stream()))
}
