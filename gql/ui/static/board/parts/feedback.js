// Making a write, asking before one, and saying how it went.

import { afterDraw, h, redraw } from "../lib/dom.js";
import { request } from "../lib/http.js";
import { button } from "./widgets.js";

export const RESULT = "outcome ok message violations { path message }";

let toasts = [];
let question = null;

/** Runs a mutation of one field. A failed request comes back as a refusal too. */
export async function write(mutation, variables) {
  try {
    return Object.values(await request(mutation, variables))[0];
  } catch ({ message, code, transient }) {
    return { ok: false, outcome: code ?? "ERROR", message, violations: [], transient };
  } finally {
    redraw();
  }
}

/** Writes, then says `success` or else why it was refused. */
export async function act(mutation, variables, success) {
  const result = await write(mutation, variables);
  toast(result.ok ? success : result.message, result.ok);
  return result;
}

export function toast(text, ok = true) {
  const entry = { text, ok, key: Math.random() };
  toasts = [...toasts.slice(-3), entry];
  if (ok) setTimeout(dismiss, 4000, entry);
  redraw();
}

function dismiss(entry) {
  toasts = toasts.filter((other) => other !== entry);
  redraw();
}

/** Whether the user agrees to something that cannot be undone. */
export function confirmed(title, detail, action) {
  return new Promise((answer) => {
    question = { title, detail, action, answer };
    afterDraw(() => document.querySelector("dialog").showModal());
  });
}

function dialog({ title, detail, action, answer }) {
  const close = (agreed) => (event) => {
    answer(agreed);
    event.target.closest("dialog").close();
    question = null;
  };
  return h(
    "dialog",
    { "aria-label": title, oncancel: close(false) },
    h("h2", title),
    h("p", detail),
    h("div.actions", button("Keep", close(false)), button(action, close(true), { class: "danger solid" })),
  );
}

export const feedback = () => [
  question && dialog(question),
  h(
    "div.toasts",
    { "aria-live": "polite" },
    toasts.map((entry) =>
      h(
        "div.toast",
        { key: entry.key, class: !entry.ok && "refused" },
        h("span", entry.text),
        button("×", () => dismiss(entry), { class: "quiet", "aria-label": "Dismiss" }),
      ),
    ),
  ),
];
