// Reading a JSON Schema as fields, and the text in those fields as a payload. The server validates.

import { isObject, parse, show, tryParse } from "../lib/json.js";

const MOST_REFERENCES = 10;

// How each kind of field spells a value, and reads it back. `read` throws what to tell the user.
const KINDS = {
  text: { spell: show, read: (text) => text },
  number: { spell: show, read: readNumber },
  moment: { spell: localMoment, read: (text) => new Date(text).toISOString() },
  choice: { spell: JSON.stringify, read: parse },
  choices: { spell: JSON.stringify, read: parse },
  json: { spell: (value) => JSON.stringify(value, null, 2), read: readJson },
};

/** The tree of fields for `root`. `defaults` outrank the schema's own. */
export function describe(root, { defaults, lookup } = {}) {
  function field(node, path, preset, required, outer = []) {
    const schema = plain(node, root);
    const value = preset === undefined ? (schema.default ?? schema.const) : preset;
    const label = show(schema.title ?? path.at(-1));
    const common = {
      path,
      id: JSON.stringify(path),
      label,
      hint: show(schema.description),
      required,
      schema,
    };
    // Kept as it came, since the server refuses any other spelling.
    if (schema.readOnly) return { ...common, kind: "fixed", value, initial: show(value) };
    // A schema that contains itself ends in a JSON field.
    if (Object.keys(schema.properties ?? {}).length && !outer.includes(schema.properties)) {
      const fields = Object.entries(schema.properties).map(([name, child]) => {
        const given = isObject(value) && Object.hasOwn(value, name) ? value[name] : undefined;
        const needed = [schema.required].flat().includes(name);
        return field(child, [...path, name], given, needed, [...outer, schema.properties]);
      });
      return { ...common, kind: "group", fields };
    }
    const list = schema.type === "array";
    const options = optionsOf(list ? plain(schema.items, root) : schema, lookup);
    const kind = options ? (list ? "choices" : "choice") : kindOf(schema);
    return { ...common, kind, options, initial: value == null ? "" : KINDS[kind].spell(value) };
  }
  return field(root, [], defaults, true);
}

/** The value of a field, or undefined when it is blank. Unreadable text goes to `violations`. */
export function read(field, textOf, violations) {
  if (field.kind === "fixed") return field.value;
  const blank = isBlank(field, textOf);
  if (blank && !field.required) return undefined;
  if (field.kind === "group") {
    const entries = field.fields.map((child) => [child.path.at(-1), read(child, textOf, violations)]);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }
  if (blank) return field.kind === "choices" ? [] : undefined;
  try {
    return KINDS[field.kind].read(textOf(field));
  } catch ({ message }) {
    violations.push({ path: field.path, message });
    return undefined;
  }
}

function isBlank(field, textOf) {
  if (field.kind === "group") return field.fields.every((child) => isBlank(child, textOf));
  return (field.kind === "text" ? textOf(field) : textOf(field).trim()) === "";
}

/** A schema with its local `$ref` followed and "or null" dropped, as model libraries write them. */
function plain(node, root, depth = 0) {
  if (!isObject(node) || depth > MOST_REFERENCES) return {};
  const { $ref, ...own } = node;
  const branches = (node.anyOf ?? node.allOf ?? []).filter((branch) => branch.type !== "null");
  const target = $ref?.startsWith?.("#") ? follow(root, $ref.split("/").slice(1)) : null;
  const { title: _, ...base } = plain(target ?? (branches.length === 1 && branches[0]), root, depth + 1);
  const types = [own.type ?? base.type].flat().filter((type) => type !== "null");
  return { ...base, ...own, type: types.length === 1 ? types[0] : undefined };
}

const follow = (value, steps) => steps.reduce((inner, step) => inner?.[step], value);

/** `[{ text, label }]` for a schema that offers a fixed set of values. */
function optionsOf(schema, lookup) {
  const option = (value, label) => ({ text: JSON.stringify(value), label: show(label ?? value) });
  const source = schema["x-options"];
  const found = typeof source === "string" && follow({ lookup }, source.split("."));
  if (Array.isArray(found)) {
    return found.map((entry) =>
      entry?.value === undefined ? option(entry) : option(entry.value, entry.label),
    );
  }
  if (schema.enum) return schema.enum.map((value) => option(value));
  if (schema.oneOf?.every((branch) => branch.const !== undefined)) {
    return schema.oneOf.map((branch) => option(branch.const, branch.title));
  }
  return schema.type === "boolean" ? [option(true, "Yes"), option(false, "No")] : null;
}

function kindOf({ type, format }) {
  if (type === "string") return format === "date-time" ? "moment" : "text";
  return type === "number" || type === "integer" ? "number" : "json";
}

function readNumber(text) {
  const digits = text
    .trim()
    .replace(/^\+/, "")
    .replace(/^(-?)0+(?=\d)/, "$1");
  if (!/^-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(digits) || !Number.isFinite(Number(digits))) {
    throw new Error("Enter a number such as 1200 or 2.5, with no commas.");
  }
  return tryParse(digits) ?? Number(digits);
}

function readJson(text) {
  try {
    return parse(text);
  } catch ({ message }) {
    throw new Error(`This is not JSON: ${message}`);
  }
}

function localMoment(value) {
  const moment = new Date(value);
  if (Number.isNaN(moment.getTime())) return "";
  return new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}
