// The topology in layers: left to right if that fits the panel, and else top to bottom.

import { count, percent, svg, update } from "./show.js";

const BOX = { width: 168, height: 78 };
const PADDING = 10;
/** The room that an edge takes in a layer that it only passes through. */
const LANE = 60;

/** Each node's layer is its longest path from a spout. */
function layerNumbers({ nodes, edges }) {
  const numbers = nodes.map(() => 0);
  for (let moved = true; moved; ) {
    const short = edges.filter((edge) => !edge.feedback && numbers[edge.to] <= numbers[edge.from]);
    for (const edge of short) numbers[edge.to] = Math.max(numbers[edge.to], numbers[edge.from] + 1);
    moved = short.length > 0;
  }
  return numbers;
}

/** Gives each node a place, and each edge its chain of places, with one in each layer that it passes. */
function arrange(outline) {
  const layers = [];
  const add = (layer, isNode) => {
    const place = { layer, isNode, above: [] };
    (layers[layer] ??= []).push(place);
    return place;
  };
  const places = layerNumbers(outline).map((layer) => add(layer, true));
  const chains = outline.edges.map((edge) => {
    const [from, to] = [places[edge.from], places[edge.to]];
    if (edge.feedback) return [from, to];
    const passed = Array.from({ length: to.layer - from.layer - 1 }, (_, step) => add(from.layer + step + 1, false));
    const chain = [from, ...passed, to];
    chain.slice(1).forEach((place, index) => place.above.push(chain[index]));
    return chain;
  });
  return { layers, places, chains };
}

/** Sets `along` and `across` of each place: near those that feed it, and clear of its neighbours. */
function spread(layers, step, breadth) {
  const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / (numbers.length || 1);
  layers.forEach((layer, number) => {
    for (const place of layer) place.wish = mean(place.above.map((above) => above.across));
    layer.sort((a, b) => a.wish - b.wish);
    let edge = -Infinity;
    for (const place of layer) {
      place.half = (place.isNode ? breadth : LANE) / 2;
      place.along = number * step;
      place.across = Math.max(place.wish, edge + place.half);
      edge = place.across + place.half;
    }
    const shift = mean(layer.map((place) => place.wish - place.across));
    for (const place of layer) place.across += shift;
  });
}

function drawNode(node, figures, isBottleneck, [x, y]) {
  const { rates } = figures;
  const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
  const text = (name, x, y, words, anchor = "start") => svg("text", { class: name, x, y, "text-anchor": anchor }, words);
  const [left, right] = [10, BOX.width - 10];
  const marks = `${isBottleneck ? " bottleneck" : ""}${rates.failed > 0 ? " failing" : ""}`;
  const guarantee = node.guarantee?.includes("; but") ? "mixed guarantees" : node.guarantee?.split(":")[0];
  const transform = `translate(${x - BOX.width / 2} ${y - BOX.height / 2})`;
  return svg(
    "g",
    { class: `node${marks}`, "data-name": node.name, transform },
    svg("title", {}, `${node.kind} ${node.name}: ${node.type}\n${node.guarantee ?? ""}`),
    svg("rect", { class: "box", ...BOX, rx: node.kind === "bolt" ? 4 : 12 }),
    text("name", left, 20, shorten(node.name, 17)),
    text("faint", left, 36, `${node.kind} ×${figures.tasks.length}`),
    isBottleneck ? text("flag", right, 36, "bottleneck", "end") : null,
    text("rate", left, 53, `${count(node.kind === "spout" ? rates.emitted : rates.executed)}/s`),
    guarantee ? text("guarantee", right, 53, guarantee, "end") : null,
    svg("rect", { class: "track", x: left, y: 63, width: 80, height: 5, rx: 2 }),
    svg("rect", { class: "busy", x: left, y: 63, width: 80 * rates.busy, height: 5, rx: 2 }),
    text("faint", right, 69, `${percent(rates.busy)} busy`, "end"),
  );
}

/** Moves each edge's label across the flow, to the nearest place where it covers no node and no other label. */
function clearLabels(graph, point) {
  const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
  const taken = [...graph.querySelectorAll(".node")].map((node) => {
    const { e: x, f: y } = node.transform.baseVal[0].matrix;
    return { x, y, ...BOX };
  });
  for (const label of graph.querySelectorAll(".edge-label")) {
    const { x, y, width, height } = label.getBBox();
    for (let step = 0; ; step = step > 0 ? -step : 6 - step) {
      const [right, down] = point(0, step);
      const place = { x: x + right - 2, y: y + down - 2, width: width + 4, height: height + 4 };
      if (taken.some((other) => overlap(place, other))) continue;
      label.setAttribute("transform", `translate(${right} ${down})`);
      taken.push(place);
      break;
    }
  }
}

export function drawGraph(graph, job) {
  const { layers, places, chains } = arrange(job.outline);
  const room = graph.parentElement.clientWidth - 30;
  const sideways = layers.length * (BOX.width + 96) - 96 <= room;
  const [depth, breadth] = sideways ? [BOX.width, BOX.height] : [BOX.height, BOX.width];
  const gap = sideways ? Math.min(160, (room - 2 * PADDING - layers.length * depth) / Math.max(1, layers.length - 1)) : 68;
  spread(layers, depth + gap, breadth + (sideways ? 22 : 14));
  const point = (along, across) => (sideways ? [along, across] : [across, along]);

  const routes = chains.map((chain, index) => {
    const [from, to] = [chain[0], chain.at(-1)];
    if (job.outline.edges[index].feedback) {
      // It goes round the side that has fewer nodes in its way.
      const inTheWay = (sign) => [from, to].flatMap((end) => layers[end.layer].filter((other) => (other.across - end.across) * sign > 0)).length;
      const sign = inTheWay(-1) < inTheWay(1) ? -1 : 1;
      const side = (place, out) => place.across + (breadth / 2 + out) * sign;
      const far = sign * Math.max(sign * side(from, 60), sign * side(to, 60));
      const [start, end] = [from.along + depth / 4, to.along - depth / 4];
      const d = `M${point(start, side(from, 0))}C${point(start, far)} ${point(end, far)} ${point(end, side(to, 0))}`;
      return { d, middle: point((start + end) / 2, far - 15 * sign) };
    }
    const hops = chain.slice(1).map((next, hop) => {
      const [start, end] = [chain[hop].along + depth / 2, next.along - depth / 2];
      const [bend, across] = [(start + end) / 2, chain[hop].across];
      return `${point(start, across)}C${point(bend, across)} ${point(bend, next.across)} ${point(end, next.across)}`;
    });
    // Edges between the same two nodes share a line, so their labels stand side by side.
    const twins = chains.slice(0, index).filter((other) => other[0] === from && other[1] === chain[1]).length;
    const part = sideways ? 0.5 : 0.8;
    const across = from.across + (chain[1].across - from.across) * part + twins * (sideways ? 30 : 110);
    return { d: `M${hops.join("L")}`, middle: point(from.along + (depth + gap) / 2, across) };
  });
  const lines = routes.map(({ d }, index) => svg("path", { class: `edge${job.outline.edges[index].unanchored ? " unanchored" : ""}`, d }));
  const labels = routes.map(({ middle: [x, y] }, index) => {
    const { name, label, to } = job.outline.edges[index];
    const combined = job.outline.nodes[to].combines ? " combined" : "";
    const rate = svg("text", { x, y: label || sideways ? y + 14 : y + 4 }, `${count(job.edges[index].rate)}/s${combined}`);
    return svg("g", { class: "edge-label" }, svg("title", {}, name), label ? svg("text", { class: "faint", x, y: y - (sideways ? 5 : 1) }, label) : null, rate);
  });
  const boxes = job.outline.nodes.map((node, index) =>
    drawNode(node, job.nodes[index], job.bottleneck === index, point(places[index].along, places[index].across)),
  );
  const arrow = svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 7, markerHeight: 7, orient: "auto" }, svg("path", { d: "M0 0L8 4L0 8z" }));
  update(graph, [arrow, ...lines, ...boxes, ...labels]);
  clearLabels(graph, point);

  // It shrinks to fit, but only as far as it stays readable. Beyond that the panel scrolls.
  const box = graph.getBBox();
  const [width, height] = [box.width + 2 * PADDING, box.height + 2 * PADDING];
  const scale = Math.max(0.7, Math.min(1, room / width));
  graph.setAttribute("viewBox", `${box.x - PADDING} ${box.y - PADDING} ${width} ${height}`);
  graph.setAttribute("width", width * scale);
  graph.setAttribute("height", height * scale);
}
