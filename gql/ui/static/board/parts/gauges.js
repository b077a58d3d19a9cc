// How full a container is: by count, and by each sum that it limits, such as weight.

import { h } from "../lib/dom.js";
import { show } from "../lib/json.js";
import { ROW } from "./table.js";
import { badge, bar, number, plural } from "./widgets.js";

export const CONTAINER = `${ROW} version totals limits`;

// An integer past 2^53 arrives as raw JSON.
const amount = (value) => Number(show(value ?? 0));
const sums = (row) =>
  Object.keys(row.totals).map((field) => [field, amount(row.totals[field]), amount(row.limits[field])]);

export const openOrClosed = ({ status }) =>
  status === "PENDING" ? h("span.badge.pending", "Open") : badge(status === "CANCELLED" ? status : "CLOSED");

/** As in "3 of 30 items · 4.5 kg". */
export const brief = (row) =>
  [
    row.max == null ? plural(row.count, "item") : `${number(row.count)} of ${plural(row.max, "item")}`,
    ...sums(row).map(([field, total]) => `${number(total)} ${field}`),
  ].join(" · ");

export const gauges = (row) =>
  h(
    "div.gauges",
    gauge(row.count, row.max, (row.max ?? row.count) === 1 ? "item" : "items"),
    sums(row).map(([field, total, limit]) => gauge(total, limit, field)),
  );

const gauge = (value, max, unit) =>
  h(
    "div",
    h("p", h("strong", number(value)), max ? ` of ${number(max)} ${unit}` : ` ${unit}`),
    !!max && bar(value, max),
  );
