// A row's events, newest first.

import { load } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { byline } from "./items.js";
import { button, card, empty, trouble, words } from "./widgets.js";

// The root `events` field, since a row's own `history` starts from its oldest event.
const EVENTS = `query History($id: ID!, $after: String) {
  events(filter: { escalationIds: [$id] }, first: 10, after: $after) {
    nodes { version kind at actor itemKey removed count }
    pageInfo { hasNextPage endCursor }
  }
}`;

export function history(id) {
  const cursors = [];
  return (row) => {
    const source = load(EVENTS, { id, after: cursors.at(-1) }, row.version);
    const { nodes, pageInfo } = source.data?.events ?? {};
    const line = (event, index) =>
      h(
        "li",
        { key: event.version, class: event.kind.toLowerCase() },
        h(
          "span",
          verb(event, nodes[index + 1], row),
          event.itemKey != null && [" ", h("code", event.itemKey)],
        ),
        byline(event),
      );
    return card(
      "History",
      trouble(source),
      nodes && (nodes.length ? h("ol.history", nodes.map(line)) : empty("No recent events")),
      (pageInfo?.hasNextPage || cursors.length > 0) &&
        h(
          "footer",
          button("Newer", () => cursors.pop(), { disabled: !cursors.length }),
          button("Older", () => cursors.push(pageInfo.endCursor), {
            disabled: source.stale || !pageInfo?.hasNextPage,
          }),
        ),
    );
  };
}

function verb(event, previous, row) {
  if (event.itemKey == null) return words(event.kind);
  if (event.kind === "RESOLVED") return row.trigger === "FLAG" ? "Ended by a flag on" : "Completed by";
  if (row.kind === "ACCUMULATOR") return event.removed ? "Removed" : "Added";
  // A flag is the one change to a batch's key that leaves the count as it was.
  if (previous) return previous.count === event.count ? "Flagged" : "Filled";
  return "Changed";
}
