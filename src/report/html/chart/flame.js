// Zooms and searches each flame graph. The style sheet places a call from its own numbers and the graph's.

/**
 * Where a call starts, and its width, as shares of the whole.
 * @param {HTMLElement} call
 */
function extent(call) {
  return ["--left", "--width"].map((name) => Number(call.style.getPropertyValue(name)));
}

/** @param {HTMLElement} graph */
function wire(graph) {
  const calls = [...graph.querySelectorAll(".frames button")].filter((call) => call instanceof HTMLElement);
  const [search, status] = [graph.querySelector("input"), graph.querySelector("output")];
  const frames = graph.querySelector(".frames");
  if (!search || !status || !frames) return;

  /** @param {HTMLElement} [target] */
  const zoom = (target) => {
    const [from, span] = target ? extent(target) : [0, 1];
    graph.style.setProperty("--from", `${from}`);
    graph.style.setProperty("--span", `${span}`);
    for (const call of calls) {
      const [left, width] = extent(call);
      call.hidden = Math.min(left + width, from + span) - Math.max(left, from) < 2e-12;
    }
    status.textContent = target?.title ?? "";
  };
  const matches = () => {
    const wanted = search.value.trim().toLowerCase();
    return calls.filter((call) => wanted && call.textContent?.toLowerCase().includes(wanted));
  };
  const widest = () => matches().sort((a, b) => extent(b)[1] - extent(a)[1]).at(0);
  /**
   * A deep graph scrolls. This leaves two callers above the call, and the rest for what it calls.
   * @param {HTMLElement} [call]
   */
  const scrollTo = (call) => frames.scrollTo(0, call ? call.offsetTop - 2 * call.offsetHeight : 0);

  for (const call of calls) call.addEventListener("click", () => zoom(call));
  graph.querySelector(".reset")?.addEventListener("click", () => {
    zoom();
    scrollTo();
  });
  search.addEventListener("input", () => {
    // A zoom would hide some of what is found.
    zoom();
    scrollTo(widest());
    const found = new Set(matches());
    for (const call of calls) call.classList.toggle("found", found.has(call));
    // Calls come from left to right, each before those below it, which must not count again.
    let [reached, covered] = [0, 0];
    for (const [left, width] of [...found].map(extent)) {
      covered += Math.max(0, left + width - Math.max(left, reached));
      reached = Math.max(reached, left + width);
    }
    const summary = `${found.size} found, with ${(100 * covered).toFixed(1)}% of the time. Enter zooms to the widest.`;
    status.textContent = search.value.trim() && (found.size ? summary : "No function has that in its name.");
  });
  search.addEventListener("keydown", ({ key }) => {
    const target = key === "Enter" && widest();
    if (!target) return;
    zoom(target);
    scrollTo(target);
    target.scrollIntoView({ block: "nearest" });
  });
}

for (const graph of document.querySelectorAll("figure.flame")) {
  if (graph instanceof HTMLElement) wire(graph);
}
