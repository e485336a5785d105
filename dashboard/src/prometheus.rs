//! `/metrics`, in version 0.0.4 of Prometheus's text format.

use std::fmt::Display;

use stormglass_core::metrics::{Histogram, NodeMetrics, TaskMetrics};

use super::{Site, overview::edge_name};

/// A sample's labels, without their braces.
type Labels = String;

struct Text(String);

impl Text {
    /// A family without samples is left out. `suffix` is what follows the name, labels included.
    fn family(
        &mut self,
        name: &str,
        kind: &str,
        help: &str,
        samples: impl IntoIterator<Item = (String, impl Display)>,
    ) {
        let lines: String = samples
            .into_iter()
            .map(|(suffix, value)| format!("stormglass_{name}{suffix} {value}\n"))
            .collect();
        if !lines.is_empty() {
            self.0 += &format!(
                "# HELP stormglass_{name} {help}\n# TYPE stormglass_{name} {kind}\n{lines}"
            );
        }
    }

    /// It is a counter if its name ends in `_total`, and else a gauge.
    fn plain(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (Labels, f64)>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let number = |value: f64| {
            if value == f64::INFINITY {
                "+Inf".into()
            } else {
                value.to_string().replace("inf", "Inf")
            }
        };
        self.family(
            name,
            kind,
            help,
            samples.into_iter().map(|(labels, value)| (format!("{{{labels}}}"), number(value))),
        );
    }

    fn histograms<'a>(
        &mut self,
        name: &str,
        help: &str,
        all: impl IntoIterator<Item = (Labels, &'a Histogram)>,
    ) {
        let samples = all.into_iter().filter(|(_, histogram)| histogram.count() > 0).flat_map(
            |(labels, histogram)| {
                let bounds = histogram
                    .buckets()
                    .map(|(bound, count)| (bound.as_secs_f64().to_string(), count));
                let bounds = bounds.chain([("+Inf".into(), histogram.count())]);
                let mut samples =
                    Vec::from_iter(bounds.map(|(le, count)| {
                        (format!("_bucket{{{labels},le=\"{le}\"}}"), count as f64)
                    }));
                samples.push((format!("_sum{{{labels}}}"), histogram.sum().as_secs_f64()));
                samples.push((format!("_count{{{labels}}}"), histogram.count() as f64));
                samples
            },
        );
        self.family(name, "histogram", help, samples);
    }
}

fn label(labels: &str, name: &str, value: &str) -> Labels {
    let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!("{labels}{}{name}=\"{value}\"", if labels.is_empty() { "" } else { "," })
}

type OfTask = fn(&TaskMetrics) -> f64;
type OfNode = fn(&NodeMetrics) -> Option<f64>;

const OF_TASKS: [(&str, &str, OfTask); 11] = [
    ("emitted_total", "Tuples emitted, replays included.", |task| task.counters.emitted as f64),
    ("executed_total", "Tuples taken.", |task| task.counters.executed as f64),
    ("acked_total", "Roots acked or committed.", |task| task.counters.acked as f64),
    ("replayed_total", "Roots replayed.", |task| task.counters.replayed as f64),
    ("dead_letters_total", "Tuples that ran out of retries.", |task| {
        task.counters.dead_letters as f64
    }),
    ("bad_total", "Rows, lines or records that could not be read.", |task| {
        task.counters.bad as f64
    }),
    ("late_total", "Tuples that came after their window had closed.", |task| {
        task.counters.late as f64
    }),
    ("stray_total", "Tuples whose time was far ahead of those around them.", |task| {
        task.counters.stray as f64
    }),
    ("busy_seconds_total", "Time spent working.", |task| task.busy.as_secs_f64()),
    ("blocked_seconds_total", "Time spent waiting for room downstream.", |task| {
        task.blocked.as_secs_f64()
    }),
    ("pending_roots", "Roots not yet acked.", |task| task.pending as f64),
];

const OF_NODES: [(&str, &str, OfNode); 3] = [
    ("source_lag", "Input not yet read: bytes of files, or offsets of a topic.", |node| {
        Some(node.total.progress?.left as f64)
    }),
    ("watermark_timestamp_seconds", "The watermark.", |node| {
        Some(node.watermark?.as_millis() as f64 / 1e3)
    }),
    ("watermark_lag_seconds", "How far the watermark is behind the clock.", |node| {
        Some(node.watermark_lag?.as_secs_f64())
    }),
];

pub(super) fn text(site: &Site) -> String {
    // The figures of this process alone, so that the sum over a cluster is right.
    let (metrics, mut text) = (site.monitor.own_metrics(), Text(String::new()));
    let job = label("", "topology", site.outline.topology);
    let nodes = || metrics.nodes.iter().map(|node| (label(&job, "node", node.name), node));
    let tasks = nodes().zip(&site.outline.nodes).flat_map(|((labels, node), outline)| {
        let all = outline.tasks.iter().zip(node.tasks.iter().chain(&node.cutter));
        let own = all.filter(|(task, _)| task.process == site.outline.process);
        own.map(move |(task, figures)| (label(&labels, "task", &task.label), figures))
    });
    let tasks: Vec<_> = tasks.collect();

    for (name, help, value) in OF_TASKS {
        text.plain(name, help, tasks.iter().map(|(labels, task)| (labels.clone(), value(task))));
    }
    text.plain(
        "failed_total",
        "Failures, by their cause.",
        tasks.iter().flat_map(|(labels, TaskMetrics { counters: c, .. })| {
            let causes = [
                ("error", c.errors),
                ("panic", c.panics),
                ("dropped", c.dropped),
                ("timeout", c.timeouts),
            ];
            causes.map(|(cause, count)| (label(labels, "cause", cause), count as f64))
        }),
    );
    text.plain(
        "custom_total",
        "What components count.",
        tasks.iter().flat_map(|(labels, task)| {
            task.counts.iter().map(|(name, count)| (label(labels, "name", name), *count as f64))
        }),
    );
    text.plain(
        "custom_value",
        "What components gauge.",
        tasks.iter().flat_map(|(labels, task)| {
            task.gauges.iter().map(|(name, value)| (label(labels, "name", name), *value))
        }),
    );
    for (name, help, value) in OF_NODES {
        text.plain(name, help, nodes().filter_map(|(labels, node)| Some((labels, value(node)?))));
    }
    text.histograms(
        "execute_seconds",
        "The time for one tuple.",
        nodes().map(|(labels, node)| (labels, &node.total.execute)),
    );
    text.histograms(
        "complete_seconds",
        "The time from a root's emit to its ack.",
        nodes().map(|(labels, node)| (labels, &node.total.complete)),
    );

    let edges = || {
        metrics.edges.iter().zip(&site.outline.edges).map(|(edge, outline)| {
            let labels = label(&job, "node", metrics.nodes[outline.to].name);
            (label(&labels, "edge", &edge_name(outline)), edge)
        })
    };
    text.plain(
        "edge_sent_total",
        "Tuples sent on an edge.",
        edges().map(|(labels, edge)| (labels, edge.sent as f64)),
    );
    text.plain(
        "edge_queued_tuples",
        "Tuples sent and not yet finished.",
        edges().map(|(labels, edge)| (labels, edge.queued as f64)),
    );

    let (commits, of_job) =
        (&metrics.commits, |value: Option<f64>| value.map(|value| (job.clone(), value)));
    text.plain(
        "committed_txid",
        "The last batch that has committed.",
        of_job(commits.at.map(|_| commits.txid as f64)),
    );
    text.plain(
        "last_commit_timestamp_seconds",
        "When it committed.",
        of_job(commits.at.map(|at| at.as_millis() as f64 / 1e3)),
    );
    text.plain(
        "aborts_total",
        "How often batches were aborted.",
        of_job((site.outline.process == 0).then_some(commits.aborts as f64)),
    );
    text.histograms(
        "commit_seconds",
        "The store's time for a commit.",
        [(job.clone(), &commits.duration)],
    );
    text.0
}
