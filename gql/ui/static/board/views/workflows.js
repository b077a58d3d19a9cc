// Workflow runs: the list, and one run with its waits and its error.

import { live, load } from "../lib/data.js";
import { h, submitted } from "../lib/dom.js";
import { href, refine, refined, rowHref, workflowHref } from "../lib/route.js";
import { RESULT, act, confirmed } from "../parts/feedback.js";
import { ROW, table, title } from "../parts/table.js";
import { badge, button, card, clip, empty, facts, json, segments, trouble, words } from "../parts/widgets.js";

const RUNS = `query Runs($type: String, $status: WorkflowStatus, $after: String) {
  workflows(type: $type, status: $status, first: 25, after: $after) {
    nodes { id type status error escalations(first: 10) { nodes { id status description signalKey } } }
    pageInfo { hasNextPage endCursor }
  }
}`;
const RUN = `subscription Run($id: ID!) {
  workflow(id: $id) {
    id type status input result error
    parent { id type }
    escalations(first: 100) { totalCount nodes { ${ROW} } }
  }
}`;
const mutation = (field) => `mutation ($id: ID!) { ${field}(id: $id) { ${RESULT} } }`;
const STATUSES = ["QUEUED", "RUNNING", "WAITING", "COMPLETED", "FAILED", "TERMINATED"];
const REFRESH_MS = 2000; // the API has no live list of runs

export const workflows =
  () =>
  ({ params: { type, status = "", after } }) => {
    const variables = { type, after, status: status.toUpperCase() || undefined };
    const source = load(RUNS, variables, Math.floor(Date.now() / REFRESH_MS));
    const { nodes, pageInfo } = source.data?.workflows ?? {};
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
          (nodes.length
            ? runs(nodes)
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

export const workflow =
  (id) =>
  ({ me }) => {
    const source = live(RUN, { id });
    const run = source.data?.workflow;
    if (!run)
      return trouble(source) || empty("No such workflow", "It does not exist, or your token cannot see it.");

    async function terminate() {
      const detail = "Its pending rows are cancelled and its children end. This cannot be undone.";
      if (await confirmed("Terminate this workflow?", detail, "Terminate workflow"))
        act(mutation("terminateWorkflow"), { id }, "Terminated.");
    }

    const { nodes, totalCount } = run.escalations;
    return [
      h(
        "nav.crumbs",
        { "aria-label": "Breadcrumb" },
        h("a", { href: href("/workflows") }, "Workflows"),
        h("a", { href: href("/workflows", { type: run.type }) }, run.type),
      ),
      h(
        "div.heading",
        h("h1", run.type),
        badge(run.status),
        !me.readOnly &&
          h(
            "div.actions",
            run.status === "FAILED" &&
              button("Retry", () => act(mutation("retryWorkflow"), { id }, "Retrying."), { class: "solid" }),
            !["COMPLETED", "TERMINATED"].includes(run.status) &&
              button("Terminate", terminate, { class: "danger" }),
          ),
      ),
      trouble(source),
      run.error && card("Error", h("pre.json.urgent", run.error)),
      card(
        "Waits",
        nodes.length ? table(nodes) : empty("No waits"),
        totalCount > nodes.length && h("footer", `The first ${nodes.length} of ${totalCount}`),
      ),
      h(
        "div.columns",
        h(
          "div",
          card("Input", json(run.input)),
          run.status === "COMPLETED" && card("Result", json(run.result)),
        ),
        h(
          "div",
          card(
            "Details",
            facts([
              ["Id", h("code", run.id)],
              ["Parent", run.parent && h("a", { href: workflowHref(run.parent.id) }, run.parent.type)],
            ]),
          ),
        ),
      ),
    ];
  };
