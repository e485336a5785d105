// A row of the table of nodes.

import { amount, count, duration, html, offset, percent, svg } from "./show.js";

function taskBars(tasks) {
  const loads = tasks.map((task) => task.executed || task.emitted);
  const [most, step] = [Math.max(...loads) || 1, Math.min(8, 128 / tasks.length)];
  const bars = loads.map((load, index) => {
    const height = 1 + (15 * load) / most;
    return svg("rect", { x: index * step, y: 16 - height, width: step * 0.75, height });
  });
  const chart = svg("svg", { class: "tasks", width: step * tasks.length, height: 16 }, ...bars);
  const figures = loads.map((load, index) => html("div", {}, `task ${index}: ${count(load)}/s, ${percent(tasks[index].busy)} busy`));
  return html("details", {}, html("summary", { "aria-label": "Each task's figures" }, chart), ...figures);
}

export function nodeRow(node, figures, isBottleneck) {
  const { rates, counters } = figures;
  const counted = { replayed: counters.replayed, "dead letters": counters.dead_letters, bad: counters.bad, late: counters.late, stray: counters.stray };
  const more = [
    ...(figures.source_lag == null ? [] : [`lag ${amount(figures.source_lag, node.unit)}`]),
    ...(figures.watermark_lag == null ? [] : [`watermark ${offset(figures.watermark_lag)}`]),
    ...(node.combines ? ["takes its tuples combined by key"] : []),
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
