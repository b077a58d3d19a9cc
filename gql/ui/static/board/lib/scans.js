// Tells a scanner from a person. A keyboard-wedge scanner types into whatever has the focus, far faster than fingers,
// and ends with Enter, Tab, a line feed, several of those, or nothing. So keys go through as usual, and once a run of
// them proves to be a scan, the field is put back as it was and the ending is swallowed.

import { eachDraw, redraw } from "./dom.js";

const FAST_MS = 40; // the usual gap between a scanner's keys is at most this
const PAUSE_MS = 300; // a gap this long ends a run
const DOUBT_MS = 1500; // how long to wait for an ending, unless the last scan had none
const SHORTEST = { ended: 3, unended: 4 };
const MODIFIERS = ["Shift", "Control", "Alt", "AltGraph", "Meta", "CapsLock", "NumLock"];
const SEPARATORS = { "]": "\x1d", "^": "\x1e", d: "\x04" }; // typed with Ctrl, as in GS1 codes
const TYPED_INTO = "textarea, input:not([type=checkbox], [type=radio])";

let taker = null;
let stray = () => {};
let run = null;
let endedAt = -Infinity;
let sendsEndings = true;

/** Hands each scan to `take(code)`. Call it on every draw: it lasts until the next one. */
export const takeScans = (take) => (taker = take);

/** Says what to do with a scan on a page that takes none. There, a scan into a text field is only typing. */
export const onStrayScan = (handle) => (stray = handle);

eachDraw(() => (taker = null));
addEventListener("keydown", pressed, true);
addEventListener("pointerdown", () => finish(), true);
addEventListener("beforeinput", inserted, true);

function pressed(event) {
  if (!event.key || MODIFIERS.includes(event.key)) return;
  const at = event.timeStamp;
  if (run && at - run.times.at(-1) > PAUSE_MS) finish();

  if (isEnding(event)) {
    if (finish(true) || at - endedAt < 2 * FAST_MS) {
      endedAt = at;
      swallow(event);
    }
    return;
  }
  endedAt = -Infinity;
  const character = characterOf(event);
  if (!character || event.repeat) return finish();

  // Even a slow scanner, or a short code, then misses the button that was last clicked.
  if (!event.target.matches(`${TYPED_INTO}, select`) && character !== " ")
    document.querySelector("[data-scan]")?.focus();
  const field = document.activeElement;
  if (!taker && field.matches(TYPED_INTO)) return;

  const follows = run && at - run.times.at(-1) <= FAST_MS;
  if (character < " " ? run : follows && !field.matches(TYPED_INTO)) event.preventDefault();
  if (character < " " && !run) return;
  run ??= { code: "", times: [], restore: snapshot(field) };
  run.code += character;
  run.times.push(at);
  clearTimeout(run.timer);
  // A busy device hands keys over late, so only their own times may break up a run that is not yet a scan.
  run.timer = setTimeout(() => isScan(run) && finish(), sendsEndings ? DOUBT_MS : PAUSE_MS);
}

// Some handhelds insert the whole code and its ending at once, as an input method does.
function inserted(event) {
  const code = event.inputType === "insertText" && event.data?.match(/^([^\r\n\t]+)[\r\n\t]+$/)?.[1];
  if (!code || !taker) return;
  swallow(event);
  deliver(code);
}

const isEnding = ({ key, ctrlKey }) => (ctrlKey ? ["j", "m"] : ["Enter", "Tab", "ArrowDown"]).includes(key);

// AltGr arrives as Ctrl and Alt together.
function characterOf({ key, ctrlKey, altKey, metaKey }) {
  if (key.length > 1 || metaKey) return null;
  return ctrlKey && !altKey ? SEPARATORS[key] : key;
}

function isScan({ code, times }, isEnded) {
  const gaps = times.slice(1).map((time, index) => time - times[index]);
  const median = gaps.sort((a, b) => a - b)[gaps.length >> 1];
  return code.length >= SHORTEST[isEnded ? "ended" : "unended"] && median <= FAST_MS;
}

/** Ends the run of keys. Returns whether it was a scan. */
function finish(isEnded = false) {
  const last = run;
  run = null;
  clearTimeout(last?.timer);
  if (!last || !isScan(last, isEnded)) return false;
  sendsEndings = isEnded;
  last.restore();
  deliver(last.code);
  return true;
}

function deliver(code) {
  (taker ?? stray)(code);
  redraw();
}

function snapshot(field) {
  if (!field.matches(`${TYPED_INTO}, select`)) return () => {};
  const { value, selectionStart, selectionEnd } = field;
  return () => {
    field.value = value;
    if (selectionStart != null) field.setSelectionRange(selectionStart, selectionEnd);
    field.dispatchEvent(new Event("input", { bubbles: true }));
  };
}

function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}
