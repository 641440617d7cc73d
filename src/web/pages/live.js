// A click is lost if its button is replaced between the press and the release.
let isPressed = false;
for (const kind of ["pointerdown", "pointerup", "pointercancel", "keydown", "keyup", "blur"]) {
  addEventListener(kind, () => (isPressed = kind.endsWith("down")));
}

// Fetches the page again every few seconds, for as long as its <main> is marked live.
async function refresh() {
  const main = document.querySelector("main");
  if (main && !document.hidden) {
    const answer = await fetch(location.href, { signal: AbortSignal.timeout(20_000) }).catch(() => null);
    // A private page is no longer found once the session has ended, and its header offers to sign in.
    const text = answer?.ok || answer?.status === 404 ? await answer.text().catch(() => "") : "";
    const page = new DOMParser().parseFromString(text, "text/html");
    const next = page.getElementById("main");
    const [header, nextHeader] = [document, page].map((root) => root.querySelector("header"));
    if (next && nextHeader && nextHeader.outerHTML !== header?.outerHTML) header?.replaceWith(nextHeader);
    document.getElementById("offline")?.toggleAttribute("hidden", next !== null);
    const isInUse = isPressed || getSelection()?.isCollapsed === false;
    if (next && !isInUse && next.outerHTML !== main.outerHTML) swap(main, next);
  }
  if (document.querySelector("main[data-live]")) setTimeout(refresh, 2000);
}

/**
 * What the keyboard can reach, each under a name that does not change when rows come and go.
 * @param {HTMLElement} root
 */
function stops(root) {
  /** @type {Map<string, Element>} */
  const named = new Map();
  for (const stop of root.querySelectorAll("a, button, [tabindex]")) {
    const job = stop.closest("tr")?.querySelector("a")?.getAttribute("href");
    let name = `${job} ${stop.getAttribute("href") ?? stop.closest("form")?.action ?? stop.ariaLabel}`;
    while (named.has(name)) name += "+";
    named.set(name, stop);
  }
  return named;
}

/**
 * Keeps the keyboard's place, and how far each table and log is scrolled.
 * @param {HTMLElement} main
 * @param {HTMLElement} next
 */
function swap(main, next) {
  const before = [...stops(main)].map(([name, stop]) => ({
    name,
    left: stop.scrollLeft,
    top: stop.scrollTop,
    focused: stop === document.activeElement,
  }));
  main.replaceWith(next);
  // A script that is swapped in does not run by itself.
  for (const script of next.querySelectorAll("script")) import(script.src);
  const after = stops(next);
  for (const { name, left, top, focused } of before) {
    const stop = after.get(name);
    stop?.scrollTo(left, top);
    if (focused && (stop instanceof HTMLElement || stop instanceof SVGElement)) {
      stop.focus({ preventScroll: true });
    }
  }
}

setTimeout(refresh, 2000);
