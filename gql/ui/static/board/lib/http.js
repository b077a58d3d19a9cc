// Queries and mutations.

import { parse } from "./json.js";
import { authorization } from "./session.js";
import { setClock } from "./time.js";

export const ENDPOINT = new URL("graphql", location.href);
const TRANSIENT = ["OFFLINE", "UNAVAILABLE", "TOO_SLOW"];

export class ApiError extends Error {
  constructor({ message, extensions }) {
    super(message);
    this.code = extensions?.code;
    this.transient = TRANSIENT.includes(this.code);
  }
}

export async function request(query, variables) {
  let result;
  try {
    const response = await fetch(ENDPOINT, {
      method: "POST",
      headers: { "Content-Type": "application/json", ...authorization() },
      body: JSON.stringify({ query, variables }),
      signal: AbortSignal.timeout(30_000),
    });
    setClock(response.headers.get("Date"));
    result = parse(await response.text());
  } catch {
    throw new ApiError({ message: "The server did not answer.", extensions: { code: "OFFLINE" } });
  }
  if (!result.data || result.errors)
    throw new ApiError(result.errors?.[0] ?? { message: "The request failed." });
  return result.data;
}
