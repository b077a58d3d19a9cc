// The list of rows. Its filters live in the URL, so a view of it can be shared or bookmarked.

import { live } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { isObject, tryParse } from "../lib/json.js";
import { refine } from "../lib/route.js";
import { facetFilter } from "../parts/facets.js";
import { RESULT, confirmed, toast, write } from "../parts/feedback.js";
import { ROW, table } from "../parts/table.js";
import { button, empty, number, plural, segments, trouble, words } from "../parts/widgets.js";
import { QUEUES } from "./overview.js";

const ROWS = `subscription Rows($filter: Filter, $orderBy: [Order!], $first: Int!) {
  escalations(filter: $filter, orderBy: $orderBy, first: $first) { totalCount nodes { ${ROW} } }
}`;
const CANCEL = `mutation CancelRows($ids: [ID!]!) { cancelEscalations(ids: $ids) { ${RESULT} } }`;
const STATUSES = ["PENDING", "RESOLVED", "EXPIRED", "CANCELLED", "ALL"];
const [FEWEST, MOST] = [50, 1000];

export function rows() {
  const facets = facetFilter();
  let selected = new Set();
  let first = FEWEST;
  let shown = null;

  async function cancel(ids) {
    const what = plural(ids.length, "row");
    if (
      !(await confirmed(
        `Cancel ${what}?`,
        "Their workflows wake with no answer. This cannot be undone.",
        `Cancel ${what}`,
      ))
    )
      return;
    const results = await write(CANCEL, { ids });
    if (!Array.isArray(results)) return toast(results.message, false);
    const refused = results.filter((result) => !result.ok);
    const rest = refused.length ? ` ${number(refused.length)} refused: ${refused[0].message}` : "";
    toast(`Cancelled ${plural(ids.length - refused.length, "row")}.${rest}`, !refused.length);
    selected.clear();
  }

  return ({ params, me }) => {
    const status = params.status?.toUpperCase() ?? "PENDING";
    const contained = params.facets ? tryParse(params.facets) : {};
    if (!STATUSES.includes(status) || !isObject(contained)) {
      return empty("This link's filters cannot be read", h("a", { href: "#/rows" }, "Show pending rows"));
    }
    const filter = {
      roles: params.role ? [params.role] : undefined,
      statuses: status === "ALL" ? undefined : [status],
      facets: params.facets ? contained : undefined,
    };
    if (shown !== JSON.stringify(filter))
      [shown, first, selected] = [JSON.stringify(filter), FEWEST, new Set()];

    const newest = { field: status === "ALL" ? "CREATED_AT" : "SETTLED_AT", descending: true };
    const source = live(ROWS, { filter, first, orderBy: status === "PENDING" ? undefined : [newest] });
    const { nodes = [], totalCount } = source.data?.escalations ?? {};
    const selection = {
      allows: (row) => row.status === "PENDING" && me.writes(row.role),
      has: (row) => selected.has(row.id),
      set: (some, on) => some.forEach((row) => (on ? selected.add(row.id) : selected.delete(row.id))),
    };
    // Only what is on screen can be cancelled.
    const chosen = nodes
      .filter(selection.allows)
      .filter(selection.has)
      .map((row) => row.id);

    return [
      h("h1", "Rows"),
      h(
        "div.filters",
        segments(
          "Status",
          "status",
          STATUSES.map((name) => [name.toLowerCase(), words(name)]),
          status.toLowerCase(),
        ),
        roleFilter(params.role, me),
        facets(filter),
      ),
      h(
        "section.card",
        { "aria-label": "Rows", "aria-busy": source.stale && "true" },
        trouble(source),
        source.data &&
          (nodes.length
            ? table(nodes, (!me.readOnly && selection) || null)
            : empty("No rows match", "New rows that match appear here at once.")),
        nodes.length > 0 &&
          h(
            "footer",
            h(
              "span",
              totalCount > nodes.length
                ? `${number(nodes.length)} of ${plural(totalCount, "row")}`
                : plural(nodes.length, "row"),
            ),
            totalCount > nodes.length &&
              (first < MOST
                ? button("Show more", () => (first = Math.min(first * 2, MOST)))
                : h("span", "Filter to see the rest")),
          ),
      ),
      chosen.length > 0 &&
        h(
          "div.selection",
          { role: "region", "aria-label": "Selection" },
          h("strong", `${number(chosen.length)} selected`),
          button("Clear", () => selected.clear()),
          button("Cancel rows", () => cancel(chosen), { class: "danger solid" }),
        ),
    ];
  };
}

function roleFilter(current = "", me) {
  const queued = live(QUEUES).data?.queues.map((queue) => queue.role) ?? [];
  const roles = [...new Set([...queued, ...me.roles, ...me.watch, current])].filter(Boolean).sort();
  return h(
    "select",
    { "aria-label": "Role", value: current, oninput: (event) => refine({ role: event.target.value }) },
    h("option", { value: "" }, "All roles"),
    roles.map((role) => h("option", { key: role, value: role }, role)),
  );
}
