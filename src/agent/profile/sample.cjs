// Samples the stacks of the Node.js that requires it at start. `runtimes.rs` has the format.
// `--cpu-prof` is refused in NODE_OPTIONS, and writes nothing when a signal ends the process.
const { appendFileSync } = require("node:fs");
const { Session } = require("node:inspector");
const { fileURLToPath } = require("node:url");

const PERIOD_MICROSECONDS = 200;
const MAX_DEPTH = 128;

/** @param {import("node:inspector").Runtime.CallFrame} frame */
function describe({ functionName, url, lineNumber }) {
  const path = url.startsWith("file:") ? fileURLToPath(url) : url;
  const library = /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1];
  const name = (functionName || "(anonymous)") + (library ? ` (${library})` : "");
  return `${name}\t${path}\t${lineNumber + 1}`;
}

/** @param {import("node:inspector").Profiler.Profile} profile */
function write({ nodes, samples = [], timeDeltas = [] }) {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const parents = new Map(nodes.flatMap((node) => (node.children ?? []).map((id) => [id, node])));
  /** @param {number} id */
  const stackOf = (id) => {
    const frames = [];
    for (let node = byId.get(id); node && parents.has(node.id); node = parents.get(node.id)) {
      frames.push(describe(node.callFrame));
    }
    return frames.slice(0, MAX_DEPTH).join("\t");
  };
  /** @type {Map<string, number[]>} */
  const totals = new Map();
  let [running, microseconds] = [0, 0];
  samples.forEach((id, index) => {
    microseconds += timeDeltas[index];
    const name = byId.get(id)?.callFrame.functionName;
    // The collector has no stack, and runs because of whatever ran before it.
    if (name !== "(garbage collector)") running = id;
    if (name === "(idle)" || name === "(program)") return;
    const key = [(microseconds / 1e6).toFixed(1), ...new Set([id, running])].join(" ");
    const [weight, count] = totals.get(key) ?? [0, 0];
    // A longer gap is a time in which the process did not run.
    const delta = Math.min(Math.max(timeDeltas[index], 0), 5 * PERIOD_MICROSECONDS);
    totals.set(key, [weight + 1000 * delta, count + 1]);
  });
  const lines = [...totals].map(([key, figures]) => {
    const [seconds, ...ids] = key.split(" ").map(Number);
    return [seconds, ...figures, ...ids.map(stackOf)].join("\t");
  });
  appendFileSync(`${__dirname}/${process.pid}.stacks`, `${lines.join("\n")}\n`);
}

const session = new Session();
session.connect();
session.post("Profiler.enable");
session.post("Profiler.setSamplingInterval", { interval: PERIOD_MICROSECONDS });
session.post("Profiler.start");

function stop() {
  session.post("Profiler.stop", (error, result) => error || write(result.profile));
}

process.once("exit", stop);
process.once("SIGTERM", () => {
  stop();
  if (process.listenerCount("SIGTERM") === 0) process.kill(process.pid, "SIGTERM");
});
