// Fetches the page again every few seconds, for as long as its <main> is marked live.
async function refresh() {
  const main = document.querySelector("main");
  const selecting = getSelection()?.isCollapsed === false;
  if (main && !document.hidden && !selecting) {
    const answer = await fetch(location.href).catch(() => null);
    const text = answer?.ok ? await answer.text().catch(() => "") : "";
    const next = new DOMParser().parseFromString(text, "text/html").querySelector("main");
    if (next && next.outerHTML !== main.outerHTML) swap(main, next);
  }
  if (document.querySelector("main[data-live]")) setTimeout(refresh, 2000);
}

/** @param {HTMLElement} root */
function stops(root) {
  return [...root.querySelectorAll("a, button, [tabindex]")];
}

/**
 * Keeps the keyboard's place, and how far each table and log is scrolled.
 * @param {HTMLElement} main
 * @param {HTMLElement} next
 */
function swap(main, next) {
  const before = stops(main).map((stop) => ({
    left: stop.scrollLeft,
    top: stop.scrollTop,
    focused: stop === document.activeElement,
  }));
  main.replaceWith(next);
  // A script that is swapped in does not run by itself.
  for (const script of next.querySelectorAll("script")) import(script.src);
  stops(next).slice(0, before.length).forEach((stop, index) => {
    const { left, top, focused } = before[index];
    stop.scrollTo(left, top);
    if (focused && (stop instanceof HTMLElement || stop instanceof SVGElement)) {
      stop.focus({ preventScroll: true });
    }
  });
}

setTimeout(refresh, 2000);
