// The board's frame: who is signed in, whether the page is live, and which view the URL names.

import { forget, load, sweep } from "./lib/data.js";
import { h, keepDrawing, patch } from "./lib/dom.js";
import { route } from "./lib/route.js";
import { OWN_SIGN_IN, signOut, token } from "./lib/session.js";
import { connection, stayConnected } from "./lib/socket.js";
import { feedback } from "./parts/feedback.js";
import { button, empty, trouble } from "./parts/widgets.js";
import { overview } from "./views/overview.js";
import { row } from "./views/row.js";
import { rows } from "./views/rows.js";
import { signInPage } from "./views/signin.js";
import { workflow, workflows } from "./views/workflows.js";

const ME = `query Me { me { id roles watch admin } }`;

// A view is made once per visit, and returns the function that draws it.
const SECTIONS = [
  { name: "", label: "Queues", list: overview },
  { name: "rows", label: "Rows", list: rows, one: row },
  { name: "workflows", label: "Workflows", list: workflows, one: workflow },
];
const STATES = { connecting: "Connecting", live: "Live", offline: "Disconnected" };

const brand = h("a.brand", { href: "#/" }, h("img", { src: "static/board/icon.svg", alt: "" }), "waitrow");
const signedInWith = token();
let visit = null;

function open(path) {
  const [, name, id] = path.split("/");
  const section = SECTIONS.find((section) => section.name === name);
  forget({ except: [ME] });
  scrollTo(0, 0);
  try {
    return { path, section, draw: id ? section.one(decodeURIComponent(id)) : section.list() };
  } catch {
    return { path, draw: () => empty("No such page", h("a", { href: "#/" }, "Go to the queues")) };
  }
}

function page() {
  if (token() !== signedInWith) location.reload();
  if (!signedInWith && !OWN_SIGN_IN) return signInPage(brand);

  const { path, params } = route();
  if (visit?.path !== path) visit = open(path);
  // An expired token closes the socket, so each drop is a reason to ask again who we are.
  const source = load(ME, {}, connection.drops);
  if (source.error?.code === "UNAUTHENTICATED") return signInPage(brand, source.error.message);
  stayConnected();

  const me = source.data && rights(source.data.me);
  const offline = connection.state === "offline" || (!me && source.error?.code === "OFFLINE");
  return [
    topBar(me, offline ? "offline" : connection.state),
    offline &&
      h(
        "p.offline-banner",
        { role: "alert" },
        "Disconnected. What you see may be out of date. Reconnecting…",
      ),
    h(
      "main",
      { key: path, tabindex: -1, class: offline && "faded" },
      me ? visit.draw({ params, me }) : trouble(source),
    ),
    feedback(),
  ];
}

const rights = (me) => ({
  ...me,
  readOnly: !me.admin && me.roles.length === 0,
  writes: (role) => me.admin || me.roles.includes(role),
});

function topBar(me, state) {
  const sections = SECTIONS.filter(({ name }) => !(me?.readOnly && name === "workflows"));
  return h(
    "header.top",
    { class: me?.readOnly && "wall" },
    brand,
    h(
      "nav",
      { "aria-label": "Sections" },
      sections.map((section) =>
        h(
          "a",
          { href: `#/${section.name}`, "aria-current": section === visit.section && "page" },
          section.label,
        ),
      ),
      !me?.readOnly && h("a", { href: "graphql" }, "GraphiQL"),
    ),
    h("span.connection", { role: "status", class: state }, STATES[state]),
    me && h("span.who", me.id, me.readOnly && " · read-only"),
    !!signedInWith && button("Sign out", signOut, { class: "quiet" }),
  );
}

document.body.replaceChildren();
keepDrawing(() => {
  const before = visit;
  patch(document.body, [page()]);
  sweep();
  const heading = document.querySelector("h1")?.textContent;
  const title = heading ? `${heading} · waitrow` : "waitrow";
  if (document.title !== title) document.title = title;
  // After following a link, the keyboard carries on from the new view.
  if (before && before !== visit) document.querySelector("main").focus({ preventScroll: true });
});
