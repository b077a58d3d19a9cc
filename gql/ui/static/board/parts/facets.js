// Filtering by facets. The URL holds the exact JSON that a row's metadata must contain.

import { load } from "../lib/data.js";
import { h, submitted } from "../lib/dom.js";
import { request } from "../lib/http.js";
import { show, tryParse } from "../lib/json.js";
import { refine } from "../lib/route.js";
import { toast } from "./feedback.js";
import { button, clip, number } from "./widgets.js";

const KEYS = `query FacetKeys($filter: Filter) { facetKeys(filter: $filter) }`;
const VALUES = `query FacetValues($key: String!, $filter: Filter) {
  facetCounts(key: $key, filter: $filter, first: 12) { value count }
}`;
const PROBE = `query Probe($filter: Filter) { escalations(filter: $filter, first: 1) { nodes { id } } }`;

const BUILT_IN = /^(batch|accumulate)_/;

const apply = (facets) => refine({ facets: Object.keys(facets).length ? JSON.stringify(facets) : "" });

/** Typed text may mean a string, a number or a list's element. Takes the reading that some row has. */
async function meaning(key, readings, filter) {
  for (const value of readings.flatMap((reading) => [reading, [reading]])) {
    const { escalations } = await request(PROBE, { filter: { ...filter, facets: { [key]: value } } });
    if (escalations.nodes.length) return value;
  }
  return readings[0];
}

export function facetFilter() {
  let open = false;
  let key = "";

  async function add(readings, filter) {
    try {
      apply({ ...filter.facets, [key]: await meaning(key, readings, filter) });
      [open, key] = [false, ""];
    } catch (error) {
      toast(error.message, false);
    }
  }

  function picker(filter) {
    const keys = load(KEYS, { filter }).data?.facetKeys ?? [];
    const values = keys.includes(key) ? load(VALUES, { key, filter }) : {};
    const onsubmit = submitted(({ text: { value } }) =>
      add(
        [value, value.trim(), tryParse(value)].filter((reading) => reading !== undefined),
        filter,
      ),
    );
    const oninput = (event) => (key = event.target.value);
    return h(
      "form.picker",
      { onsubmit, "aria-label": "Add a facet filter" },
      h("input", {
        "aria-label": "Facet",
        placeholder: "Facet",
        required: true,
        autofocus: true,
        value: key,
        oninput,
      }),
      h("input", {
        "aria-label": "Value",
        placeholder: "Value",
        required: true,
        name: "text",
        autocomplete: "off",
      }),
      h("button", "Apply"),
      h(
        "div.chips",
        keys.includes(key)
          ? (values.stale ? [] : (values.data?.facetCounts ?? [])).map(({ value, count }) =>
              button([clip(show(value), 40), h("small", number(count))], () => add([value], filter), {
                class: "chip",
              }),
            )
          : keys
              .filter((name) => name.toLowerCase().includes(key.toLowerCase()))
              .sort((a, b) => BUILT_IN.test(a) - BUILT_IN.test(b))
              .slice(0, 24)
              .map((name) => button(name, () => (key = name), { class: "chip", key: name })),
      ),
    );
  }

  return (filter) => [
    Object.entries(filter.facets ?? {}).map(([name, value]) => {
      const { [name]: _, ...rest } = filter.facets;
      const text = `${name}: ${clip(show(value), 40)}`;
      return button([text, h("small", "×")], () => apply(rest), {
        class: "chip on",
        "aria-label": `Remove ${text}`,
      });
    }),
    button("Filter by facet", () => (open = !open), { "aria-expanded": String(open) }),
    open && picker(filter),
  ];
}
