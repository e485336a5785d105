//! A node: the checks on its type, the types of its ends, and its place in the plan.

use super::api::{args_pattern, args_type};
use super::gate::{Gate, after, range};
use super::locals::{Local, at, rt};
use super::{edge, outputs, spec};
use crate::graph::{Graph, Node, NodeId};
use crate::syntax::Kind;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;

/// Binds the node's locals. Those of the nodes upstream are bound already.
pub fn declare(graph: &Graph, id: NodeId) -> TokenStream {
    let (rt, node) = (rt(), &graph.nodes[id]);
    let [sound, ty, input, output, kind] =
        [Local::Sound, Local::Type, Local::In, Local::Out, Local::Kind].map(|l| l.of(id));
    let (declared, is_kind) = (&node.ty, kind_gate(node).on(&ty));
    let checked = after(&sound, &ty);
    let ends = match node.kind {
        Kind::Spout => quote!(let (#output, #kind) = #rt::spout_types(#checked);),
        Kind::Bolt if node.options.concurrency.is_some() => {
            quote!(let (#input, #output) = #rt::async_bolt_types(#checked);)
        }
        Kind::Bolt => quote!(let (#input, #output) = #rt::bolt_types(#checked);),
        Kind::Sink => quote!(let #input = #rt::sink_input(#checked);),
        Kind::State => state(graph, id),
    };
    let wanted = node
        .inputs
        .iter()
        .filter(|_| node.kind != Kind::State)
        .map(|&edge| edge::wanted(graph, edge));
    let crosses = match node.kind {
        Kind::Spout => quote!(#sound),
        Kind::State => {
            let machine = Local::Machine.of(id);
            send_gate(node).on(quote!(#rt::item(#machine)))
        }
        Kind::Bolt | Kind::Sink => send_gate(node).on(&input),
    };
    let (crosses, payloads) = (after(&sound, crosses), outputs::payloads(graph, id));
    quote! {
        let #ty = #rt::of::<#declared>();
        let #sound = #is_kind;
        #ends
        #(#wanted)*
        let #sound = #crosses;
        #payloads
    }
}

fn state(graph: &Graph, id: NodeId) -> TokenStream {
    let (rt, node) = (rt(), &graph.nodes[id]);
    let [sound, ty, input, output, kind] =
        [Local::Sound, Local::Type, Local::In, Local::Out, Local::Kind].map(|l| l.of(id));
    let [key, shape, logic, how, value, machine] =
        [Local::Key, Local::Shape, Local::Logic, Local::How, Local::Value, Local::Machine]
            .map(|l| l.of(id));
    let (checked, is_key, name) = (after(&sound, &ty), key_gate(node).on(&key), &node.name);
    let wanted = node.inputs.iter().map(|&edge| edge::wanted(graph, edge));
    let logic_checked = after(&sound, &logic);
    let rest = if node.options.window.is_some() {
        let is_aggregate = Gate {
            name: "Aggregate",
            bound: quote!(::stormglass::Aggregate),
            place: range(&node.ty),
            message: format!("`{name}` has a window, but `{{Self}}` is no aggregate"),
            label: "a window combines its tuples in any order".into(),
            fix: "use an aggregate such as `Count`, or implement `Aggregate`; keyed logic has timers instead".into(),
        };
        let (is_aggregate, tuples) =
            (after(&sound, is_aggregate.on(&logic)), edge::windowed_tuples(graph, id));
        let (key, tuple) = (after(&sound, &key), after(&sound, &how));
        quote! {
            let #sound = #is_aggregate;
            let (#input, #value) = #rt::aggregate_types(#logic_checked);
            #(#wanted)*
            #tuples
            let #output = #rt::windowed_output(#key, #value, #tuple);
            let #machine = #rt::windowed_machine(#key, #logic_checked, #tuple);
        }
    } else {
        let is_logic = Gate {
            name: "StateLogic",
            bound: quote!(#rt::Logic),
            place: range(&node.ty),
            message: format!("`{{Self}}` is no logic for the state `{name}`"),
            label: "neither an aggregate nor keyed logic".into(),
            fix:
                "use an aggregate such as `Count`, or implement `Aggregate` or `Keyed` for `{Self}`"
                    .into(),
        };
        let is_logic = after(&sound, is_logic.between(&logic, &how));
        quote! {
            let #how = #rt::of();
            let #sound = #is_logic;
            let (#input, #output, #value) = #rt::logic_types(#logic_checked, #how);
            let #machine = #rt::machine(#shape, #logic_checked, #how);
            #(#wanted)*
        }
    };
    quote! {
        let (#key, #logic) = #rt::state_parts(#checked);
        let #sound = #is_key;
        let (#kind, #shape) = #rt::state_types(#checked);
        #rest
    }
}

/// Adds the node to the plan.
pub fn add(graph: &Graph, id: NodeId) -> TokenStream {
    let (node, plan) = (&graph.nodes[id], Local::Plan.named());
    let (spec, made, built) = (Local::Spec.named(), Local::Node.named(), Local::Outlets.named());
    let (building, args, pattern) =
        (Local::Building.named(), Local::Args.named(), args_pattern(graph));
    let (described, expression) =
        (spec::node(graph, id, migration(graph, id)), expression(graph, id));
    let (outlets, expression, how) =
        (outputs::outlets(graph, id), after(Local::Sound.of(id), expression), Local::How.of(id));
    let call = match node.kind {
        Kind::Spout => quote!(spout(#spec, #made, #built)),
        Kind::Bolt if node.options.concurrency.is_some() => {
            quote!(async_bolt(#spec, #made, #built))
        }
        Kind::Bolt => quote!(bolt(#spec, #made, #built)),
        Kind::Sink => quote!(sink(#spec, #made)),
        Kind::State if node.options.window.is_some() => {
            quote!(windowed_state(#spec, (#made, #how), #built))
        }
        Kind::State => quote!(state(#spec, (#made, #how), #built)),
    };
    let outputs = (node.kind != Kind::Sink).then(|| {
        quote! {
            let #built = #plan.outputs(move |#building, #args| {
                let #pattern = ::std::sync::Arc::clone(#args);
                ::core::result::Result::Ok(#outlets)
            });
        }
    });
    quote!({
        let (#spec, #made) = (#described, #expression);
        #outputs
        #plan.#call;
    })
}

fn expression(graph: &Graph, id: NodeId) -> TokenStream {
    let (rt, args_type, Node { name, ty, init, kind, .. }) =
        (rt(), args_type(graph), &graph.nodes[id]);
    let Some(init) = init else {
        let has_default = Gate {
            name: "HasDefault",
            bound: quote!(::core::default::Default),
            place: range(ty),
            message: format!("`{name}` has no expression, and `{{Self}}` has no default"),
            label: "nothing says how to build this".into(),
            fix: format!("write `{kind} {name}: .. = EXPRESSION;`, or derive `Default`"),
        };
        let checked = after(Local::Sound.of(id), Local::Type.of(id));
        let checked = after(has_default.on(checked), Local::Type.of(id));
        return quote!(#rt::defaulted::<#args_type, _>(#checked));
    };
    // The user's own token, so that it also resolves inside a `macro_rules!`.
    let shadowed = graph.header.args.as_ref().is_some_and(|args| args.name == "task");
    let task = spec::find(&init.to_token_stream(), "task").filter(|_| !shadowed);
    let (args, task) = (args_pattern(graph), task.map_or(quote!(_), |task| task.to_token_stream()));
    let made = Local::Node.named();
    let body = quote_spanned!(at(init.span())=> { let #made: #ty = #init; ::core::result::Result::Ok(#made) });
    quote!(#rt::declared::<#args_type, #ty>(|#args, #task| #body))
}

fn migration(graph: &Graph, id: NodeId) -> Option<TokenStream> {
    let (rt, node, value) = (rt(), &graph.nodes[id], Local::Value.of(id));
    let old = node.options.stored.as_ref()?.from.as_ref()?;
    let converts = Gate {
        name: "MigratesTo",
        bound: quote!(#rt::MigratesTo),
        place: range(old),
        message: format!(
            "`{}` cannot migrate its values from `{{Self}}` to `{{Other}}`",
            node.name
        ),
        label: "the type of the stored values".into(),
        fix: "derive `Deserialize` for `{Self}`, and implement `From<{Self}>` for `{Other}`".into(),
    };
    let old = quote!(#rt::of::<#old>());
    let old = after(after(Local::Sound.of(id), converts.between(&old, &value)), &old);
    let migration =
        if node.options.window.is_some() { quote!(windowed_migration) } else { quote!(migration) };
    Some(quote!(#rt::#migration(#old, #value)))
}

fn kind_gate(node: &Node) -> Gate {
    let rt = rt();
    let (name, bound, fix) = match node.kind {
        Kind::Spout => (
            "Spout",
            quote!(::stormglass::PartitionedSpout),
            "implement `Spout` or `PartitionedSpout` for `{Self}`",
        ),
        Kind::Bolt if node.options.concurrency.is_some() => (
            "AsyncBolt",
            quote!(::stormglass::AsyncBolt),
            "implement `AsyncBolt` for `{Self}`, or remove `#[concurrency]` if it is a `Bolt`",
        ),
        Kind::Bolt => (
            "Bolt",
            quote!(::stormglass::Bolt),
            "implement `Bolt` for `{Self}`, or add `#[concurrency(n)]` if it is an `AsyncBolt`",
        ),
        Kind::Sink => ("Sink", quote!(::stormglass::Sink), "implement `Sink` for `{Self}`"),
        Kind::State => (
            "State",
            quote!(#rt::Parts),
            "write `Transactional<Key, Logic>`, `Opaque<Key, Logic>` or `NonTransactional<Key, Logic>`",
        ),
    };
    let what =
        if name == "AsyncBolt" { "an async bolt".into() } else { format!("a {}", node.kind) };
    let message = format!("`{}` is declared as {what}, but `{{Self}}` is not one", node.name);
    Gate {
        name,
        bound,
        place: range(&node.ty),
        message,
        label: format!("not {what}"),
        fix: fix.into(),
    }
}

fn key_gate(node: &Node) -> Gate {
    Gate {
        name: "StateKey",
        bound: quote!(::stormglass::OwnedKey),
        place: range(&node.ty),
        message: format!("`{{Self}}` cannot be the key of the state `{}`", node.name),
        label: "its first parameter is the key".into(),
        fix: "use `String`, an integer or a tuple of keys, or implement `Key` and `OwnedKey` for a type of your own".into(),
    }
}

fn send_gate(node: &Node) -> Gate {
    Gate {
        name: "CrossesThreads",
        bound: quote!(::core::marker::Send),
        place: node.name.span().into(),
        message: format!("`{}` takes `{{Self}}`, which cannot be sent to another thread", node.name),
        label: "its tuples may come from any worker".into(),
        fix: "make `{Self}` `Send`: use `Arc` for `Rc`, and keep handles such as `Held` out of tuples".into(),
    }
}
