// A view asks for its data each time it draws, and gets `{ data, error, stale }`. What it stops
// asking for is closed. When the variables change, the old data stays, stale, until the new arrives.

import { redraw } from "./dom.js";
import { request } from "./http.js";
import { subscribe } from "./socket.js";

const PAUSE_MS = 250;
const RETRY_MS = 2000;

const sources = new Map();

/** The latest value of a subscription. */
export const live = (query, variables = {}) => use(query, variables, subscribe).result;

/** The answer to a query, asked again whenever `revision` changes. */
export function load(query, variables = {}, revision = null) {
  const source = use(query, variables, (_query, _variables, deliver, source) => {
    source.revision = revision;
    return poll(query, variables, deliver, source);
  });
  source.revision = revision;
  return source.result;
}

/** Call after each draw, to close what that draw did not ask for. */
export function sweep() {
  for (const [query, source] of sources) {
    if (!source.used) {
      source.stop();
      sources.delete(query);
    }
    source.used = false;
  }
}

/** Forget these answers, so that one page's data never shows on the next. */
export function forget({ except }) {
  for (const [query, source] of sources) source.used = except.includes(query);
  sweep();
}

function use(query, variables, open) {
  const key = JSON.stringify(variables);
  let source = sources.get(query);
  if (source?.key !== key) {
    source?.stop();
    source = { key, result: { data: source?.result.data, stale: true } };
    const deliver = ({ data, error }) => {
      source.result = { data: data ?? (error.transient ? source.result.data : undefined), error };
      redraw();
    };
    source.stop = open(query, variables, deliver, source);
    sources.set(query, source);
  }
  source.used = true;
  return source;
}

// One request at a time, however fast the revision moves.
function poll(query, variables, deliver, source) {
  let answered = Symbol("nothing");
  let stopped = false;
  (async () => {
    while (!stopped) {
      let pause = PAUSE_MS;
      if (answered !== source.revision) {
        const asked = source.revision;
        const result = await request(query, variables).then(
          (data) => ({ data }),
          (error) => ({ error }),
        );
        if (result.error?.transient) pause = RETRY_MS;
        else answered = asked;
        if (!stopped) deliver(result);
      }
      await new Promise((resume) => setTimeout(resume, pause));
    }
  })();
  return () => (stopped = true);
}
