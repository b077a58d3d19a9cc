// Handing a row to another role or person.

import { RESULT } from "../lib/api.js";
import { load } from "../lib/data.js";
import { h, redraw, submitted } from "../lib/dom.js";
import { href } from "../lib/route.js";
import { inLocalTime } from "../lib/time.js";
import { write } from "./actions.js";
import { dialog } from "./dialog.js";
import { title } from "./table.js";
import { toast } from "./toasts.js";
import { button } from "./widgets.js";

const ROLES = `query Roles { queues { role } }`;
const UPDATE = `mutation HandOver($id: ID!, $changes: EscalationChanges!, $idempotencyKey: String) {
  updateEscalation(by: { id: $id }, changes: $changes, idempotencyKey: $idempotencyKey) { ${RESULT} }
}`;

export function handOver(row, me) {
  const typed = { role: row.role ?? "", person: "" };
  const isRoleFixed = row.kind === "QUORUM" && !me.admin;
  let refusal = null;
  let busy = false;

  const newRole = () => (typed.role.trim() === (row.role ?? "") ? null : typed.role.trim());
  const losesSight = () =>
    !!newRole() && !me.writes(newRole()) && !me.watch.includes(newRole()) && row.owner !== me.id;

  async function send(close) {
    const [role, assignee] = [newRole(), typed.person.trim() || null];
    if (busy) return;
    if (role === "") return (refusal = "Name a role.");
    if (!role && assignee === row.assignedTo) return (refusal = "Name another role or person.");
    busy = true;
    const [page, leaves] = [location.hash, losesSight()];
    const result = await write(UPDATE, { id: row.id, changes: { role, assignee } });
    [busy, refusal] = [false, result.ok ? null : inLocalTime(result.message)];
    redraw();
    // The dialog may have been closed meanwhile.
    if (!result.ok) return void (document.querySelector("dialog .handover") || toast(result.message, false));
    close();
    toast(`Handed over to ${[assignee ?? "anyone", role && `in ${role}`].filter(Boolean).join(" ")}.`);
    if (leaves && location.hash === page) location.hash = href("/inbox");
  }

  const field = (name, label, hint, props) =>
    h(
      "div.field",
      h("label", { for: `handover-${name}` }, label),
      h("input", {
        id: `handover-${name}`,
        value: typed[name],
        oninput: ({ target }) => ([typed[name], refusal] = [target.value, null]),
        autocomplete: "off",
        autocapitalize: "none",
        "aria-describedby": `handover-${name}-hint`,
        ...props,
      }),
      h("small", { id: `handover-${name}-hint` }, hint),
    );

  return dialog("Hand over", (close) => {
    const known = new Set([...me.roles, ...(load(ROLES).data?.queues.map(({ role }) => role) ?? [])]);
    const roleHint = isRoleFixed
      ? "Only an admin may hand a vote to another role."
      : losesSight()
        ? "You will no longer see this row, so check the spelling."
        : "Another role clears the claim, and the row's links do not work while it is away.";
    return [
      h("ul.names", h("li", title(row))),
      h(
        "form.form.handover",
        { onsubmit: submitted(() => send(close)) },
        field("role", "Role", roleHint, { list: "handover-roles", readonly: isRoleFixed }),
        h("datalist", { id: "handover-roles" }, [...known].map((role) => role != null && h("option", { value: role }))),
        field("person", "Person", "The id that they sign in with. Leave it blank for anyone in the role."),
        refusal && h("div.violation", { role: "alert" }, refusal),
        h(
          "div.actions",
          button("Keep", () => close()),
          h("button.solid", { "aria-disabled": busy && "true" }, "Hand over"),
        ),
      ),
    ];
  });
}
