// Shows the commit that the pointer, a finger or the slider is on, and zooms to a dragged range.
// The server words every point, on the pages that "List the points" leads to.

/** @param {HTMLElement} chart */
function wireTimeline(chart) {
  const [plot, slider] = [chart.querySelector("svg"), chart.querySelector("input")];
  const readout = chart.querySelector(".readout");
  if (!plot || !slider || !readout) return;
  const [count, pageSize] = [Number(chart.dataset.commits), Number(chart.dataset.page)];
  const cursor = plot.appendChild(document.createElementNS("http://www.w3.org/2000/svg", "rect"));
  cursor.setAttribute("class", "cursor");
  cursor.setAttribute("height", "100%");
  chart.querySelector(".picker")?.removeAttribute("hidden");

  /** @type {Map<number, Promise<HTMLElement[]>>} */
  const pages = new Map();
  /** @param {number} page */
  const load = async (page) => {
    const answer = await fetch(`${chart.dataset.points}&page=${page}`).catch(() => null);
    const text = answer?.ok ? await answer.text().catch(() => "") : "";
    if (!text) pages.delete(page);
    const items = new DOMParser().parseFromString(text, "text/html").querySelectorAll("[data-commit]");
    return [...items].filter((item) => item instanceof HTMLElement);
  };
  /** @param {number} commit */
  const item = async (commit) => {
    const age = count - 1 - commit;
    const page = Math.floor(age / pageSize) + 1;
    if (!pages.has(page)) pages.set(page, load(page));
    return (await pages.get(page))?.[age % pageSize];
  };

  /** @param {number[]} commits */
  const cover = (...commits) => {
    const places = commits.map((commit) => (count > 1 ? (100 * commit) / (count - 1) : 50));
    cursor.setAttribute("x", `${Math.min(...places)}%`);
    cursor.setAttribute("width", `${Math.max(...places) - Math.min(...places) || 0.01}%`);
  };
  /** @param {number} commit */
  const show = async (commit) => {
    slider.value = `${commit}`;
    const wanted = slider.valueAsNumber;
    cover(wanted);
    // A sweep over a long history would otherwise ask for every page on its way.
    await Promise.all(pages.values());
    if (slider.valueAsNumber !== wanted) return;
    const found = await item(wanted);
    if (slider.valueAsNumber !== wanted) return;
    readout.replaceChildren(found?.cloneNode(true) ?? "The server does not answer.");
    slider.ariaValueText = found?.querySelector("h3")?.textContent ?? "";
  };

  slider.addEventListener("input", () => show(slider.valueAsNumber));
  slider.addEventListener("keydown", async ({ key }) => {
    const run = key === "Enter" && (await item(slider.valueAsNumber))?.querySelector("a.run");
    if (run) location.assign(run.getAttribute("href") ?? "");
  });
  for (const [index, button] of chart.querySelectorAll(".picker button").entries()) {
    button.addEventListener("click", () => show(slider.valueAsNumber + (index ? 1 : -1)));
  }

  // A click holds its commit, so that the pointer can go on to the links below.
  let [isHeld, isTouch] = [false, false];
  /** @type {PointerEvent | null} */
  let press = null;
  /** @param {PointerEvent} event */
  const under = (event) => {
    const [left, width] = [plot.getScreenCTM()?.e ?? 0, plot.width.baseVal.value];
    return Math.round(Math.min(1, Math.max(0, (event.clientX - left) / width)) * (count - 1));
  };
  /** @param {PointerEvent} event */
  const dragged = (event) =>
    press && !isTouch && Math.abs(event.clientX - press.clientX) > 8 ? [under(press), under(event)] : null;
  plot.addEventListener("dragstart", (event) => event.preventDefault());
  plot.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    [press, isTouch, isHeld] = [event, event.pointerType !== "mouse", !isHeld];
    show(under(event));
  });
  plot.addEventListener("pointerenter", () => (isHeld = false));
  plot.addEventListener("pointermove", (event) => {
    if (!isHeld || isTouch) show(under(event));
  });
  // A finger cannot hover, so its tap on a point shows the point and does not follow it.
  plot.addEventListener("click", (event) => {
    if (isTouch && event.target instanceof SVGCircleElement) event.preventDefault();
  });
  addEventListener("pointermove", (event) => {
    const range = dragged(event);
    if (range) cover(...range);
  });
  addEventListener("pointerup", async (event) => {
    const range = dragged(event)?.sort((a, b) => a - b);
    press = null;
    if (!range || range[0] === range[1]) return;
    const [from, until] = await Promise.all(range.map(item));
    const address = new URL(chart.dataset.zoom ?? "", location.href);
    address.searchParams.set("from", from?.dataset.commit ?? "");
    address.searchParams.set("until", until?.dataset.commit ?? "");
    location.assign(address);
  });
}

for (const chart of document.querySelectorAll(".timeline")) {
  if (chart instanceof HTMLElement) wireTimeline(chart);
}

// The links to other branches and suites know only the ticks that the server has seen.
const ticks = document.querySelector("form#ticks");
if (ticks instanceof HTMLFormElement) {
  ticks.addEventListener("change", () => {
    for (const link of document.querySelectorAll("nav.timelines a")) {
      const address = new URL(link.getAttribute("href") ?? "", location.href);
      address.searchParams.delete("s");
      for (const series of new FormData(ticks).getAll("s")) address.searchParams.append("s", `${series}`);
      link.setAttribute("href", address.href);
    }
  });
}
