// The values that a station's rules take from `inputs`, and that no scan remembers: a weight, say.

import { h } from "../lib/dom.js";
import { isObject, tryParse } from "../lib/json.js";

const BLANK = /\{\{|\{inputs\.([^.{}]+)/g;

function namesIn(rules) {
  const used = [...JSON.stringify(rules).matchAll(BLANK)].map(([, name]) => name);
  const scanned = rules.flatMap(({ remember }) => (isObject(remember) ? Object.keys(remember) : []));
  return [...new Set(used)].filter((name) => name && !scanned.includes(name));
}

// "2.5" and "2,5" are numbers, while "007" and "1,000" stay as they were typed.
function valueOf(text) {
  const spelled = text.replace(/^(-?\d+),(\d{1,2})$/, "$1.$2").replace(/^(-?)\./, "$10.");
  return /^-?(0|[1-9]\d*)(\.\d+)?$/.test(spelled) ? tryParse(spelled) : text;
}

export function inputs() {
  const typed = new Map();
  const field = (name) =>
    h(
      "label.field",
      { key: name },
      name,
      h("input", {
        autocomplete: "off",
        value: typed.get(name) ?? "",
        oninput: ({ target }) => typed.set(name, target.value),
      }),
    );
  return {
    values() {
      const filled = [...typed].filter(([, text]) => text.trim());
      return Object.fromEntries(filled.map(([name, text]) => [name, valueOf(text.trim())]));
    },
    draw(rules) {
      const names = namesIn(rules);
      return names.length > 0 && h("fieldset.details", h("legend", "Sent with each scan"), names.map(field));
    },
  };
}
