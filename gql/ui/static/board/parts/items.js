// An accumulator's items, a page at a time.

import { h } from "../lib/dom.js";
import { rowHref } from "../lib/route.js";
import { RESULT, act } from "./feedback.js";
import { title } from "./table.js";
import { ago, button, empty, number, summary } from "./widgets.js";

export const PAGE = 100;

const REMOVE = `mutation RemoveItem($id: ID!, $itemKey: String!) {
  removeItem(by: { id: $id }, itemKey: $itemKey) { ${RESULT} }
}`;

export const byline = ({ actor, at }) => h("small.byline", actor && `${actor} · `, ago(at));

export function items(row, writable) {
  if (row.count === 0)
    return empty("No items", row.status === "PENDING" && "Each add shows here as it lands.");
  const remove = (itemKey) => act(REMOVE, { id: row.id, itemKey }, `Removed ${itemKey}.`);
  return h(
    "ul.items",
    row.items.nodes.map((item) =>
      h(
        "li",
        { key: item.itemKey },
        h(
          "div.what",
          item.itemKey !== item.reciprocal?.id && h("code", item.itemKey),
          item.reciprocal &&
            h("a.partner", { href: rowHref(item.reciprocal.id) }, "⇄ ", title(item.reciprocal)),
          h("small", summary(item.payload)),
        ),
        byline(item),
        writable &&
          button("Remove", () => remove(item.itemKey), {
            class: "quiet",
            "aria-label": `Remove ${item.itemKey}`,
          }),
      ),
    ),
  );
}

/** Previous and Next. `cursors` holds the cursor that led to each page after the first. */
export function pager({ count, items: { nodes, pageInfo } }, cursors) {
  if (!pageInfo.hasNextPage && !cursors.length) return null;
  const start = cursors.length * PAGE;
  const next = () => cursors.at(-1) !== pageInfo.endCursor && cursors.push(pageInfo.endCursor);
  return h(
    "footer",
    h(
      "span",
      nodes.length
        ? `${number(start + 1)}–${number(start + nodes.length)} of ${number(count)}`
        : "No more items",
    ),
    h(
      "div.actions",
      button("Previous", () => cursors.pop(), { disabled: !cursors.length }),
      button("Next", next, { disabled: !pageInfo.hasNextPage }),
    ),
  );
}
