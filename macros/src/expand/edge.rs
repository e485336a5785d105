//! One edge: whether its ends agree, and its outlet.

use proc_macro2::{Span, TokenStream};
use quote::quote;

use super::{
    gate::{Gate, after, passed, witness},
    grouping,
    names::{Item, Local, rt},
    types,
    variant::{self, Side},
};
use crate::{
    errors::Range,
    graph::{Edge, EdgeId, Graph, LATE},
    syntax::{Grouping, Kind},
};

/// The expression of the edge's outlet, where [`Local::Payload`] is bound.
pub fn outlet(graph: &Graph, id: EdgeId) -> TokenStream {
    let (rt, edge) = (rt(), &graph.edges[id]);
    let [building, payload, tuple, wanted, convert, verdict, key] = [
        Local::Building,
        Local::Payload,
        Local::Tuple,
        Local::Wanted,
        Local::Convert,
        Local::Verdict,
        Local::Key,
    ]
    .map(Local::named);
    let (to, entry) = (&graph.nodes[edge.to], entry(graph, edge));
    let delivered = if matches!(edge.grouping, Grouping::Direct) {
        let addressed = after(direct_gate(graph, edge).on(&payload), &payload);
        quote!(#rt::addressed(#addressed))
    } else {
        let gate = Gate { place: edge.grouping_place(), ..addressing() };
        let ends = after(quote!(#rt::known(#payload)), quote!(#rt::pair(#payload, #wanted)));
        after(gate.call(quote!(#ends.address())), &payload)
    };
    // Only an aggregate can take tuples of any type, and a window narrows that to one.
    let is_keyed = to.kind == Kind::State && !graph.shares(edge);
    let lends = is_keyed && to.options.window.is_none() && edge.input.is_none();
    let bound = if lends { quote!(#rt::Lend<Other>) } else { quote!(#rt::Same<Other>) };
    let fits = ends_gate(graph, edge, bound).between(&tuple, &wanted);
    let converted =
        after(passed(&Item::Runnable.named()), after(&verdict, quote!((#tuple, #convert))));

    let mut outlet = if is_keyed {
        let (read, machine) = (grouping::state_key(graph, edge), types::machine(graph, edge.to));
        let keyed = after(&verdict, quote!((#key, #machine)));
        quote!({ let #key = #read; #rt::state_edge(#building, #id, #keyed, #converted)? })
    } else {
        let grouping = grouping::grouping(graph, edge);
        let function = if graph.shares(edge) { quote!(shared_edge) } else { quote!(edge) };
        quote!(#rt::#function(#building, #id, #grouping, #converted))
    };
    if graph.comes_first(edge) {
        outlet = quote!(#rt::Earliest(#outlet));
    }
    let outlet = after(&verdict, outlet);
    let (lateness, mut carried, mut outlet) = (Local::Lateness.named(), TokenStream::new(), outlet);
    if may_report(graph, edge) {
        carried = quote!(let #lateness = #rt::pair(#payload, #wanted).lateness(); let #payload = #lateness.carried(#payload););
        outlet = quote!(#lateness.outlet(#outlet));
    }
    quote!({
        let (#wanted, #convert) = #entry;
        #carried
        let #tuple = #delivered;
        let #verdict = #fits;
        #outlet
    })
}

/// Whether the edge has late tuples, which become reports if the receiver takes those.
fn may_report(graph: &Graph, edge: &Edge) -> bool {
    graph.nodes[edge.from].options.window.is_some()
        && edge.stream.as_ref().is_some_and(|stream| stream == LATE)
        && graph.nodes[edge.to].kind != Kind::State
}

/// What the receiver wants on this edge, and the function that makes its input of that.
fn entry(graph: &Graph, edge: &Edge) -> TokenStream {
    let (rt, tuple) = (rt(), Local::Tuple.named());
    let Some(name) = &edge.input else {
        let input = if graph.shares(edge) {
            witness(types::change(edge.to))
        } else {
            types::input(graph, edge.to)
        };
        return quote!((#input, ::core::convert::identity));
    };
    let wrapped = variant::with_tuple(graph, edge.to, Side::entered_by(graph, edge), name);
    quote!(#rt::input(|#tuple| #wrapped))
}

pub fn ends_gate(graph: &Graph, edge: &Edge, bound: TokenStream) -> Gate {
    let (from, to) = edge.label.split_once(" -> ").unwrap_or_default();
    let reports = if may_report(graph, edge) {
        "; a late tuple that is `Serialize` also goes to what takes a `BadRow`"
    } else {
        ""
    };
    let sender = &graph.nodes[edge.from];
    let changes = match sender.kind == Kind::State && edge.stream.is_none() {
        true => format!("; an aggregate tells its values on `{}.Changed`", sender.name),
        false => String::new(),
    };
    let emits = if edge.dead_letters.is_some() { "gives up" } else { "emits" };
    Gate {
        bound,
        place: edge.range,
        message: format!("`{from}` {emits} `{{Type}}`, but `{to}` takes `{{Other}}`"),
        label: "the ends of this edge disagree".into(),
        fix: format!(
            "put a bolt between them that turns `{{Type}}` into `{{Other}}`, or change the type of `{}` or `{}`{reports}{changes}",
            graph.nodes[edge.from].name, graph.nodes[edge.to].name
        ),
    }
}

fn direct_gate(graph: &Graph, edge: &Edge) -> Gate {
    let (rt, from) = (rt(), &graph.nodes[edge.from].name);
    Gate {
        bound: quote!(#rt::IsDirect),
        place: edge.grouping_place(),
        message: format!(
            "`direct` needs each tuple to name its task, but `{from}` emits a plain `{{Type}}`"
        ),
        label: "no task to send to".into(),
        fix: "emit `Direct::to(task, tuple)`, or use another grouping".into(),
    }
}

/// Nearly every edge needs this gate, so a topology declares it once.
pub fn addressing() -> Gate {
    let rt = rt();
    Gate {
        bound: quote!(#rt::IsNothing),
        place: Range::from(Span::mixed_site()),
        message: "this edge carries `{Type}`, but its grouping ignores the task that each names"
            .into(),
        label: "not `by direct`".into(),
        fix: "write `by direct`, or emit the tuples without `Direct::to`".into(),
    }
}
