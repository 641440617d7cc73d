// Sets how long Vitest times a benchmark, for which it has no option. Node.js loads this into each process.

import { realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

/** What tinybench 2 takes where a benchmark's code sets no length. */
const USUAL = { time: 500, iterations: 10, warmupTime: 100, warmupIterations: 5 };
/** A wait for a core is longer than this, and most garbage collections are shorter. */
const SHORTEST_WAIT_MS = 0.5;

const time = Math.min(Number(process.env.BENCHBOT_LENGTH_MS), USUAL.time);
const short = { time, iterations: 3, warmupTime: Math.min(time, USUAL.warmupTime), warmupIterations: 2 };
/** The first benchmark of a process keeps its warm-up, in which V8 also compiles Vitest and tinybench. */
let isFirst = true;

/** Only Vitest's first process can find its tinybench, and it tells its workers. */
function findTinybench() {
  const entry = createRequire(realpathSync(process.argv[1])).resolve("tinybench");
  return (process.env.BENCHBOT_TINYBENCH = new URL("index.js", pathToFileURL(entry)).href);
}

/** @param {number[]} sorted */
function meanWithoutWaits(sorted) {
  const limit = 1.5 * sorted[sorted.length >> 1] + SHORTEST_WAIT_MS;
  const kept = sorted.filter((ms) => ms <= limit);
  return kept.reduce((sum, ms) => sum + ms, 0) / kept.length;
}

try {
  const { prototype } = (await import(process.env.BENCHBOT_TINYBENCH ?? findTinybench())).Task;
  const { warmup, setResult } = prototype;
  /** @this {{ bench?: Record<string, unknown> }} */
  prototype.warmup = function () {
    const { bench = {} } = this;
    if (time && Object.entries(USUAL).every(([name, usual]) => bench[name] === usual)) {
      Object.assign(bench, short, isFirst && { warmupTime: USUAL.warmupTime });
    }
    isFirst = false;
    return warmup.call(this);
  };
  /** @param {{ samples?: number[] }} result */
  prototype.setResult = function (result) {
    setResult.call(this, { ...result, meanWithoutWaits: result.samples && meanWithoutWaits(result.samples) });
  };
} catch {
  // This is another program, such as `npx`.
}
