// A line chart of the last few minutes.

import { clock, svg, update } from "./show.js";

const MARGIN = { left: 58, right: 6, top: 8, bottom: 18 };
const SHORTEST_SPAN = 30_000;

/** The least of 1, 2, 4, 6 or 8 times a power of ten that is no less than `value`. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 4, 6, 8, 10].find((step) => step * power >= value * 0.999);
}

/** Draws one line for each of the `series`, which name fields of the `points`. */
export function drawChart(chart, points, series, format) {
  const { clientWidth: width, clientHeight: height } = chart;
  const values = points.flatMap((point) => series.map((name) => point[name] ?? 0));
  const top = roundUp(Math.max(0, ...values) || 1);
  const end = points.at(-1)?.at ?? Date.now();
  const start = Math.min(points[0]?.at ?? end, end - SHORTEST_SPAN);
  const x = (at) => MARGIN.left + ((at - start) / (end - start)) * (width - MARGIN.left - MARGIN.right);
  const y = (value) => MARGIN.top + (1 - value / top) * (height - MARGIN.top - MARGIN.bottom);
  const label = (x, y, anchor, text) => svg("text", { class: "faint", x, y, "text-anchor": anchor }, text);

  const grid = [0, top / 2, top].flatMap((value) => [
    svg("line", { x1: x(start), x2: x(end), y1: y(value), y2: y(value) }),
    label(MARGIN.left - 6, y(value) + 4, "end", format(value)),
  ]);
  const lines = series.map((name) => {
    const places = points.filter((point) => point[name] != null).map((point) => `${x(point.at)},${y(point[name])}`);
    return svg("path", { class: name, d: places.length ? `M${places[0]}L${places.join("L")}` : "" });
  });
  const times = [label(x(start), height - 3, "start", clock(start)), label(x(end), height - 3, "end", clock(end))];
  update(chart, [...grid, ...lines, ...times]);
}
