//! `--explain`: what was compiled, and what it guarantees.

use std::time::Duration;

use stormglass_core::internal::{
    WindowSpec,
    protocol::{Job, Node},
};

use crate::{Semantics, metrics::Outline};

pub(super) fn explain(job: &Job, outline: &Outline) -> String {
    let plan = &job.plan;
    let mut settings = vec![
        plural(job.layout.workers, "worker"),
        format!("commits every {}", human(job.interval)),
    ];
    if plan.semantics == Semantics::AtLeastOnce {
        settings.push(format!("timeout {}", human(job.timeout)));
        settings.push(format!("{} pending at most", job.max_pending));
    }
    if plan.semantics != Semantics::AtMostOnce {
        settings.push(format!("{} retries", job.retries));
    }
    let mut lines =
        vec![format!("topology {}: {} ({})", plan.name, plan.semantics, settings.join(", "))];
    lines.push("\nnodes".into());
    for (index, node) in plan.nodes.iter().enumerate() {
        lines.push(format!("  {} {}: {}", node.role.keyword(), node.spec.name, node.types.node));
        lines.push(format!("    {}", facts(node, job.layout.stages[index].tasks.len()).join(", ")));
        lines.extend(
            attributes(node, plan.has_event_time(index)).iter().map(|line| format!("    {line}")),
        );
        if plan.lacks_args {
            lines.extend(
                node.spec
                    .computed
                    .iter()
                    .map(|name| format!("    ({name} depends on the arguments)")),
            );
        }
    }
    lines.push("\nedges".into());
    lines.extend(plan.edges.iter().zip(&outline.edges).enumerate().map(
        |(index, (edge, shown))| {
            let combined = match plan.nodes[edge.to].spec.window {
                _ if plan.nodes[edge.to].is_ordered() => false,
                Some(WindowSpec::Count { .. }) => false,
                Some(_) => !edge.feedback,
                None => {
                    plan.nodes[edge.to].state().is_some_and(|state| state.logic != "keyed logic")
                }
            };
            let notes = [
                (job.fuses(index), "fused"),
                (combined, "combined by the sender"),
                (plan.shares(edge), "changes what all keys see"),
            ];
            let notes = notes.into_iter().filter_map(|(holds, note)| holds.then_some(note));
            let marks = shown.marks.iter().copied().chain(notes);
            marks.fold(format!("  {} by {}", edge.label, edge.grouping), |line, mark| {
                format!("{line}, {mark}")
            })
        },
    ));
    lines.push("\nguarantees".into());
    for node in &outline.nodes {
        lines.extend(node.guarantee.iter().map(|why| format!("  {}: {why}", node.name)));
    }
    lines.join("\n") + "\n"
}

fn human(duration: Duration) -> String {
    humantime::format_duration(duration).to_string()
}

fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn facts(node: &Node, tasks: usize) -> Vec<String> {
    let facts = [
        Some(plural(tasks, "task")),
        node.spout().map(|spout| spout.kind.to_owned()),
        node.state().map(|state| format!("keyed by {}", state.key)),
        node.types.input.as_ref().map(|input| format!("takes {input}")),
        node.types.output.as_ref().map(|output| format!("emits {output}")),
    ];
    facts.into_iter().flatten().collect()
}

fn attributes(node: &Node, has_event_time: bool) -> Vec<String> {
    let spec = &node.spec;
    let with = |name: &str, value: Option<Duration>| {
        value.map_or(String::new(), |d| format!(", {name} {}", human(d)))
    };
    let clock = if has_event_time { "event time" } else { "processing time" };
    let attributes = [
        spec.tick.map(|tick| format!("tick: every {}", human(tick))),
        spec.blocking.then(|| "blocking: each task has a thread of its own".into()),
        spec.concurrency.map(|c| {
            format!(
                "concurrency: {}{}",
                plural(c.limit as usize, "call"),
                with("timeout", c.timeout)
            )
        }),
        spec.event_time.map(|e| {
            format!("event time: {}{}{}", e.field, with("lag", e.lag), with("idle", e.idle))
        }),
        spec.window.as_ref().map(|window| format!("window: {window}, in {clock}")),
        node.state().and_then(|state| state.tells).map(|every| match spec.window {
            Some(_) => {
                format!("early: tells the windows that have changed, every {}", human(every))
            }
            None => "changed: tells each key's new value, once for a commit".into(),
        }),
        spec.expire
            .map(|after| format!("expire: {} after a key's last tuple, in {clock}", human(after))),
        spec.first.then(|| "first: the other spouts wait until it is read".into()),
        order(node, has_event_time).map(|order| format!("order: {order}")),
        spec.stored
            .map(|stored| format!("stored: as \"{}\", version {}", stored.name, stored.version)),
    ];
    attributes.into_iter().flatten().collect()
}

/// In which order a state sees its tuples.
fn order(node: &Node, has_event_time: bool) -> Option<&'static str> {
    let state = node.state()?;
    Some(match () {
        () if state.is_ordered => "by event time; ties by spout, partition, position and emit",
        () if !state.needs_order => "any, since an aggregate does not depend on it",
        () if has_event_time => "as they arrive, since it is #[unordered]",
        () => "as they arrive, since no event time reaches it",
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prelude::*;

    topology! {
        #[semantics(at_least_once, timeout = "20s")]
        topology Audited {
            #[event_time(self, lag = "5s", idle = "1m")]
            spout times: Channel<Time> = channel(1).1;
            #[tick("2s")]
            bolt parse: Map<Time, Time> = Map::new(|time| time);
            #[blocking]
            #[parallelism(1)]
            bolt audit: Map<Time, ()> = Map::new(drop);
            #[window("1m", every = "10s")]
            #[stored("rates", version = 2)]
            state rate: Opaque<(), Count>;

            times -> parse by shuffle;
            #[unanchored]
            parse -> audit;
            parse -> rate by global;
            rate -> _;
            rate.Late -> _;
        }
    }

    #[test]
    fn attributes_and_guarantees_are_explained() {
        let plan = Audited::test().topology.plan;
        let job = Job::new(plan, Options::new().workers(2).choices(false)).unwrap();
        let expected = "\
topology Audited: at least once (2 workers, commits every 1s, timeout 20s, 10000 pending at most, 5 retries)

nodes
  spout times: Channel<Time>
    2 tasks, opaque, emits Time
    event time: self, lag 5s, idle 1m
  bolt parse: Map<Time, Time>
    2 tasks, takes Time, emits Time
    tick: every 2s
  bolt audit: Map<Time, ()>
    1 task, takes Time
    blocking: each task has a thread of its own
  state rate: Opaque<(), Count>
    1 task, keyed by (), takes Time, emits Window<(), u64>
    window: 1m every 10s, in event time
    order: any, since an aggregate does not depend on it
    stored: as \"rates\", version 2

edges
  times -> parse by shuffle
  parse -> audit by none, unanchored
  parse -> rate by global, combined by the sender

guarantees
  audit: at most once: the edge parse -> audit is unanchored
  rate: at least once: a tuple is replayed until its effect is stored
";
        let status = stormglass_core::internal::status::Status::new(job, || Duration::ZERO);
        let outline = crate::metrics::Monitor::new(status.clone(), 0).outline();
        assert_eq!(explain(&status.job, &outline), expected);
    }
}
