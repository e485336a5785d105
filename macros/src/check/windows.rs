//! A windowed state routes `Closed`, and routes `Late` exactly when tuples can be late.

use std::collections::HashSet;

use crate::{
    errors::{Errors, Range},
    graph::{CHANGED, CLOSED, Doubts, EARLY, Graph, LATE, Route},
    suggest,
    syntax::{Window, plain},
};

const STREAMS: [&str; 3] = [CLOSED, LATE, EARLY];

pub fn stream_names(graph: &Graph, errors: &mut Errors) {
    for (id, node) in graph.nodes.iter().enumerate().filter(|(_, n)| n.options.window.is_some()) {
        let name = &node.name;
        let mut unknown = HashSet::new();
        for stream in graph.routes(id).filter_map(|route| route.stream) {
            let text = plain(stream);
            if !STREAMS.contains(&text.as_str()) && unknown.insert(text.clone()) {
                let fix = match text.as_str() {
                    CHANGED => {
                        "its values so far are on `Early`, with `early = \"10s\"` in `#[window]`"
                            .into()
                    }
                    _ => suggest::fix(&text, &STREAMS),
                };
                let message = format!("the windowed state `{name}` has no stream `{text}`; {fix}");
                errors.at(stream, message);
            }
        }
    }
}

/// `clocks_known` tells whether each node's `has_event_time` can be trusted.
pub fn check(graph: &Graph, doubts: &Doubts, clocks_known: bool, errors: &mut Errors) {
    for (id, node) in graph.nodes.iter().enumerate() {
        let Some(window) = &node.options.window else { continue };
        let name = &node.name;
        if let Some((span, _)) = node.options.expire {
            let message =
                format!("a key of `{name}` goes when its last window closes; remove `#[expire]`");
            errors.at(Range::from(span), message);
        }
        let misspelt = |route: Route| !STREAMS.iter().any(|stream| route.is_stream(stream));
        if doubts.nodes[id] || graph.routes(id).any(misspelt) {
            continue;
        }

        if !graph.routes(id).any(|route| route.is_stream(CLOSED)) {
            let message = format!(
                "the closed windows of `{name}` go nowhere, so its results would be lost; \
                 add an edge `{name} -> ..;`, or discard them with `{name} -> _;`"
            );
            errors.at(name, message);
        }
        let early = graph.routes(id).find(|route| route.is_stream(EARLY)).and_then(|r| r.stream);
        if let (Some(early), None) = (early, &node.options.early) {
            let fix = "add `early = \"10s\"` to `#[window]`";
            errors.at(
                early,
                format!("`{name}` does not say how often to tell its open windows; {fix}"),
            );
        }
        let counts = matches!(window, Window::Count { .. });
        let late = graph.routes(id).find(|route| route.is_stream(LATE)).and_then(|r| r.stream);
        match late {
            _ if clocks_known
                && !counts
                && !node.has_event_time
                && node.options.clock.is_none() =>
            {
                let message = format!(
                    "no event time reaches the windows of `{name}`; put `#[event_time(field)]` on \
                     a node upstream, or add `clock` to `#[window]` to go by when tuples arrive"
                );
                errors.at(name, message);
            }
            Some(late) if counts => {
                let message = format!("`{name}` counts tuples, so none is ever late");
                errors.at(late, format!("{message}; remove this edge"));
            }
            Some(late) if clocks_known && !node.has_event_time => {
                let message = format!(
                    "`{name}` goes by the clock, so no tuple is ever late; remove this edge"
                );
                errors.at(late, message);
            }
            None if clocks_known && node.has_event_time && !counts => {
                let message = format!(
                    "`{name}` windows by event time, and its late tuples would vanish; add an \
                     edge `{name}.Late -> ..;`, or discard them with `{name}.Late -> _;`"
                );
                errors.at(name, message);
            }
            _ => {}
        }
    }
}
