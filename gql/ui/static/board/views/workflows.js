// The list of runs.

import { steady } from "../lib/aim.js";
import { load } from "../lib/data.js";
import { h, submitted } from "../lib/dom.js";
import { href, refine, refined, rowHref, workflowHref } from "../lib/route.js";
import { title } from "../parts/table.js";
import { badge, clip, empty, segments, trouble, words } from "../parts/widgets.js";

const RUNS = `query Runs($type: String, $status: WorkflowStatus, $after: String) {
  workflows(type: $type, status: $status, first: 25, after: $after) {
    nodes { id type status error escalations(first: 10) { nodes { id status description signalKey } } }
    pageInfo { hasNextPage endCursor }
  }
}`;
const STATUSES = ["QUEUED", "RUNNING", "WAITING", "COMPLETED", "FAILED", "TERMINATED"];
const REFRESH_MS = 2000; // the API has no live list of runs

export default function workflowsPage() {
  let list = null;
  return ({ params: { type, status = "", after } }) => {
    const variables = { type, after, status: status.toUpperCase() || undefined };
    const source = load(RUNS, variables, Math.floor(Date.now() / REFRESH_MS));
    const { nodes, pageInfo } = source.data?.workflows ?? {};
    if (source.stale) list = steady(".rows");
    const { shown } = list(nodes ?? []);
    const onsubmit = submitted((fields) => refine({ type: fields.type.value.trim(), after: "" }));
    return [
      h("h1", "Workflows"),
      h(
        "div.filters",
        segments(
          "Status",
          "status",
          [["", "All"], ...STATUSES.map((name) => [name.toLowerCase(), words(name)])],
          status.toLowerCase(),
        ),
        type
          ? h(
              "a.chip.on",
              { href: refined({ type: "", after: "" }), "aria-label": `Remove type: ${type}` },
              `type: ${type}`,
              h("small", "×"),
            )
          : h(
              "form",
              { onsubmit },
              h("input", { name: "type", "aria-label": "Workflow type", placeholder: "Filter by type" }),
            ),
      ),
      h(
        "section.card",
        { "aria-label": "Workflows", "aria-busy": source.stale && "true" },
        trouble(source),
        nodes &&
          (shown.length
            ? runs(shown)
            : empty("No workflows match", "A token sees the workflows that declare one of its roles.")),
        (after || pageInfo?.hasNextPage) &&
          h(
            "footer",
            h("span", after && h("a", { href: refined({ after: "" }) }, "Newest")),
            pageInfo?.hasNextPage && h("a", { href: refined({ after: pageInfo.endCursor }) }, "Older"),
          ),
      ),
    ];
  };
}

const runs = (nodes) =>
  h(
    "table.rows.runs",
    h("thead", h("tr", h("th.row", "Workflow"), h("th.status", "Status"), h("th.waits", "Waits and errors"))),
    h(
      "tbody",
      nodes.map((run) =>
        h(
          "tr",
          { key: run.id },
          h("td.row", h("a", { href: workflowHref(run.id) }, run.type), h("small", run.id)),
          h("td.status", badge(run.status)),
          h(
            "td.waits",
            run.error
              ? h("span.urgent", clip(run.error, 160))
              : run.escalations.nodes.map((row) =>
                  h("a", { href: rowHref(row.id), class: row.status !== "PENDING" && "muted" }, title(row)),
                ),
          ),
        ),
      ),
    ),
  );
