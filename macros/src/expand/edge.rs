//! One edge: whether its ends agree, and its grouping.

use super::gate::{Gate, after, range};
use super::locals::{Local, at, rt, rt_at};
use crate::graph::{Edge, EdgeId, Graph, Node, NodeId};
use crate::syntax::{FieldPath, Grouping, Kind};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Ident;

/// `<Type as Trait>`, for the path of a variant of its `In` or `Out`.
pub fn as_its_trait(Node { kind, ty, options, .. }: &Node) -> TokenStream {
    let rt = rt();
    match kind {
        Kind::Spout => quote!(<#ty as ::stormglass::PartitionedSpout>),
        Kind::Bolt if options.concurrency.is_some() => quote!(<#ty as ::stormglass::AsyncBolt>),
        Kind::Bolt => quote!(<#ty as ::stormglass::Bolt>),
        Kind::Sink => quote!(<#ty as ::stormglass::Sink>),
        Kind::State => quote!(<<#ty as #rt::StateKind>::Logic as #rt::Logic<_>>),
    }
}

/// Binds what the receiver wants on this edge. For a named input, that is its variant's field.
pub fn wanted(graph: &Graph, id: EdgeId) -> TokenStream {
    let (rt, edge, wanted, convert) =
        (rt(), &graph.edges[id], Local::Wanted.of(id), Local::Convert.of(id));
    let (owner, input) = (as_its_trait(&graph.nodes[edge.to]), Local::In.of(edge.to));
    match &edge.input {
        Some(name) => {
            let at_name = rt_at(at(name.span()));
            quote_spanned!(at(name.span())=> let (#wanted, #convert) = #at_name::input(#rt::Named::<#owner::In>::#name);)
        }
        None => quote!(let #wanted = #input;),
    }
}

/// Binds the one type of tuple that a windowed state takes, and may find late.
pub fn windowed_tuples(graph: &Graph, state: NodeId) -> TokenStream {
    let [tuples, input, sound] = [Local::How, Local::In, Local::Sound].map(|local| local.of(state));
    let forward =
        graph.nodes[state].inputs.iter().find(|&&edge| graph.edges[edge].feedback.is_none());
    let Some(&first) = forward.filter(|&&edge| graph.edges[edge].input.is_none()) else {
        return quote!(let #tuples = #input;);
    };
    let (rt, payload) = (rt(), Local::Payload.of(first));
    let fits = after(
        &sound,
        ends_gate(graph, &graph.edges[first], quote!(#rt::Lend)).between(&payload, &input),
    );
    quote!(let (#sound, #tuples) = (#fits, #payload);)
}

/// The expression of the edge's outlet.
pub fn outlet(graph: &Graph, id: EdgeId) -> TokenStream {
    let (rt, edge) = (rt(), &graph.edges[id]);
    let (to, payload, building) =
        (&graph.nodes[edge.to], Local::Payload.of(id), Local::Building.named());
    let (tuple, verdict, key) = (Local::Tuple.named(), Local::Verdict.named(), Local::Key.named());
    let delivered = match edge.grouping {
        Grouping::Direct => {
            let addressed = after(direct_gate(graph, edge).on(&payload), &payload);
            quote!(#rt::addressed(#addressed))
        }
        _ => quote!(#payload),
    };
    let delivered = after(Local::Sound.of(edge.to), delivered);
    let (bound, wanted) = match (to.kind, &edge.input) {
        (Kind::State, None) if to.options.window.is_some() => {
            (quote!(#rt::Same), Local::How.of(edge.to))
        }
        (Kind::State, None) => (quote!(#rt::Lend), Local::Wanted.of(id)),
        _ => (quote!(#rt::Same), Local::Wanted.of(id)),
    };
    let fits = ends_gate(graph, edge, bound).between(&tuple, wanted);
    let convert = Local::Convert.of(id);
    let convert =
        if edge.input.is_some() { quote!(#convert) } else { quote!(::core::convert::identity) };
    let convert = after(&verdict, quote!((#tuple, #convert)));
    let outlet = if to.kind == Kind::State {
        let (read, machine) = (self::key(&payload, edge), Local::Machine.of(edge.to));
        let shape = after(Local::Sound.of(edge.to), quote!(#rt::shape(#payload, &#key)));
        let keyed_alike = key_gate(graph, edge).between(shape, Local::Shape.of(edge.to));
        let keyed = after(&verdict, quote!((#key, #machine)));
        let outlet = after(
            after(&verdict, keyed_alike),
            quote!(#rt::state_edge(#building, #id, #keyed, #convert)?),
        );
        quote!(let #key = #read; #outlet)
    } else {
        let grouping = grouping(graph, &payload, edge);
        after(&verdict, quote!(#rt::edge(#building, #id, #grouping, #convert)))
    };
    quote!({ let #tuple = #delivered; let #verdict = #fits; #outlet })
}

fn grouping(graph: &Graph, payload: &Ident, edge: &Edge) -> TokenStream {
    let (rt, key) = (rt(), key(payload, edge));
    match &edge.grouping {
        Grouping::None => quote!(#rt::Nearest),
        Grouping::Shuffle => quote!(#rt::Shuffle),
        Grouping::LocalOrShuffle => quote!(#rt::LocalOrShuffle),
        Grouping::Global => quote!(#rt::Global),
        Grouping::Direct => quote!(#rt::Addressed),
        Grouping::Fields(_) => quote!(#rt::Fields::new(#key)),
        Grouping::PartialKey(_) => quote!(#rt::PartialKey::new(#key)),
        Grouping::Custom(pick) => {
            let span = at(range(pick).0);
            let at_pick = rt_at(span);
            quote_spanned!(span=> #at_pick::custom(#payload, #pick))
        }
        Grouping::All => {
            let clones = Gate {
                name: "GoesToAll",
                bound: quote!(::core::clone::Clone),
                place: grouping_place(edge),
                message: format!(
                    "`all` copies each tuple to every task of `{}`, but `{{Self}}` cannot be cloned",
                    graph.nodes[edge.to].name
                ),
                label: "needs a copy for each task".into(),
                fix: "add `#[derive(Clone)]` to `{Self}`, or emit it in an `Arc`".into(),
            };
            let cloned = after(clones.on(payload), payload);
            quote!(#rt::all(#cloned))
        }
    }
}

/// What reads the edge's key: a field, a tuple of fields, or `()`.
fn key(payload: &Ident, edge: &Edge) -> TokenStream {
    let fields = edge.grouping.key().unwrap_or_default().iter().map(|path| {
        let is_key = Gate {
            name: "GroupingKey",
            bound: quote!(::stormglass::Key),
            place: path.range,
            message: format!("`{path}` is a `{{Self}}`, which cannot be a key"),
            label: format!("the key of `{}`", edge.label),
            fix: "group by text, an integer or a tuple of keys, or implement `Key`; floats that are equal can differ in their bits, so round one to an integer".into(),
        };
        field(payload, path, &is_key)
    });
    match &fields.collect::<Vec<_>>()[..] {
        [field] => field.clone(),
        fields => quote!((#(#fields),*)),
    }
}

/// What reads a field of a tuple, once its type has passed `gate`.
pub fn field(payload: &Ident, path: &FieldPath, gate: &Gate) -> TokenStream {
    let (rt, tuple, reader, members) =
        (rt(), Local::Tuple.named(), Local::Field.named(), &path.members);
    let read = if members.is_empty() {
        quote!(#tuple)
    } else {
        quote_spanned!(at(path.range.0)=> &#tuple #(.#members)*)
    };
    let checked = after(gate.on(quote!(#reader.1)), quote!(#reader.0));
    quote!({ let #reader = #rt::field(#payload, |#tuple| #read); #checked })
}

fn grouping_place(edge: &Edge) -> crate::errors::Range {
    edge.grouping_name.as_ref().map_or(edge.range, |name| name.span().into())
}

fn ends_gate(graph: &Graph, edge: &Edge, bound: TokenStream) -> Gate {
    let (from, to) = edge.label.split_once(" -> ").unwrap_or_default();
    let emits = if edge.dead_letters.is_some() { "gives up" } else { "emits" };
    Gate {
        name: "Feeds",
        bound,
        place: edge.range,
        message: format!("`{from}` {emits} `{{Self}}`, but `{to}` takes `{{Other}}`"),
        label: "the ends of this edge disagree".into(),
        fix: format!(
            "put a bolt between them that turns `{{Self}}` into `{{Other}}`, or change the types of `{}` or `{}`",
            graph.nodes[edge.from].name, graph.nodes[edge.to].name
        ),
    }
}

fn direct_gate(graph: &Graph, edge: &Edge) -> Gate {
    let rt = rt();
    Gate {
        name: "NamesItsTask",
        bound: quote!(#rt::IsDirect),
        place: grouping_place(edge),
        message: format!(
            "`direct` needs each tuple to name its task, but `{}` emits a plain `{{Self}}`",
            graph.nodes[edge.from].name
        ),
        label: "no task to send to".into(),
        fix: "emit `Direct::to(task, tuple)`, or use another grouping".into(),
    }
}

fn key_gate(graph: &Graph, edge: &Edge) -> Gate {
    let (rt, state) = (rt(), &graph.nodes[edge.to].name);
    let fields =
        edge.grouping.key().and_then(|key| Some((key.first()?.range.0, key.last()?.range.1)));
    Gate {
        name: "KeyedAlike",
        bound: quote!(#rt::Same),
        place: fields
            .map_or(grouping_place(edge), |(first, last)| crate::errors::Range(first, last)),
        message: format!("this edge groups by `{{Self}}`, but the key of `{state}` is `{{Other}}`"),
        label: "a state takes its key from the grouping".into(),
        fix: format!("group by other fields, or declare `{state}` with the key `{{Self}}`"),
    }
}
