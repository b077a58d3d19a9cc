// A token arrives in the URL's fragment, which a browser never sends to a server, and leaves the
// address bar at once. Each tab keeps its own; a new tab starts with the latest.

// Apps under different prefixes of one site share its storage, and must not share a token.
const KEY = `waitrow.token${new URL(".", location.href).pathname.slice(0, -1)}`;

/** Whether the host app signs people in, perhaps with a cookie and no token. */
export const OWN_SIGN_IN = "ownSignIn" in document.documentElement.dataset;

export const authorization = () => (token() ? { Authorization: `Bearer ${token()}` } : {});

export function token() {
  const offered = location.hash.match(/^#token=([^&]*)/)?.[1];
  if (offered) {
    signIn(offered);
    history.replaceState(null, "", location.pathname + location.search);
  }
  if (sessionStorage.getItem(KEY) === null) sessionStorage.setItem(KEY, localStorage.getItem(KEY) ?? "");
  return sessionStorage.getItem(KEY);
}

/** Takes a token as people paste it: bare, quoted, wrapped, after "Bearer", or inside a link. */
export function signIn(text) {
  const bare = text.replace(/^[^]*(#token=|bearer\s)/i, "").replace(/[^\w.~+/=-]/g, "");
  for (const storage of [sessionStorage, localStorage]) storage.setItem(KEY, bare);
}

export function signOut() {
  if (localStorage.getItem(KEY) === token()) localStorage.removeItem(KEY);
  sessionStorage.setItem(KEY, "");
}
