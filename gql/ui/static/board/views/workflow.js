// One run, with its waits and its error.

import { RESULT } from "../lib/api.js";
import { live } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { href, workflowHref } from "../lib/route.js";
import { act, action } from "../parts/actions.js";
import { confirmed } from "../parts/dialog.js";
import { ROW, table } from "../parts/table.js";
import { badge, card, empty, facts, json, trouble } from "../parts/widgets.js";

const RUN = `subscription Run($id: ID!) {
  workflow(id: $id) {
    id type status input result error
    parent { id type }
    escalations(first: 100) { totalCount nodes { ${ROW} } }
  }
}`;
const mutation = (field) => `mutation ($id: ID!) { ${field}(id: $id) { ${RESULT} } }`;

export default function workflowPage({ id }) {
  return ({ me }) => {
    const source = live(RUN, { id });
    const run = source.data?.workflow;
    if (!run)
      return trouble(source) || empty("No such workflow", "It does not exist, or your token cannot see it.");

    async function terminate() {
      const detail = "Its pending rows are cancelled and its children end. This cannot be undone.";
      if (
        await confirmed({
          title: "Terminate this workflow?",
          names: [`${run.type} ${run.id}`],
          detail,
          verb: "Terminate workflow",
        })
      )
        await act(mutation("terminateWorkflow"), { id }, "Terminated.");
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
              action("Retry", () => act(mutation("retryWorkflow"), { id }, "Retrying."), { class: "solid" }),
            !["COMPLETED", "TERMINATED"].includes(run.status) &&
              action("Terminate", terminate, { class: "danger" }),
          ),
      ),
      trouble(source),
      run.error && card("Error", h("pre.json.urgent", { tabindex: 0 }, run.error)),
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
}
