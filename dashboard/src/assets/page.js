// Asks for the job's figures each second, and shows them.

import { drawChart } from "./chart.js";
import { drawGraph } from "./graph.js";
import { nodeRow } from "./nodes.js";
import { clock, count, duration, html, offset, update, write } from "./show.js";
import { verdict } from "./verdict.js";

const INTERVAL = 1000;
const PATIENCE = 5000;
const byId = (id) => document.getElementById(id);

// The page's own address may hold a password, which `fetch` refuses.
const ask = (path) =>
  fetch(new URL(path, location.origin + location.pathname), { signal: AbortSignal.timeout(PATIENCE), headers: { "X-Requested-With": "fetch" } });

/** The last figures and when they came, and the lookup that is kept fresh. */
let last = null;
let query = null;

function say(tone, words, state) {
  byId("verdict").className = tone;
  write(byId("verdict"), words);
  document.title = [state, last?.job.outline.topology, "Stormglass"].filter(Boolean).join(" · ");
}

function showFacts({ outline, txid, commit_p50, aborts }) {
  const share = outline.process === 0 ? `all ${outline.processes} processes` : `process ${outline.process} alone`;
  const facts = [
    outline.semantics,
    outline.processes > 1 && share,
    txid != null && `batch ${txid} committed`,
    aborts > 0 && `${count(aborts)} taken back and replayed`,
    commit_p50 != null && `commits take ${duration(commit_p50)}`,
  ];
  write(byId("topology"), outline.topology);
  write(byId("facts"), facts.filter(Boolean).join(" · "));
}

const showList = (id, items) => update(byId(id), items.length ? items : [html("li", { class: "faint" }, "None")]);

function showFailures(failures) {
  const items = failures.map(({ node, cause, message, count: times, at }) =>
    html("li", {}, html("span", { class: "faint" }, `${clock(at)} `), html("b", {}, node), html("span", { class: "bad" }, ` ${cause} ×${count(times)} `), message),
  );
  showList("failures", items);
}

function showLosses({ losses, nodes }) {
  const rows = nodes.flatMap((node) => node.bad_inputs);
  showList("losses", [
    ...losses.map((loss) => html("li", { class: "hot" }, loss)),
    ...rows.map(({ place, reason, text }) => html("li", {}, html("span", { class: "faint" }, `${place} `), `${reason} `, html("code", {}, text))),
  ]);
}

function showPartitions({ outline, nodes }) {
  const all = nodes.flatMap(({ partitions }, index) => partitions.map((it) => ({ ...it, node: outline.nodes[index].name })));
  const behind = (partition) => partition.behind ?? Number.MAX_VALUE;
  const [slowest] = all.filter((partition) => !partition.idle).sort((a, b) => behind(b) - behind(a));
  const items = all.map((partition) => {
    const notes = [
      partition.behind == null ? "no watermark yet" : offset(partition.behind),
      partition.idle && "idle",
      partition.leap && `has not gone on to ${partition.leap}`,
    ];
    const holds = partition === slowest && all.length > 1 ? html("b", { class: "hot" }, " holds time back") : null;
    return html("li", {}, html("b", {}, partition.node), ` ${partition.name}: `, notes.filter(Boolean).join(", "), holds);
  });
  showList("partitions", items);
}

function offerStates(nodes) {
  const [select, states] = [byId("state"), nodes.filter((node) => node.key != null)];
  update(select, states.map((state) => html("option", { value: state.name }, state.name)));
  const key = states[select.selectedIndex]?.key;
  const hints = { text: "a key", "()": "it has one key: leave this empty" };
  byId("key").placeholder = key ? (hints[key] ?? `a key: ${key}, as JSON`) : "This topology has no state";
}

function show(job) {
  say(...verdict(job));
  showFacts(job);
  drawGraph(byId("graph"), job);
  drawChart(byId("throughput"), job.history, ["throughput"], count);
  drawChart(byId("latency"), job.history, ["p99", "p50"], duration);
  update(byId("nodes"), job.outline.nodes.map((node, index) => nodeRow(node, job.nodes[index], job.bottleneck === index)));
  showFailures(job.failures);
  showLosses(job);
  showPartitions(job);
  offerStates(job.outline.nodes);
}

async function lookUp() {
  const asked = query;
  const found = await ask(`api/state?${asked}`).then((response) => response.json()).catch(() => ({ error: "The job did not answer." }));
  const timer = found.timer ? `\ntimer: ${found.timer}` : "";
  if (asked === query) write(byId("found"), found.error ?? `${found.key}\n${found.text ?? "has no committed value"}${timer}`);
}

async function refresh() {
  const response = await ask("api/job").catch(() => null);
  const job = response?.ok ? await response.json().catch(() => null) : null;
  const isLocked = response?.status === 401;
  const age = last ? `. These figures are from ${clock(last.at)}` : "";
  document.body.classList.toggle("gone", !job);
  byId("sign-in").hidden = !isLocked;
  try {
    if (isLocked) return say("bad", `The job asks you to sign in again${age}`, "Signed out");
    if (!job) return say("bad", `The job has gone away${age}`, "Stopped");
    last = { job, at: Date.now() };
    show(job);
    if (query) await lookUp();
  } finally {
    setTimeout(refresh, INTERVAL);
  }
}

byId("lookup").addEventListener("submit", (event) => {
  event.preventDefault();
  query = new URLSearchParams({ node: byId("state").value, key: byId("key").value });
  lookUp();
});
refresh();
