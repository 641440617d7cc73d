// Samples the stacks of the Node.js that requires it at start. `runtimes.rs` has the format.
// `--cpu-prof` is refused in NODE_OPTIONS, and writes nothing when a signal ends the process.
const { ChildProcess } = require("node:child_process");
const { appendFileSync, readFileSync } = require("node:fs");
const { Session } = require("node:inspector");
const Module = require("node:module");
const { fileURLToPath, pathToFileURL } = require("node:url");

/** @typedef {import("node:inspector").Runtime.CallFrame} CallFrame */
/** @typedef {{ path: string, line: number }} Place */

const PERIOD_MICROSECONDS = 200;
const MAX_DEPTH = 128;
const WRITING_MILLISECONDS = 10_000;
const ONLY = readFileSync(`${__dirname}/only`, "utf8");

/** @param {string} url */
function pathOf(url) {
  return url.startsWith("file:") ? fileURLToPath(url) : url;
}

/** @param {string} path */
function libraryOf(path) {
  return /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1];
}

/**
 * Gives the way from a script's frames to its source. Vitest and other loaders put the map in the script.
 * @param {string} script
 * @param {string} address
 * @returns {(frame: CallFrame) => Place | undefined}
 */
function readSourceMap(script, address) {
  const url = new URL(address, pathToFileURL(script));
  const isInline = url.protocol === "data:";
  const inline = () => Buffer.from(address.slice(address.indexOf(",") + 1), "base64").toString();
  const payload = JSON.parse(isInline ? inline() : readFileSync(url, "utf8"));
  const map = new Module.SourceMap(payload);
  const root = payload.sourceRoot?.replace(/([^/])$/, "$1/") ?? "";
  return ({ lineNumber, columnNumber }) => {
    const entry = map.findEntry(lineNumber, columnNumber);
    if (!("originalSource" in entry) || !entry.originalSource) return undefined;
    const source = new URL(root + entry.originalSource, isInline ? pathToFileURL(script) : url);
    // A bundler has its own scheme, as in `webpack://app/./src/cart.ts`.
    const path = source.protocol === "file:" ? fileURLToPath(source) : source.pathname.slice(1);
    return { path, line: entry.originalLine };
  };
}

/**
 * The source maps of the scripts that `frames` are in, by their ids.
 * @param {CallFrame[]} frames
 */
function sourceMaps(frames) {
  const scripts = new Map(frames.map(({ scriptId, url }) => [scriptId, pathOf(url)]));
  /** @type {Map<string, ReturnType<typeof readSourceMap>>} */
  const maps = new Map();
  session.on("Debugger.scriptParsed", ({ params: { scriptId, sourceMapURL } }) => {
    const script = scripts.get(scriptId);
    if (!script || !sourceMapURL || libraryOf(script)) return;
    try {
      maps.set(scriptId, readSourceMap(script, sourceMapURL));
    } catch {
      // Without its map, a script stands for itself.
    }
  });
  // The debugger announces every script that is loaded already.
  session.post("Debugger.enable");
  session.post("Debugger.disable");
  return maps;
}

/** @param {import("node:inspector").Profiler.Profile} profile */
function write({ nodes, startTime, samples = [], timeDeltas = [] }) {
  const maps = sourceMaps(nodes.map((node) => node.callFrame));
  /** @param {CallFrame} frame */
  const describe = (frame) => {
    if (frame.url.startsWith("node:internal/modules/")) return "(module loader)\t\t0";
    const compiled = { path: pathOf(frame.url), line: frame.lineNumber };
    const { path, line } = maps.get(frame.scriptId)?.(frame) ?? compiled;
    const library = libraryOf(path);
    const name = (frame.functionName || "(anonymous)") + (library ? ` (${library})` : "");
    return `${name.replace(/\s/g, " ")}\t${path}\t${line + 1}`;
  };
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const described = new Map(nodes.map((node) => [node.id, describe(node.callFrame)]));
  const parents = new Map(nodes.flatMap((node) => (node.children ?? []).map((id) => [id, node])));
  /** @param {number} id */
  const stackOf = (id) => {
    const frames = [];
    for (let node = byId.get(id); node && parents.has(node.id); node = parents.get(node.id)) {
      frames.push(described.get(node.id));
    }
    return frames.slice(0, MAX_DEPTH);
  };
  /** @type {Map<string, string[]>} */
  const byStack = new Map();
  let [running, microseconds] = [0, startTime];
  samples.forEach((id, index) => {
    microseconds += timeDeltas[index];
    const name = byId.get(id)?.callFrame.functionName;
    // The collector has no stack, and runs because of whatever ran before it.
    if (name !== "(garbage collector)") running = id;
    if (name === "(idle)" || name === "(program)") return;
    const key = [...new Set([id, running])].join(" ");
    // A longer gap is a time in which the process did not run.
    const delta = Math.min(Math.max(timeDeltas[index], 0), 5 * PERIOD_MICROSECONDS);
    const taken = byStack.get(key) ?? [];
    taken.push(`${1000 * microseconds}:${1000 * delta}`);
    byStack.set(key, taken);
  });
  const lines = [...byStack].map(([key, taken]) =>
    [taken.join(" "), ...key.split(" ").map(Number).flatMap(stackOf)].join("\t"),
  );
  appendFileSync(`${__dirname}/${process.pid}.stacks`, `${lines.join("\n")}\n`);
}

/** Benchmark.js has no option that selects a benchmark, so its suites drop the others as they start. */
function selectInBenchmarkJs() {
  /** @type {Map<string, number>} */
  const counts = new Map();
  /** @param {unknown} name */
  const numbered = (name) => {
    const plain = String(name).trim();
    const count = (counts.get(plain) ?? 0) + 1;
    counts.set(plain, count);
    return count > 1 ? `${plain} #${count}` : plain;
  };
  const loadFile = require.extensions[".js"];
  require.extensions[".js"] = (module, path) => {
    loadFile(module, path);
    const suites = libraryOf(path) === "benchmark" && module.exports.Suite?.prototype;
    if (!suites) return;
    const run = suites.run;
    /** @param {unknown} options */
    suites.run = function (options) {
      const others = Array.from(this, ({ name }, index) => (numbered(name) === ONLY ? -1 : index));
      for (const index of others.reverse()) if (index >= 0) this.splice(index, 1);
      return this.length > 0 ? run.call(this, options) : this;
    };
  };
}

/** Vitest kills a worker a second after telling it to end, when it may still be writing its profile. */
function giveChildrenTime() {
  const kill = ChildProcess.prototype.kill;
  /** @param {NodeJS.Signals | number} [signal] */
  ChildProcess.prototype.kill = function (signal) {
    if (signal !== "SIGKILL" || !this.killed) return kill.call(this, signal);
    setTimeout(() => kill.call(this, signal), WRITING_MILLISECONDS).unref();
    return true;
  };
}

giveChildrenTime();
if (ONLY) selectInBenchmarkJs();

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
