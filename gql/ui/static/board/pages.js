// Every page of the board. `view: "row"` names views/row.js and views/row.css, whose rules hold only on that page.
//
//   path   may have `:names`, which the view is given
//   nav    is its label in the top bar, if it has one. Pages under its path mark that label as current
//   who    says whom the label is offered to: "writers", "admins", or by default everyone
//   bare   leaves out the top bar

export const PAGES = [
  { path: "/", view: "queues", nav: "Queues" },
  { path: "/inbox", view: "inbox", nav: "Inbox" },
  { path: "/rows", view: "rows", nav: "Rows" },
  { path: "/rows/:id", view: "row" },
  { path: "/stations", view: "stations", nav: "Stations", who: "writers" },
  { path: "/stations/:name", view: "station", bare: true },
  { path: "/containers", view: "containers", nav: "Containers" },
  { path: "/containers/:id", view: "container" },
  { path: "/workflows", view: "workflows", nav: "Workflows", who: "writers" },
  { path: "/workflows/:id", view: "workflow" },
  { path: "/insights", view: "insights", nav: "Insights" },
  { path: "/insights/webhooks", view: "webhooks" },
  { path: "/insights/webhooks/:name", view: "webhooks" },
];
