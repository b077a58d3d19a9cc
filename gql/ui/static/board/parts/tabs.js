// The heading of a section that has several pages.

import { h } from "../lib/dom.js";

/** `pages` is `{ label: href }`, of which the label `current` is marked. */
export const tabs = (label, pages, current) =>
  h(
    "nav.segments",
    { "aria-label": label },
    Object.entries(pages).map(([text, href]) =>
      h("a", { href, "aria-current": text === current && "page" }, text),
    ),
  );

export const insightsHeading = (me, current) =>
  h(
    "div.heading",
    h("h1", "Insights"),
    me.admin && tabs("Insights", { Reports: "#/insights", Webhooks: "#/insights/webhooks" }, current),
  );
