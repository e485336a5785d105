// Asks for the job's figures each second, and shows them.

import { drawChart } from "./chart.js";
import { drawGraph } from "./graph.js";
import { clock, count, duration, html, percent, svg } from "./show.js";

const INTERVAL = 1000;
const PATIENCE = 5000;
const byId = (id) => document.getElementById(id);

// The page's own address may hold a password, which `fetch` refuses.
const ask = (path) => fetch(new URL(path, location.origin + location.pathname), { signal: AbortSignal.timeout(PATIENCE) });

function say(tone, words) {
  Object.assign(byId("verdict"), { className: tone, textContent: words });
}

function showVerdict(job) {
  const bottleneck = job.outline.nodes[job.bottleneck]?.name;
  if (job.store_error) say("bad", `Waiting for the store: ${job.store_error}`);
  else if (!job.healthy) say("bad", "Stalled: it has work and makes no progress");
  else if (bottleneck) say("hot", `${bottleneck} is the bottleneck`);
  else say("good", "Keeping up");
}

function showFacts({ outline, txid, commit_p50 }) {
  const share = outline.process === 0 ? `all ${outline.processes} processes` : `process ${outline.process} alone`;
  const facts = [
    outline.semantics,
    outline.processes > 1 && share,
    txid != null && `batch ${txid} committed`,
    commit_p50 != null && `commits take ${duration(commit_p50)}`,
  ];
  document.title = `${outline.topology} · Stormglass`;
  byId("topology").textContent = outline.topology;
  byId("facts").textContent = facts.filter(Boolean).join(" · ");
}

function taskBars(tasks) {
  const loads = tasks.map((task) => task.executed || task.emitted);
  const [most, step] = [Math.max(...loads) || 1, Math.min(8, 128 / tasks.length)];
  const bars = loads.map((load, index) => {
    const height = 1 + (15 * load) / most;
    const title = svg("title", {}, `task ${index}: ${count(load)}/s, ${percent(tasks[index].busy)} busy`);
    return svg("rect", { x: index * step, y: 16 - height, width: step * 0.75, height }, title);
  });
  return svg("svg", { class: "tasks", width: step * tasks.length, height: 16 }, ...bars);
}

function nodeRow(node, figures, isBottleneck) {
  const { rates, counters } = figures;
  const counted = { replayed: counters.replayed, "dead letters": counters.dead_letters, late: counters.late };
  const more = [
    ...(figures.source_lag == null ? [] : [`lag ${count(figures.source_lag)}`]),
    ...(figures.watermark_lag == null ? [] : [`watermark ${duration(figures.watermark_lag)} behind`]),
    ...Object.entries(counted).filter(([, number]) => number > 0).map(([name, number]) => `${name} ${count(number)}`),
    ...Object.entries({ ...figures.counts, ...figures.gauges }).map(([name, number]) => `${name} ${count(number)}`),
  ];
  const cell = (content, tone = "") => html("td", { class: tone }, content);
  return html(
    "tr",
    {},
    cell(node.name, isBottleneck ? "hot" : ""),
    cell(node.kind === "spout" ? "" : count(rates.executed)),
    cell(count(rates.emitted)),
    cell(percent(rates.busy), isBottleneck ? "hot" : ""),
    cell(percent(rates.blocked)),
    cell(count(figures.queued)),
    cell(count(figures.pending)),
    cell(duration(figures.execute_p50)),
    cell(count(counters.failed), counters.failed > 0 ? "bad" : ""),
    cell(figures.skew == null ? "" : `${figures.skew.toFixed(1)}×`, figures.skew >= 1.5 ? "hot" : ""),
    cell(taskBars(figures.tasks)),
    cell(more.join(", ")),
  );
}

let shownFailures = null;

/** It leaves the list alone while it is the same, so that a message can be selected. */
function showFailures(failures) {
  if (shownFailures === (shownFailures = JSON.stringify(failures))) return;
  const items = failures.map(({ node, cause, message, count: times, at }) =>
    html("li", {}, html("span", { class: "faint" }, `${clock(at)} `), html("b", {}, node), html("span", { class: "bad" }, ` ${cause} ×${count(times)} `), message),
  );
  byId("failures").replaceChildren(...(items.length ? items : [html("li", { class: "faint" }, "None")]));
}

function offerStates(nodes) {
  const [select, states] = [byId("state"), nodes.filter((node) => node.key != null)];
  if (String([...select.options].map((option) => option.value)) !== String(states.map((state) => state.name))) {
    select.replaceChildren(...states.map((state) => html("option", { value: state.name }, state.name)));
  }
  const key = states[select.selectedIndex]?.key;
  const hints = { text: "a key", "()": "null" };
  byId("key").placeholder = key ? (hints[key] ?? `a key: ${key}, as JSON`) : "This topology has no state";
}

function show(job) {
  showVerdict(job);
  showFacts(job);
  drawGraph(byId("graph"), job);
  drawChart(byId("throughput"), job.history, ["throughput"], count);
  drawChart(byId("latency"), job.history, ["p99", "p50"], duration);
  byId("nodes").replaceChildren(...job.outline.nodes.map((node, index) => nodeRow(node, job.nodes[index], job.bottleneck === index)));
  showFailures(job.failures);
  offerStates(job.outline.nodes);
}

async function lookUp(event) {
  event.preventDefault();
  const query = new URLSearchParams({ node: byId("state").value, key: byId("key").value });
  const found = await ask(`api/state?${query}`).then((response) => response.json()).catch(() => ({ error: "The job did not answer." }));
  const timer = found.timer ? `\ntimer: ${found.timer}` : "";
  byId("found").textContent = found.error ?? `${found.key}\n${found.text ?? "has no committed value"}${timer}`;
}

async function refresh(lastSeen) {
  const job = await ask("api/job").then((response) => response.json()).catch(() => null);
  setTimeout(refresh, INTERVAL, job ? Date.now() : lastSeen);
  document.body.classList.toggle("gone", !job);
  if (job) show(job);
  else say("bad", `The job has gone away${lastSeen ? `. These figures are from ${clock(lastSeen)}` : ""}`);
}

byId("lookup").addEventListener("submit", lookUp);
refresh(null);
