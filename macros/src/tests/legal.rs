//! What looks like a mistake and is none, and what earns only a warning.

use super::{sound, topology};
use crate::syntax::Value;

pub const EVERYTHING: &str = r#"
    /// Documented.
    #[semantics(at_least_once, timeout = args.timeout, max_pending = 1, retries = 0, batch = "10years",)]
    pub(crate) topology All(args: Args) {
        /// A node.
        #[event_time(meta.0.1, lag = "0s", idle = "30s")] #[blocking]
        spout rows: Rows<'static, 3> = Rows::new(|a, b| { a; b }, [0; 2])?;
        #[parallelism(pick::<A, B>(args.n, 2))] #[tick("1s")] bolt parse: Parse;
        #[concurrency(65536, timeout = "5s")] bolt fetch: Box<dyn Fn(u8) -> u8>;
        #[window("1m", every = "60s")] #[stored("a-b.c_1", version = 2, from = Map<A, B>)]
        state sums: Opaque<(A, B), Sum>;
        #[window(tuples = 5, every = args.every)] state last: Last;
        #[allow(idle_tasks, unused_spout)] #[allow(unused_event_time)] sink log: Log;
        /// An edge.
        rows -> parse by custom(|row, tasks| row.id % tasks);
        parse.Good -> fetch by local_or_shuffle;
        parse.Good -> sums.Left by fields(0, 1.0);
        parse.Good -> sums.Right by partial_key(a.b, r#type,);
        parse.Bad -> _;
        #[feedback] fetch -> parse by direct;
        sums -> last by fields(self);
        sums.Closed -> log by all;
        #[unanchored] sums.Late -> log by none;
        last -> _;
        #[dead_letters] rows -> parse;
    }"#;

#[test]
fn the_whole_language_is_accepted() {
    let (graph, warnings) = sound(EVERYTHING);
    assert_eq!(warnings, []);
    assert_eq!((graph.nodes.len(), graph.edges.len()), (6, 9));
    let key = graph.edges[2].grouping.key().unwrap();
    assert_eq!(key.iter().map(|field| field.members.len()).collect::<Vec<_>>(), [1, 2]);
    assert_eq!(graph.nodes[0].options.event_time.as_ref().unwrap().path.to_string(), "meta.0.1");
    assert_eq!(graph.edges[5].stream.as_ref().unwrap(), "Closed");
    assert!(!graph.header.docs.is_empty());
}

#[test]
fn nodes_may_have_the_names_of_keywords() {
    let names =
        ["args", "task", "r#type", "spout", "state", "bolt", "by", "topology", "all", "gen"];
    for a in names {
        for b in names.into_iter().filter(|b| *b != a) {
            let body = format!("spout {a}: A; bolt {b}: B; {a}.S -> {b} by all; {a}.T -> {b};");
            assert_eq!(sound(&topology("at_most_once", &body)).0.edges.len(), 2);
        }
    }
}

#[test]
fn fragments_of_macro_rules_are_seen_through() {
    for vis in ["$()", "$(pub)", "$(pub(crate))"] {
        let (graph, _) = sound(&format!(
            r#"#[$(semantics($(at_least_once), timeout = $("2s")))] {vis} topology $(T)($(a): $(A<B>)) {{
                #[$(doc = "x")] #[$(parallelism($(3)))] #[event_time($(a.b))]
                $(spout) $(s): $(S<u8>) = $(1 + 2) * 3;
                #[window($(a.w))] state $(c): $(C);
                $(s) -> $(c) by $(fields($(a.0), $(b))); $(c).$(Late) -> _; c -> _; }}"#
        ));
        assert!(matches!(graph.nodes[0].options.parallelism, Some(Value::Literal(3, _))));
        let timeout = graph.semantics.timeout.unwrap().value;
        assert!(matches!(timeout, Value::Literal(timeout, _) if timeout.as_secs() == 2));
        let Some(syn::Expr::Binary(init)) = &graph.nodes[0].init else { panic!() };
        assert!(matches!(init.op, syn::BinOp::Mul(_)));
    }
}

#[test]
fn look_alikes_are_accepted() {
    for (semantics, body) in [
        ("exactly_once, batch = \"1s\"", "spout a: A; bolt b: B; #[unanchored] a -> b;"),
        ("at_least_once", "spout a: A; bolt b: B; a -> b; #[dead_letters] a -> _;"),
        ("at_least_once", "spout a: A; bolt b: B; a.X -> b; #[dead_letters] a -> b;"),
        ("at_least_once", "a -> b; b -> c; a -> c; bolt c: C; bolt b: B; spout a: A;"),
        (
            "at_most_once",
            "spout a: A; #[window(gap = \"1m\", clock)] state w: W; a -> w by global; w -> _;",
        ),
        ("at_most_once | exactly_once, retries = 2", "spout a: A; sink b: B; a -> b;"),
        (
            "at_most_once",
            "spout a: A; bolt b(x: X) -> Y { } bolt c((y, _): Y,) { }; a -> b.X by all -> c;",
        ),
        ("at_most_once", "spout a: A; state b: B; a -> b by key(|x| x.0 + 1) -> _;"),
        ("at_most_once", "spout a: A; #[parallelism(1)] bolt b: B; a -> b by global;"),
        ("at_most_once", "spout a: A; #[stored(\"b\")] state b: B; a -> b by global;"),
    ] {
        assert_eq!(sound(&topology(semantics, body)).1, [], "{body}");
    }
}

#[test]
fn each_warning_can_be_silenced_where_it_stands() {
    for (body, text, lint) in [
        ("spout a: A; @ #[parallelism(8)] bolt b: B; a -> b by global;", "8", "idle_tasks"),
        ("@ spout a: A;", "a", "unused_spout"),
        ("@ #[event_time(t)] spout a: A; bolt b: B; a -> b;", "event_time", "unused_event_time"),
        ("spout a: A; bolt b: B; @ #[unanchored] a -> b;", "unanchored", "needless_unanchored"),
    ] {
        let allow = format!("#[allow({lint})]");
        let warnings =
            |attribute| sound(&topology("at_most_once", &body.replace('@', attribute))).1;
        let found = warnings("");
        assert!(
            matches!(&found[..], [(at, said)] if at == text && said.contains(&allow)),
            "{found:?}"
        );
        assert_eq!(warnings(&allow), []);
    }
}
