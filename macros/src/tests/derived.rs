//! What the graph derives from the wiring.

use super::{sound, topology};
use crate::graph::Cause;

#[test]
fn event_time_stamps_the_streams_that_need_it() {
    let wiring = "sink log: L; state s: S; state w: W; a.Bad -> log; a.Sum -> s by global; \
                  a.Win -> w by global; a.Win -> log; #[dead_letters] a -> log;";
    let windowed = wiring.replace("state w", "#[window(tuples = 2)] state w") + "w -> _;";
    for (path, body, stamped, rest) in [
        ("Bad.time", wiring, &["a.Bad -> log"][..], "time"),
        ("Sum", wiring, &["a.Sum -> s"], "self"),
        ("time", wiring, &["a.Sum -> s", "a.Win -> w", "a.Win -> log"], "time"),
        ("time", &windowed, &["a.Win -> w", "a.Win -> log"], "time"),
        ("time", "sink b: B; sink c: C; a -> b; #[dead_letters] a -> c;", &["a -> b"], "time"),
    ] {
        let body = format!("#[event_time({path})] spout a: A; {body}");
        let (graph, _) = sound(&topology("at_least_once", &body));
        let found: Vec<_> = graph.edges.iter().filter(|e| e.stamped).map(|e| &e.label).collect();
        assert_eq!(found, stamped, "{body}");
        assert_eq!(graph.nodes[0].options.event_time.as_ref().unwrap().path.to_string(), rest);
    }
}

#[test]
fn event_time_flows_on_except_through_late() {
    let body = r#"#[event_time(t)] spout a: A; #[window("1m")] state w: W; sink b: B; sink c: C;
                  a -> w by global; w -> b; w.Late -> c;"#;
    let (graph, _) = sound(&topology("exactly_once", body));
    let timed: Vec<_> = graph.nodes.iter().map(|node| node.has_event_time).collect();
    assert_eq!(timed, [false, true, true, false]);
}

#[test]
fn a_state_knows_its_spouts_and_why_it_may_not_be_transactional() {
    let valid = "spout a: A; spout z: Z; bolt b: B; bolt c: C; state s: S; \
                 a -> b by global; z -> _; b -> c; c -> s by fields(k);";
    for (old, new, hazard) in [
        ("", "", None),
        ("bolt b", "#[tick(\"1s\")] bolt b", Some((Cause::Tick, "b"))),
        ("bolt b", "state b", Some((Cause::State, "b"))),
        ("global", "partial_key(k)", Some((Cause::PartialKey, "a"))),
        ("fields", "partial_key", Some((Cause::PartialKey, "c"))),
        ("state s", "s -> _; state s", Some((Cause::Emits, "s"))),
        ("state s", "s -> _; #[window(\"1m\", clock)] state s", Some((Cause::Window, "s"))),
    ] {
        let (graph, _) = sound(&topology("exactly_once", &valid.replacen(old, new, 1)));
        let state = &graph.nodes[4];
        let found = state.not_transactional.as_ref().map(|h| (h.cause, h.culprit.to_string()));
        assert_eq!(found, hazard.map(|(cause, name)| (cause, name.to_string())));
        assert_eq!(state.spouts, [0]);
    }
}

#[test]
fn a_window_on_the_clock_draws_no_stamp_to_its_stream() {
    let body = r#"#[event_time(time)] spout a: A; state keyed: K; #[window("1m", clock)] state rate: R;
        a.Good -> keyed by fields(k); a.Bad -> rate by global -> _;"#;
    let (graph, _) = sound(&topology("exactly_once", body));
    assert_eq!(Vec::from_iter(graph.edges.iter().map(|edge| edge.stamped)), [true, false]);
}
