//! The function that adds a node to the plan: its expression, its options and its outputs.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Expr;

use super::{
    api::args_pattern,
    gate::{Gate, after, find, passed, witness, wrapped_after},
    guarantees, hints, inline, mode,
    names::{Item, Local, at, over, rt, start},
    option::none,
    outputs, spec, types,
};
use crate::{
    errors::Range,
    graph::{Graph, Node, NodeId},
    syntax::{Grouping, Guarantee, Kind, Value, bare},
};

pub fn add(graph: &Graph, id: NodeId) -> TokenStream {
    let (rt, node, function, mode) = (rt(), &graph.nodes[id], Item::Add.of(id), mode(graph));
    let [plan, spec, made, built] =
        [Local::Plan, Local::Spec, Local::Node, Local::Outlets].map(Local::named);
    let (guarantees, described) =
        (guarantees::state(graph, id), spec::node(graph, id, migration(graph, id)));
    let expression = match &node.init {
        Some(init) => expression(graph, id, init),
        None if node.inline.is_some() => inline::expression(graph, id),
        None => default(graph, id),
    };
    let runnable = after(passed(&Item::Runnable.named()), &made);
    let call = match node.kind {
        Kind::Spout => quote!(spout(#spec, #runnable, #built)),
        Kind::Bolt if node.is_async() => quote!(async_bolt(#spec, #runnable, #built)),
        Kind::Bolt => {
            let is_fusible = is_fusible(graph, node);
            quote!(bolt::<_, _, #is_fusible>(#spec, #runnable, #built))
        }
        Kind::Sink => quote!(sink(#spec, #runnable)),
        Kind::State if node.options.window.is_some() => {
            let input = types::input(graph, id);
            quote!(windowed_state(#spec, (#runnable, #input), #built))
        }
        Kind::State => {
            let (waiting, emitted) = (waiting_codec(graph, id), emit_codec(graph, id));
            let with = witness(types::upkeep(graph, id));
            quote!(state(#spec, (#runnable, #with), (#waiting, #emitted), #built))
        }
    };
    let outputs = if node.kind == Kind::Sink {
        TokenStream::new()
    } else {
        let [building, args] = [Local::Building, Local::Args].map(Local::named);
        let outlets = outputs::outlets(graph, id);
        quote!(let #built = #plan.outputs(|#building, #args| ::core::result::Result::Ok(#outlets));)
    };
    let (args_type, site, single_task) =
        (Item::Args.named(), Item::Site.named(), single_task(node, id));
    quote! {
        fn #function<#site: 'static>(#plan: &mut #rt::Wiring<#mode, #args_type>) {
            #single_task
            #guarantees
            let #spec = #described;
            let #made = #expression;
            #outputs
            #plan.#call;
        }
    }
}

/// Whether all tuples of a bolt come from one spout, by `none`.
fn is_fusible(graph: &Graph, bolt: &Node) -> bool {
    let [input] = bolt.inputs[..] else { return false };
    let edge = &graph.edges[input];
    graph.nodes[edge.from].kind == Kind::Spout && matches!(edge.grouping, Grouping::Plain("none"))
}

fn expression(graph: &Graph, id: NodeId, init: &Expr) -> TokenStream {
    let (rt, args_type, ty, made) =
        (rt(), Item::Args.named(), Item::Node.of(id), Local::Node.named());
    // The user's own token, so that it also resolves inside a `macro_rules!`.
    let shadowed = graph.header.args.as_ref().is_some_and(|args| args.name == "task");
    let task = find(init, "task").filter(|_| !shadowed);
    let (args, task) = (args_pattern(graph), task.map_or(quote!(_), |task| task.to_token_stream()));
    let place = at(Range::of(init));
    let statements = if may_be_logic(&graph.nodes[id], init) {
        let state = state_or_logic(graph, id, init);
        quote_spanned!(start(place)=> let #made = #init; #[allow(unreachable_code)] { #state })
    } else {
        // rustc points at this as the reason for the type that it expects.
        let expected = over(at(Range::of(&graph.nodes[id].ty)), quote!(#rt::Named<#ty>));
        quote_spanned!(start(place)=> let #made: #expected = #init; ::core::result::Result::Ok(#made))
    };
    // Only with the result spelt out does rustc suggest a missing `?`.
    let parameters = quote!(#[allow(unused_variables)] #args, #[allow(unused_variables)] #task);
    let result = over(place, quote!(-> ::stormglass::Result<#ty> { #statements }));
    quote_spanned!(start(place)=> #rt::declared::<#args_type, #ty>(|#parameters| #result))
}

/// Whether this is a state's expression, other than a call like `Opaque::new(..)`, whose argument
/// may need rustc to expect its type.
fn may_be_logic(node: &Node, init: &Expr) -> bool {
    let names_kind = |function| find(function, &hints::state_kind(&node.ty)).is_some();
    node.kind == Kind::State && !matches!(bare(init), Expr::Call(call) if names_kind(&call.func))
}

/// Gives `Ok` with the state that [`Local::Node`] is, or whose logic it is.
fn state_or_logic(graph: &Graph, id: NodeId, init: &Expr) -> TokenStream {
    let (rt, name, made) = (rt(), &graph.nodes[id].name, Local::Node.named());
    let builds = Gate {
        bound: quote!(#rt::Builds<Other>),
        place: Range::of(init),
        message: format!(
            "`{name}` is declared as `{{Other}}`, but its expression gives `{{Type}}`"
        ),
        label: "neither that state nor its logic".into(),
        fix: "write just a value of the logic that the type names, with `?` if it comes in a `Result`".into(),
    };
    let state = types::node(id);
    let given = quote!(#rt::type_of(&#made));
    let built = quote!(#rt::build_state(#made, #state));
    let checked = wrapped_after(builds.between(&given, &state), &made, built);
    quote!(#rt::pair(#given, #state).equate(); ::core::result::Result::Ok(#checked))
}

fn default(graph: &Graph, id: NodeId) -> TokenStream {
    let (rt, args_type, Node { name, ty, kind, .. }) = (rt(), Item::Args.named(), &graph.nodes[id]);
    let (subject, example) = match kind {
        Kind::State => (types::logic(id), "logic"),
        _ => (types::node(id), "expression"),
    };
    let has_default = Gate {
        bound: quote!(::core::default::Default),
        place: Range::of(ty),
        message: format!("`{name}` has no expression, and `{{Type}}` has no default"),
        label: "nothing says how to build this".into(),
        fix: format!("put `= {example}` after the type, or implement `Default` for `{{Type}}`"),
    };
    let checked = after(has_default.on(subject), types::node(id));
    quote!(#rt::defaulted::<#args_type, _>(#checked))
}

/// Refuses several tasks for a sink that must have one.
fn single_task(sink: &Node, id: NodeId) -> Option<TokenStream> {
    let parallelism = sink.options.parallelism.as_ref().filter(|_| sink.kind == Kind::Sink)?;
    let Value::Literal(tasks @ 2.., span) = *parallelism else { return None };
    let (rt, ty, name) = (rt(), Item::Node.of(id), &sink.name);
    let may_be_several = Gate {
        bound: quote!(#rt::Same<#rt::Given<false, ()>>),
        place: span.into(),
        message: format!("the sink `{name}` must have one task"),
        label: format!("{tasks} tasks would write over each other"),
        fix: "remove `#[parallelism]`".into(),
    };
    let single = witness(quote!(#rt::Given<{ <#ty as ::stormglass::Sink>::SINGLE }, ()>));
    let verdict = may_be_several.on(single);
    Some(quote!(let _ = #verdict;))
}

fn waiting_codec(graph: &Graph, id: NodeId) -> TokenStream {
    if !graph.nodes[id].may_keep_tuples() {
        return none();
    }
    let (rt, machine) = (rt(), types::machine(graph, id));
    let item = after(passed(&Item::Runnable.named()), quote!(#rt::item(#machine)));
    quote!(#rt::emit_codec(#item))
}

/// At least once, a state keeps what it emits until that is acked, in the store too.
fn emit_codec(graph: &Graph, id: NodeId) -> TokenStream {
    let (rt, name, ends) = (rt(), &graph.nodes[id].name, types::ends(graph, id));
    let tracks = graph.semantics.guarantee == Guarantee::AtLeastOnce;
    let mut edges = graph.nodes[id].outputs.iter().map(|&edge| &graph.edges[edge]);
    let Some(edge) = edges.find(|edge| tracks && edge.unanchored.is_none()) else {
        return none();
    };
    let is_storable = Gate {
        bound: quote!(#rt::Serializable),
        place: edge.range,
        message: format!(
            "`{name}` must keep what it emits until that is acked, but `{{Type}}` is not serializable"
        ),
        label: "at least once, a replay may not make it emit the same again".into(),
        fix: "derive `Serialize` and `Deserialize` for `{Type}`, or mark the edge \
              `#[unanchored]` if its tuples may be lost"
            .into(),
    };
    let output = after(passed(&Item::Runnable.named()), witness(quote!(#ends::Out)));
    let tuple = Local::Tuple.named();
    let codec = wrapped_after(is_storable.on(&tuple), &tuple, quote!(#rt::emit_codec(#tuple)));
    quote!({ let #tuple = #output; #codec })
}

fn migration(graph: &Graph, id: NodeId) -> Option<TokenStream> {
    let (rt, node, ends) = (rt(), &graph.nodes[id], types::ends(graph, id));
    let old = node.options.stored.as_ref()?.from.as_ref()?;
    let converts = Gate {
        bound: quote!(#rt::MigratesTo<Other>),
        place: Range::of(old),
        message: format!(
            "`{}` cannot migrate its values from `{{Type}}` to `{{Other}}`",
            node.name
        ),
        label: "the type of the stored values".into(),
        fix: "`{Type}` must implement `Deserialize`, and `{Other}` must implement `From<{Type}>`"
            .into(),
    };
    let (stored, old, new) = (Local::Value.named(), witness(old), witness(quote!(#ends::Value)));
    let checked = after(converts.between(&stored, &new), quote!((#stored, #new)));
    let migration =
        if node.options.window.is_some() { quote!(windowed_migration) } else { quote!(migration) };
    Some(quote!({ let #stored = #old; #rt::#migration(#checked) }))
}
