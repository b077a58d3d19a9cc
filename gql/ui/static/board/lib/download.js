// Saving a file from the HTTP API. A plain link would not carry the token.

import { signedInWith } from "./api.js";

const KEEP_MS = 60_000; // for the browser to read the file

/** Saves what `api/<path>` gives as `name`. Resolves to `{ ok, message }`, and saves nothing unless all of it came. */
export async function download(path, name) {
  try {
    const headers = signedInWith ? { authorization: `Bearer ${signedInWith}` } : {};
    const response = await fetch(`api/${path}`, { headers });
    if (!response.ok) {
      const { message } = await response.json();
      return { ok: false, message: message ?? `The download failed, with the status ${response.status}.` };
    }
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), KEEP_MS);
    return { ok: true };
  } catch {
    return { ok: false, message: "The download broke off, so nothing was saved. Try again." };
  }
}
