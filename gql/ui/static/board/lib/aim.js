// A press counts only on what the person aimed at: lists hold still under the pointer, and one gesture is one press.

import { redraw } from "./dom.js";

const DOUBLE_TAP = { ms: 400, px: 30 };
const HOLD_MS = 1500;
const PRESSED = "button, a, dialog";

let pointer = { target: null, at: -Infinity };
let click = null;

for (const type of ["pointermove", "pointerdown"])
  addEventListener(type, ({ target }) => (pointer = { target, at: performance.now() }), true);

// The second click of a double click lands on whatever the first one put under the pointer.
addEventListener(
  "click",
  (event) => {
    if (!event.detail) return;
    const before = click;
    const repeats = event.detail > 1 || (event.pointerType === "touch" && isNear(event, before));
    const target = event.target.closest(PRESSED);
    click = {
      x: event.x,
      y: event.y,
      timeStamp: event.timeStamp,
      pressed: target || (repeats && before?.pressed),
    };
    if (!repeats || !before?.pressed || (target === before.pressed && target.matches("[data-repeats]")))
      return;
    event.preventDefault();
    event.stopImmediatePropagation();
  },
  true,
);

// So does a key that is held down.
addEventListener(
  "keydown",
  (event) =>
    event.repeat && event.key === "Enter" && !event.target.matches("textarea") && event.preventDefault(),
  true,
);

// Not every phone counts taps.
const isNear = (tap, before) =>
  before &&
  tap.timeStamp - before.timeStamp < DOUBLE_TAP.ms &&
  Math.hypot(tap.x - before.x, tap.y - before.y) < DOUBLE_TAP.px;

/**
 * Keeps a live list still while the pointer moves over an element that matches `selector`, or while `hold` is set.
 * The returned function takes the latest entries, and gives `{ shown, left, withheld }`: those to draw, the set of
 * those among them that have left the list, and how many newcomers wait. Newcomers at the end push nothing, and show.
 */
export function steady(selector, keyOf = (entry) => entry.id) {
  let shown = [];
  let timer;
  return (latest, hold = false) => {
    const rest = pointer.at + HOLD_MS - performance.now();
    const aimed = rest > 0 && pointer.target.closest?.(selector);
    clearTimeout(timer);
    if (aimed) timer = setTimeout(redraw, rest);
    if (!aimed && !hold) shown = latest;

    const fresh = new Map(latest.map((entry) => [keyOf(entry), entry]));
    const known = new Set(shown.map(keyOf));
    const end = latest.findLastIndex((entry) => known.has(keyOf(entry))) + 1;
    shown = [...shown.map((entry) => fresh.get(keyOf(entry)) ?? entry), ...latest.slice(end)];
    const left = new Set(shown.filter((entry) => !fresh.has(keyOf(entry))));
    return { shown, left, withheld: latest.length + left.size - shown.length };
  };
}
