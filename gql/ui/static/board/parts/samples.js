// Codes to try a station with, for an admin who has no scanner. They are a knowledge entry, named after the station.

import { load } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { isObject } from "../lib/json.js";
import { button } from "./widgets.js";

const SAMPLES = `query Samples($key: String!) { knowledge(domain: "sample-codes", key: $key) { data } }`;

/** Each button scans the next of its codes. It starts anywhere, since the first may have been used before. */
export function samples(station, take) {
  const turn = Math.floor(Math.random() * 1e6);
  const taken = new Map();
  const next = (label, codes) => {
    taken.set(label, (taken.get(label) ?? turn) + 1);
    take(String(codes[taken.get(label) % codes.length]));
  };
  return (me) => {
    const data = me.admin && load(SAMPLES, { key: station }).data?.knowledge?.data;
    const lists = Object.entries(isObject(data) ? data : {}).filter(
      ([, codes]) => Array.isArray(codes) && codes.length,
    );
    return (
      lists.length > 0 &&
      h(
        "section.samples",
        { "aria-label": "Sample codes" },
        h("h2", "No scanner? Try a sample"),
        h(
          "div.actions",
          lists.map(([label, codes]) => button(label, () => next(label, codes))),
        ),
      )
    );
  };
}
