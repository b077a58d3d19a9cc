// One row: its collection, its form, and everything that can be done to it.

import { RESULT } from "../lib/api.js";
import { live, load } from "../lib/data.js";
import { h } from "../lib/dom.js";
import { show } from "../lib/json.js";
import { href, workflowHref } from "../lib/route.js";
import { clockTime } from "../lib/time.js";
import { act, action, write } from "../parts/actions.js";
import { checklist } from "../parts/checklist.js";
import { confirmed } from "../parts/dialog.js";
import { Form } from "../parts/form.js";
import { history } from "../parts/history.js";
import { PAGE, items, pager } from "../parts/items.js";
import { scanner } from "../parts/scanner.js";
import { ROW, capacity, isClaimed, isCollection, kind, title } from "../parts/table.js";
import { toast } from "../parts/toasts.js";
import {
  ago,
  badge,
  bar,
  button,
  card,
  clip,
  countdown,
  empty,
  facts,
  json,
  number,
  trouble,
} from "../parts/widgets.js";

const LIVE = `subscription Row($id: ID!, $after: String) {
  escalation(by: { id: $id }) {
    ${ROW} version trigger subtype entity workflowType workflowId pendingKeys lookup
    form { schema itemSchema }
    flags { itemKey label payload at actor }
    items(first: ${PAGE}, after: $after) {
      nodes { id itemKey payload at actor reciprocal { id description signalKey } }
      pageInfo { hasNextPage endCursor }
    }
  }
}`;
// These grow with the collection, so they stay out of the subscription.
const BULKY = `query RowValues($id: ID!) {
  escalation(by: { id: $id }) { version metadata envelope resolverPayload }
}`;
const mutation = (field) => `mutation ($id: ID!, $idempotencyKey: String) {
  ${field}(by: { id: $id }, idempotencyKey: $idempotencyKey) { ${RESULT} }
}`;
const RESOLVE = `mutation Resolve($id: ID!, $payload: JSON!, $ifVersion: Int, $idempotencyKey: String) {
  resolveEscalation(by: { id: $id }, payload: $payload, ifVersion: $ifVersion, idempotencyKey: $idempotencyKey) {
    ${RESULT} escalation { version }
  }
}`;

const CHANGED = "This row has changed since you opened it. Check it, then send your answer again.";
const ENDINGS = {
  COUNT: "Its last item completed it",
  TIMEOUT: "Its deadline passed",
  RESOLVE: "It was resolved by hand",
  FLAG: "A flag ended it",
};
const own = (values) =>
  Object.entries(values ?? {}).filter(([key]) => !/^(batch_|accumulate_|formDefaults$)/.test(key));

export default function rowPage({ id }) {
  const [answer, scan, checks, events] = [new Form(), scanner(id), checklist(id), history(id)];
  const cursors = [];
  let contents = null;
  let scanning = false;
  let closing = false;
  let read = null; // the version that was on screen when the form opened, or when it last warned of a change
  let shown = 0;
  let unread = 0; // the version that must be on screen before another answer

  async function cancel(row) {
    const detail = "A workflow that waits on it wakes with no answer. This cannot be undone.";
    if (await confirmed({ title: "Cancel this row?", names: [title(row)], detail, verb: "Cancel row" }))
      await act(mutation("cancelEscalation"), { id }, "Cancelled.");
  }

  async function resolve(payload) {
    const result = await write(RESOLVE, { id, payload, ifVersion: read ?? shown });
    if (result.ok) toast("Resolved.");
    if (result.outcome !== "CHANGED") return result;
    [read, unread] = [null, result.escalation?.version ?? 0];
    return { ...result, message: CHANGED };
  }

  function actions(row, me) {
    const mine = isClaimed(row) && row.assignedTo === me.id;
    return h(
      "div.actions",
      (mine || !isClaimed(row)) &&
        action(mine ? "Extend claim" : "Claim", () => act(mutation("claimEscalation"), { id }, "Claimed."), {
          key: "claim",
        }),
      isClaimed(row) &&
        (mine || me.admin) &&
        action("Release", () => act(mutation("releaseEscalation"), { id }, "Released.")),
      action("Cancel", () => cancel(row), { class: "danger" }),
    );
  }

  function collection(row, options) {
    if (contents?.page !== cursors.length) contents = { page: cursors.length, draw: items(id) };
    return h(
      "section.card",
      { "aria-label": "Items" },
      gauge(row),
      scanning && scan(row),
      row.kind === "BATCH" ? checks(row, options) : contents.draw(row, options.writable),
      pager(row, cursors),
    );
  }

  function resolution(row, writable, context) {
    const single = !isCollection(row);
    const form = () =>
      answer.draw({
        schema: row.form?.schema,
        context,
        label: "Resolve",
        send: resolve,
        disabled: !writable || shown < unread,
      });
    const explanation =
      row.kind === "BATCH"
        ? "Ends the wait with this answer in place of the items."
        : "Ends the wait with the items held so far.";
    return h(
      "section.card",
      { "aria-label": "Answer" },
      h(
        "header",
        h("h2", single ? "Answer" : "Resolve early"),
        !single &&
          button(closing ? "Hide" : "Show form", () => (closing = !closing), {
            "aria-expanded": String(closing),
          }),
      ),
      !writable &&
        !answer.isBusy &&
        h("p.problem", "This row can no longer take your answer. What you typed is still here."),
      !single && h("p.note", explanation),
      (single || closing) && context && form(),
    );
  }

  return ({ me }) => {
    const source = live(LIVE, { id, after: cursors.at(-1) });
    const row = source.data?.escalation;
    if (!row)
      return trouble(source) || empty("No such row", "It does not exist, or your token cannot see it.");

    const small = row.count + row.pendingKeys.length <= PAGE;
    const bulky = load(BULKY, { id }, small ? row.version : `${row.status} ${closing} ${unread}`);
    const values = bulky.data?.escalation;
    const context = values != null && { defaults: values.envelope.formDefaults, lookup: row.lookup };
    shown = small ? Math.min(row.version, values?.version ?? 0) : row.version;
    if (isCollection(row) && !closing) read = null;
    else if (shown >= unread && values) read ??= shown;
    const writable = row.status === "PENDING" && me.writes(row.role);
    // The add field outlasts the row, or the scan after the last would vanish unanswered.
    scanning ||= writable && row.kind === "ACCUMULATOR";

    const work = [
      isCollection(row) && collection(row, { writable, context, declared: values?.metadata.batch_keys }),
      envelope(own(values?.envelope)),
      (writable || answer.isDirty || answer.isBusy) && resolution(row, writable, context),
      row.status !== "PENDING" ? outcome(row, values) : !isCollection(row) && !writable && watching,
    ];
    return [
      h(
        "nav.crumbs",
        { "aria-label": "Breadcrumb" },
        h("a", { href: href("/rows") }, "Rows"),
        row.role != null && h("a", { href: href("/rows", { role: row.role }) }, row.role),
      ),
      h("div.heading", h("h1", title(row)), badge(row.status), writable && actions(row, me)),
      isClaimed(row) && row.assignedTo !== me.id && claim(row),
      trouble({ data: row, error: source.error ?? bulky.error }),
      h("div.columns", h("div", work), h("div", details(row, values), events(row))),
    ];
  };
}

const claim = ({ assignedTo, claimedUntil }) =>
  h("p.claim", h("strong", assignedTo), ` has claimed this row until ${clockTime(claimedUntil)}.`);

const watching = card(
  "Answer",
  empty("Waiting for an answer", "Your token can watch this row, but not change it."),
);

const envelope = (entries) =>
  entries.length > 0 && card("Context", facts(entries.map(([key, value]) => [key, clip(show(value), 2000)])));

function gauge(row) {
  const max = capacity(row);
  const pending = row.status === "PENDING";
  return h(
    "div.gauge",
    h(
      "p",
      h(
        "span",
        h("strong", number(row.count)),
        max == null ? " held" : ` of ${number(max)} ${row.kind === "BATCH" ? "filled" : "held"}`,
      ),
      row.count === max ? h("span.badge.resolved", row.kind === "BATCH" ? "Complete" : "Full") : null,
      pending && row.expiresAt && h("span.deadline", "closes in ", countdown(row.expiresAt)),
    ),
    max != null && bar(row.count, max),
  );
}

function outcome(row, values) {
  const ending =
    ENDINGS[row.trigger] ??
    { RESOLVED: "It was answered", EXPIRED: ENDINGS.TIMEOUT, CANCELLED: "It was cancelled" }[row.status];
  return card(
    "Outcome",
    h("p.note", ending, " ", ago(row.settledAt), "."),
    values?.resolverPayload != null && json(values.resolverPayload),
  );
}

function details(row, values) {
  const facet = ([key, value]) =>
    h(
      "a.chip",
      { href: href("/rows", { status: "all", facets: JSON.stringify({ [key]: value }) }) },
      clip(`${key}: ${show(value)}`, 60),
    );
  const facets = own(values?.metadata);
  return card(
    "Details",
    facts([
      ["Deadline", row.status === "PENDING" && row.expiresAt && ["in ", countdown(row.expiresAt)]],
      ["Claimed by", isClaimed(row) && [row.assignedTo, ", for ", countdown(row.claimedUntil)]],
      ["Assigned to", !isClaimed(row) && row.assignedTo],
      ["Description", row.description?.length > 300 && row.description],
      ["Kind", kind(row)],
      ["Type", [row.type, row.subtype].filter(Boolean).join(" / ") || null],
      ["Entity", row.entity],
      ["Priority", row.priority],
      ["Opened", ago(row.createdAt)],
      [
        "Workflow",
        row.workflowId && h("a", { href: workflowHref(row.workflowId) }, row.workflowType ?? row.workflowId),
      ],
      ["Facets", facets.length > 0 && h("div.chips", facets.map(facet))],
      ["Signal key", row.signalKey && h("code", row.signalKey)],
      ["Id", h("code", row.id)],
    ]),
  );
}
