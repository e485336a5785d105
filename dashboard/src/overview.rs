//! `/api/job`: all that the page shows. Rates are for a second, shares from 0 to 1, and times in
//! seconds.

use serde::Serialize;
use serde_json::{Value, json};
use stormglass_core::{
    Time,
    metrics::{EdgeOutline, NodeMetrics, Outline, TaskMetrics},
};

use super::watch::{Watch, seconds};

/// A node is the bottleneck if it is the busiest and this busy, or a fifth of that while another
/// is this blocked.
const SATURATED: f64 = 0.5;
const SHOWN_FAILURES: usize = 20;

/// A spout may have two edges with the same ends.
pub(super) fn edge_name(edge: &EdgeOutline) -> String {
    let letters = if edge.marks.contains(&"dead letters") { " (dead letters)" } else { "" };
    format!("{}{letters}", edge.ends)
}

fn shape(outline: &Outline) -> Value {
    let nodes = outline.nodes.iter().map(|node| {
        json!({
            "name": node.name,
            "kind": node.kind,
            "type": node.type_name,
            "guarantee": node.guarantee,
            "key": node.key, "unit": node.unit, "combines": node.combines,
        })
    });
    let edges = outline.edges.iter().map(|edge| {
        json!({
            "name": edge_name(edge),
            "from": edge.from,
            "to": edge.to,
            "label": edge.label,
            "unanchored": edge.marks.contains(&"unanchored"),
            "feedback": edge.marks.contains(&"feedback"),
        })
    });
    json!({
        "topology": outline.topology,
        "semantics": outline.semantics.to_string(),
        "process": outline.process,
        "processes": outline.processes,
        "nodes": Vec::from_iter(nodes),
        "edges": Vec::from_iter(edges),
    })
}

#[derive(Clone, Copy, Default, Serialize)]
struct Rates {
    executed: f64,
    emitted: f64,
    failed: f64,
    busy: f64,
    blocked: f64,
}

fn rates(old: &TaskMetrics, new: &TaskMetrics, seconds: f64) -> Rates {
    let rate = |of: fn(&TaskMetrics) -> u64| of(new).saturating_sub(of(old)) as f64 / seconds;
    Rates {
        executed: rate(|task| task.counters.executed),
        emitted: rate(|task| task.counters.emitted),
        failed: rate(|task| task.counters.failed),
        busy: (new.busy.saturating_sub(old.busy).as_secs_f64() / seconds).min(1.0),
        blocked: (new.blocked.saturating_sub(old.blocked).as_secs_f64() / seconds).min(1.0),
    }
}

/// How far `time` is behind the clock. It is negative for a time ahead.
fn behind(time: Option<Time>) -> Option<f64> {
    Some(
        Time::from(std::time::SystemTime::now()).as_millis().saturating_sub(time?.as_millis())
            as f64
            / 1e3,
    )
}

/// A node's shares are those of its busiest and its most blocked task.
fn node(old: &NodeMetrics, new: &NodeMetrics, span: f64) -> (Rates, Value) {
    let tasks =
        Vec::from_iter(old.tasks.iter().zip(&new.tasks).map(|(old, new)| rates(old, new, span)));
    let most = |of: fn(&Rates) -> f64| tasks.iter().map(of).fold(0.0, f64::max);
    let all = Rates {
        busy: most(|task| task.busy),
        blocked: most(|task| task.blocked),
        ..rates(&old.total, &new.total, span)
    };
    let load = |rates: &Rates| if all.executed > 0.0 { rates.executed } else { rates.emitted };
    let skew = (load(&all) > 0.0)
        .then(|| tasks.iter().map(load).fold(0.0, f64::max) * tasks.len() as f64 / load(&all));
    let (total, execute) = (&new.total, new.total.execute.since(&old.total.execute));
    let done = |node: &NodeMetrics| node.total.progress.map_or(0, |progress| progress.done);
    let partitions = new.partitions.iter().map(|it| {
    json!({ "name": it.name, "behind": behind(it.watermark), "leap": it.leap.map(|leap| leap.to_string()), "idle": it.is_idle })
});
    let figures = json!({
        "rates": all,
        "tasks": tasks,
        "skew": skew,
        "counters": total.counters,
        "queued": new.queued,
        "pending": total.pending,
        "execute_p50": seconds(&execute, 0.5),
        "execute_p99": seconds(&execute, 0.99),
        "source_lag": total.progress.map(|progress| progress.left),
        "source_rate": done(new).saturating_sub(done(old)) as f64 / span,
        "watermark_lag": behind(new.watermark),
        "partitions": Vec::from_iter(partitions),
        "bad_inputs": Vec::from_iter(total.bad_inputs.latest().rev()),
        "counts": total.counts,
        "gauges": total.gauges,
    });
    (all, figures)
}

pub(super) fn overview(outline: &Outline, watch: &Watch) -> Value {
    let (old, new, span) = watch.span();
    let (rates, nodes): (Vec<_>, Vec<_>) =
        old.nodes.iter().zip(&new.nodes).map(|(old, new)| node(old, new, span)).unzip();
    let least = if rates.iter().any(|node| node.blocked >= SATURATED) {
        SATURATED / 5.0
    } else {
        SATURATED
    };
    let busiest = (0..rates.len()).max_by(|&a, &b| rates[a].busy.total_cmp(&rates[b].busy));
    let edges = old.edges.iter().zip(&new.edges).map(|(old, new)| {
        json!({ "rate": new.sent.saturating_sub(old.sent) as f64 / span, "sent": new.sent, "queued": new.queued })
    });
    let mut failures = Vec::from_iter(new.nodes.iter().flat_map(|node| &node.total.failures));
    failures.sort_by_key(|recent| std::cmp::Reverse(recent.at));
    let failures = failures.into_iter().take(SHOWN_FAILURES).map(|recent| {
        let (failure, message) = (&recent.failure, recent.failure.error().to_string());
        let (cause, message) = (format!("{:?}", failure.cause()).to_lowercase(), &message[..message.floor_char_boundary(1000)]);
        json!({ "node": failure.node(), "cause": cause, "message": message, "count": recent.count, "at": recent.at.as_millis() })
    });
    json!({
        "outline": shape(outline),
        "healthy": watch.is_healthy(),
        "store_error": new.commits.store_error,
        "txid": new.commits.at.map(|_| new.commits.txid),
        "commit_p50": seconds(&new.commits.duration.since(&old.commits.duration), 0.5),
        "bottleneck": busiest.filter(|&node| rates[node].busy >= least),
        "nodes": nodes,
        "edges": Vec::from_iter(edges),
        "failures": Vec::from_iter(failures),
        "losses": Vec::from_iter(new.losses.iter().map(ToString::to_string)),
        "lost_most": new.has_lost_most(),
        "aborts": new.commits.aborts,
        "history": watch.history,
    })
}
