/** `JSON.parse`, but an integer too large for a double keeps its digits through `JSON.stringify`. */
export function parse(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source = "" } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value,
  );
}

/** The value that `text` spells, or undefined if it is not JSON. */
export function tryParse(text) {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

export const isObject = (value) => value != null && Object.getPrototypeOf(value) === Object.prototype;

/** A value on one line: a string as it is, anything else as JSON. */
export const show = (value) => (typeof value === "string" ? value : JSON.stringify(value));
