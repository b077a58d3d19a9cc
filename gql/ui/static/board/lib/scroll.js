// Back and Forward return to where the page was. The browser cannot do it, since a view's data comes after its address.

const PATIENCE_MS = 10_000;

let entry = null; // names the place in the history that is drawn
let wanted = null;

history.scrollRestoration = "manual";
const key = () => `waitrow.scroll.${entry}`;

// Scroll events come a frame late, so the position is read as the page is left.
function remember() {
  if (wanted) return;
  if (scrollY) sessionStorage.setItem(key(), scrollY);
  else sessionStorage.removeItem(key());
}

for (const type of ["popstate", "pagehide"]) addEventListener(type, remember);
for (const type of ["wheel", "pointerdown", "keydown"])
  addEventListener(type, () => (wanted = null), { passive: true });

/** Call after each draw. A page that is visited for the first time starts at its top. */
export function restoreScroll(isAnotherPage) {
  if (!history.state?.entry) {
    history.replaceState({ entry: (entry = Math.random()) }, "");
    wanted = null;
    if (isAnotherPage) scrollTo(0, 0);
  } else if (history.state.entry !== entry) {
    entry = history.state.entry;
    wanted = { top: Number(sessionStorage.getItem(key())), until: performance.now() + PATIENCE_MS };
  }
  if (!wanted) return;
  scrollTo(0, wanted.top);
  if (Math.abs(scrollY - wanted.top) < 1 || performance.now() > wanted.until) wanted = null;
}
