// Asking before an action. A dialog belongs to the address that opened it, and closes unanswered when that changes.

import { afterDraw, h, redraw } from "../lib/dom.js";
import { button } from "./widgets.js";

let open = null;

addEventListener("hashchange", () => open?.close());

/** Shows `draw(close)` under a title. Resolves to what `close` is given, or to undefined on Escape or on leaving. */
export function dialog(title, draw) {
  open?.close();
  return new Promise((resolve) => {
    const close = (answer) => {
      if (open?.close !== close) return;
      document.querySelector("dialog")?.close();
      open = null;
      resolve(answer);
      redraw();
    };
    open = { title, draw, close, key: Math.random() };
    afterDraw(() => open?.close === close && document.querySelector("dialog").showModal());
  });
}

/** Whether the person agrees to do `verb` to the things in `names`, which cannot be undone. */
export const confirmed = ({ title, names, detail, verb }) =>
  dialog(title, (close) => [
    h(
      "ul.names",
      { tabindex: 0, "aria-label": "Affected" },
      names.map((name) => h("li", name)),
    ),
    h("p", detail),
    h(
      "div.actions",
      button("Keep", () => close(false), { autofocus: true }),
      button(verb, () => close(true), { class: "danger solid" }),
    ),
  ]);

export function dialogs() {
  if (!open) return null;
  const { title, draw, close, key } = open;
  return h("dialog", { key, "aria-label": title, oncancel: () => close() }, h("h2", title), draw(close));
}
