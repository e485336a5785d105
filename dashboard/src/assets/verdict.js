// Whether the job's answer can be trusted, and whether it keeps up.

import { amount, count } from "./show.js";

/** A source is behind if it needs longer than this many seconds for what waits. */
const CATCH_UP = 2;
/** Fewer bytes may be a line that is half written. */
const HALF_A_LINE = 65536;

function findings(node, { rates, counters, source_lag: lag, source_rate: rate }) {
  const isBehind = lag > (node.unit === "bytes" ? HALF_A_LINE : 0) && lag > rate * CATCH_UP;
  const lost = { bad: counters.bad, late: counters.late, stray: counters.stray, "given up": counters.dead_letters };
  const counted = Object.entries(lost).filter(([, number]) => number > 0).map(([what, number]) => `${number.toLocaleString("en")} ${what}`);
  return [
    rates.failed > 0 && ["bad", `${node.name} is failing, ${count(rates.failed)}/s`],
    isBehind && ["hot", `${node.name} is ${amount(lag, node.unit)} behind`],
    counted.length > 0 && ["hot", `${node.name} has had ${counted.join(", ")}`],
  ];
}

/** The tone and the words, worst first. */
export function verdict(job) {
  const bottleneck = job.outline.nodes[job.bottleneck]?.name;
  const all = [
    job.store_error && ["bad", `Waiting for the store: ${job.store_error}`],
    !job.healthy && ["bad", "Stalled: it has work and makes no progress"],
    job.lost_most && ["bad", "Most of the input is lost"],
    ...job.outline.nodes.flatMap((node, index) => findings(node, job.nodes[index])),
    bottleneck && ["hot", `${bottleneck} is the bottleneck`],
  ];
  const found = ["bad", "hot"].flatMap((tone) => all.filter((finding) => finding?.[0] === tone));
  return found.length ? [found[0][0], found.map(([, words]) => words).join(" · ")] : ["good", "Keeping up"];
}
