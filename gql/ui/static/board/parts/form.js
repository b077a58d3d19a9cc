// A form drawn from a JSON Schema. What is typed lives here, so no redraw can lose it.

import { afterDraw, h, submitted } from "../lib/dom.js";
import { isObject, parse } from "../lib/json.js";
import { describe, read } from "./schema.js";
import { button } from "./widgets.js";

const INPUT_TYPES = { date: "date", email: "email", uri: "url" };
let forms = 0;

export class Form {
  #name = `form${forms++}`;
  #typed = new Map();
  #root = null;
  #asJson = false;
  #busy = false;
  #violations = [];

  get isDirty() {
    return this.#typed.size > 0;
  }

  /** Puts the caret in the form once it is drawn: in a faulty field, if `faulty`, or else in the first. */
  focus({ faulty } = {}) {
    const controls = faulty ? "[aria-invalid]" : ":is(input, select, textarea)";
    afterDraw(() => document.querySelector(`#${this.#name} ${controls}`)?.focus());
  }

  /** The whole form. `send(payload)` makes the write and returns its result. */
  draw({ schema, context, label, send, disabled, extra }) {
    const fields = this.fields(schema, context);
    const onsubmit = submitted(async () => {
      const payload = this.payload();
      if (payload && !this.#busy) {
        this.#busy = true;
        this.answer(await send(payload));
        this.#busy = false;
      }
      this.focus({ faulty: true });
    });
    return h(
      "form.form",
      { id: this.#name, onsubmit, novalidate: true },
      fields,
      h(
        "div.actions",
        h("button.solid", { disabled }, label),
        extra,
        this.#root.kind === "group" && button("Edit as JSON", () => this.#showJson(), { class: "quiet" }),
        this.#asJson && button("Back to the fields", () => this.#showFields(), { class: "quiet" }),
      ),
    );
  }

  /** Only the fields, for use inside another form. */
  fields(schema, context = {}) {
    this.#root = describe(this.#asJson || !isObject(schema) ? {} : schema, context);
    const root = this.#root;
    if (root.kind !== "group") return this.#field({ ...root, label: "Payload (JSON)", required: false });
    return [root.fields.map((field) => this.#field(field)), this.#errors(root)];
  }

  /** The payload as typed, or null if some of it cannot be read. */
  payload() {
    this.#violations = [];
    const value = read(this.#root, (field) => this.#text(field), this.#violations);
    const payload = value === undefined ? {} : value;
    if (!isObject(payload))
      this.#violations.push({ path: [], message: "A payload is a JSON object, in braces." });
    return this.#violations.length ? null : payload;
  }

  /** Shows a refusal beside its fields, or clears the form after a success. */
  answer(result) {
    this.complain(
      result.ok || result.violations.length ? result.violations : [{ path: [], message: result.message }],
    );
    if (result.ok) this.#typed.clear();
  }

  complain(violations) {
    this.#violations = violations;
  }

  #showJson() {
    const payload = this.payload();
    if (!payload) return;
    this.#typed.set("[]", JSON.stringify(payload, null, 2));
    this.#asJson = true;
  }

  #showFields() {
    this.#typed.delete("[]");
    this.#asJson = false;
  }

  #text(field) {
    return this.#typed.get(field.id) ?? field.initial;
  }

  /** The violations for which this is the innermost field. */
  #own(field) {
    const within = ({ path }, violation) => path.every((step, index) => step === violation.path[index]);
    return this.#violations.filter(
      (v) => within(field, v) && !field.fields?.some((child) => within(child, v)),
    );
  }

  #errors(field, id) {
    const lines = this.#own(field).map(({ path, message }) => {
      const inner = path.slice(field.path.length).join(".");
      // The server words some messages to follow a name, as in "is required".
      const subject = inner || (/^(is|must|needs|cannot) /.test(message) && field.label);
      return h("p", subject ? `${subject}${inner ? ":" : ""} ${message}` : message);
    });
    return lines.length > 0 && h("div.violation", { id, role: "alert" }, lines);
  }

  #field(field) {
    const id = `${this.#name}-${encodeURIComponent(field.id)}`;
    const caption = [field.label, field.required && h("span.required", { "aria-hidden": "true" }, " *")];
    const notes = [
      field.hint && h("small", { id: `${id}-hint` }, field.hint),
      this.#errors(field, `${id}-error`),
    ];
    const aria = {
      "aria-invalid": this.#own(field).length > 0 && "true",
      "aria-describedby": `${id}-hint ${id}-error`,
    };
    const set = (text) => {
      this.#typed.set(field.id, text);
      const answered = this.#own(field);
      this.#violations = this.#violations.filter((violation) => !answered.includes(violation));
    };
    const group = (body) =>
      h("fieldset.field", { key: field.id, class: field.kind }, h("legend", caption), body, notes);

    if (field.kind === "group") return group(field.fields.map((child) => this.#field(child)));
    const text = this.#text(field);
    if (field.kind === "choices" || (field.kind === "choice" && field.schema.type === "boolean"))
      return group(ticks(field, text, set, { name: id, ...aria }));
    const oninput = (event) => set(event.target.value);
    return h(
      "div.field",
      { key: field.id },
      h("label", { for: id }, caption),
      control(field, text, { id, value: text, oninput, required: field.required, ...aria }),
      notes,
    );
  }
}

function control({ kind, schema, options }, text, props) {
  if (kind === "fixed") return h("input", { ...props, readonly: true });
  if (kind === "choice") {
    const unlisted = text && !options.some((option) => option.text === text) ? [{ text, label: text }] : [];
    const all = [{ text: "", label: "Choose…" }, ...unlisted, ...options];
    return h(
      "select",
      props,
      all.map((option) => h("option", { value: option.text }, option.label)),
    );
  }
  if (kind === "json")
    return h("textarea.code", {
      ...props,
      rows: 3,
      spellcheck: "false",
      placeholder: schema.type === "array" ? "[]" : "{}",
    });
  if (kind === "moment") return h("input", { ...props, type: "datetime-local", step: 1 });
  if (kind === "number")
    return h("input", { ...props, inputmode: schema.minimum >= 0 && "decimal", autocomplete: "off" });
  if (schema.maxLength > 200) return h("textarea", { ...props, rows: 2 });
  return h("input", { type: INPUT_TYPES[schema.format] ?? "text", ...props, autocomplete: "off" });
}

/** Radio buttons for one value, checkboxes for a list. */
function ticks({ kind, options }, text, set, props) {
  const many = kind === "choices";
  const chosen = many ? [parse(text || "[]")].flat().map((value) => JSON.stringify(value)) : [text];
  const choose = (option, on) => {
    const others = chosen.filter((other) => other !== option.text);
    set(many ? `[${on ? [...others, option.text] : others}]` : option.text);
  };
  return h(
    "div.ticks",
    options.map((option) =>
      h(
        "label",
        h("input", {
          type: many ? "checkbox" : "radio",
          ...props,
          checked: chosen.includes(option.text),
          onclick: (event) => choose(option, event.target.checked),
        }),
        option.label,
      ),
    ),
  );
}
