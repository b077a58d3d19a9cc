// The fragment holds the page and its filters, as in #/rows?role=bin.

export function route() {
  const [path, query] = location.hash.slice(1).split(/\?(.*)/s);
  return { path: path || "/", params: Object.fromEntries(new URLSearchParams(query)) };
}

export function href(path, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
  return `#${path}${query && `?${query}`}`;
}

export const rowHref = (id) => href(`/rows/${encodeURIComponent(id)}`);
export const workflowHref = (id) => href(`/workflows/${encodeURIComponent(id)}`);

/** This page, with some of its filters changed. */
export const refined = (changes) => href(route().path, { ...route().params, ...changes });
export const refine = (changes) => (location.hash = refined(changes));
