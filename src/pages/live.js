// Fetches the page again every few seconds, for as long as its <main> is marked live.
async function refresh() {
  const main = document.querySelector("main");
  const selecting = !getSelection().isCollapsed;
  if (!document.hidden && !selecting) {
    const answer = await fetch(location.href).catch(() => null);
    const text = answer?.ok ? await answer.text().catch(() => "") : "";
    const next = new DOMParser().parseFromString(text, "text/html").querySelector("main");
    if (next && next.outerHTML !== main.outerHTML) swap(main, next);
  }
  if (document.querySelector("main[data-live]")) setTimeout(refresh, 2000);
}

// Keeps the keyboard's place, and how far each table and log is scrolled.
function swap(main, next) {
  const stops = (root) => [...root.querySelectorAll("a, button, [tabindex]")];
  const before = stops(main).map((stop) => [stop.scrollLeft, stop.scrollTop, stop === document.activeElement]);
  main.replaceWith(next);
  stops(next).slice(0, before.length).forEach((stop, index) => {
    const [left, top, focused] = before[index];
    stop.scrollTo(left, top);
    if (focused) stop.focus({ preventScroll: true });
  });
}

setTimeout(refresh, 2000);
