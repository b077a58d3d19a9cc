// The add field. A keyboard-wedge scanner types a key and Enter faster than the server answers,
// so scans queue and go out in order. Each refusal stays on screen until it is dismissed.

import { h, redraw, submitted } from "../lib/dom.js";
import { RESULT, toast, write } from "./feedback.js";
import { Form } from "./form.js";
import { button, number, plural, words } from "./widgets.js";

const ADD = `mutation Add($id: ID!, $itemKey: String!, $payload: JSON, $once: String) {
  accumulate(by: { id: $id }, itemKey: $itemKey, payload: $payload, idempotencyKey: $once) { ${RESULT} }
}`;
const REMOVE = `mutation Remove($id: ID!, $itemKey: String!, $once: String) {
  removeItem(by: { id: $id }, itemKey: $itemKey, idempotencyKey: $once) { ${RESULT} }
}`;
const VERDICTS = {
  ACCEPTED: "Added",
  COMPLETED: "Added, and now complete",
  DUPLICATE_ITEM: "Duplicate",
  ITEM_ABSENT: "Not in here",
  ALREADY_RESOLVED: "Closed",
  ALREADY_EXPIRED: "Expired",
  ALREADY_CANCELLED: "Cancelled",
};
const RETRY_MS = 1000;

let unsent = 0;
let audio = null;
addEventListener("beforeunload", (event) => unsent && event.preventDefault());

export function scanner(id) {
  const details = new Form();
  const input = `scan-${id}`;
  let removing = false;
  let queue = Promise.resolve();
  let waiting = 0;
  let latest = null;
  let refusals = [];

  function scan(field, hasDetails) {
    const itemKey = field.value;
    field.value = "";
    field.focus();
    if (!itemKey) return;
    const payload = hasDetails && !removing ? details.payload() : undefined;
    if (payload === null)
      return report(itemKey, { outcome: "INVALID", message: "Correct the marked field, then scan again." });
    const [mutation, extra] = removing ? [REMOVE, {}] : [ADD, { payload }];
    const once = crypto.getRandomValues(new Uint32Array(4)).join("-");
    (waiting++, unsent++);
    queue = queue.then(async () => {
      const result = await deliver(mutation, { id, itemKey, once, ...extra });
      (waiting--, unsent--);
      if (payload) details.complain(result.violations);
      report(itemKey, result);
    });
  }

  function report(itemKey, result) {
    latest = { itemKey, ...result, key: Math.random() };
    if (!result.ok) {
      refusals.push(latest);
      buzz();
      if (!document.getElementById(input)) toast(`${itemKey}: ${result.message}`, false);
    }
    redraw();
  }

  function dismiss() {
    [refusals, latest] = [[], null];
    document.getElementById(input).focus();
  }

  return (row) => {
    const schema = row.form?.itemSchema;
    const full = row.max != null && row.count >= row.max;
    const verdict = ({ outcome }) =>
      full && outcome === "ALREADY_RESOLVED" ? "Full" : (VERDICTS[outcome] ?? words(outcome));
    const earlier = refusals.filter((refusal) => refusal !== latest);
    const toggle = (event) => {
      removing = event.target.checked;
      document.getElementById(input).focus();
    };
    return h(
      "form.scanner",
      { onsubmit: submitted(({ itemKey }) => scan(itemKey, schema != null)), novalidate: true },
      h(
        "div.scan",
        h("input", {
          id: input,
          name: "itemKey",
          "aria-label": "Item key",
          placeholder: `Scan or type a key to ${removing ? "remove" : "add"}`,
          autofocus: true,
          autocomplete: "off",
          autocapitalize: "off",
          spellcheck: "false",
        }),
        h("button.solid", { class: removing && "danger" }, removing ? "Take out" : "Add"),
      ),
      h(
        "div.options",
        h("label", h("input", { type: "checkbox", checked: removing, onclick: toggle }), "Scan to remove"),
        waiting > 0 && h("span.unsent", `${plural(waiting, "scan")} to send`),
      ),
      h(
        "div",
        { "aria-live": "assertive" },
        latest &&
          h(
            "div.verdict",
            { key: latest.key, class: latest.ok ? "ok" : "refused" },
            h("strong", verdict(latest)),
            h("code", latest.itemKey),
            !latest.ok && h("p", latest.message),
          ),
      ),
      earlier.length > 0 &&
        h(
          "div.refusals",
          h("header", h("strong", `${number(earlier.length)} refused earlier`), button("Dismiss", dismiss)),
          h(
            "ul",
            earlier.toReversed().map((refusal) => h("li", h("code", refusal.itemKey), verdict(refusal))),
          ),
        ),
      schema != null &&
        h(
          "fieldset.details",
          { hidden: removing },
          h("legend", "Sent with each scan"),
          details.fields(schema, { lookup: row.lookup }),
        ),
    );
  };
}

// The idempotency key makes it safe to repeat a scan whose answer was lost.
async function deliver(mutation, variables) {
  for (;;) {
    const result = await write(mutation, variables);
    if (!result.transient) return result;
    await new Promise((resume) => setTimeout(resume, RETRY_MS));
  }
}

// Whoever scans is looking at the bag, not at the screen.
function buzz() {
  audio ??= new AudioContext();
  const tone = new OscillatorNode(audio, { type: "square", frequency: 180 });
  tone.connect(new GainNode(audio, { gain: 0.1 })).connect(audio.destination);
  tone.start();
  tone.stop(audio.currentTime + 0.3);
}
