// GraphiQL shows only a subscription's latest result, and ends it when the tab changes. This pane
// keeps the subscription open and lists its results, so that writes in other tabs show up in it.

import { h, patch } from "../board/lib/dom.js";

const KEPT = 200;
const pane = document.getElementById("stream");
let stopCurrent = () => {};

/** Subscribes in place of the last subscription. Returns an observable for GraphiQL's own pane. */
export function keepStreaming(client, operation) {
  stopCurrent();
  const lines = [];
  let state = "connecting";
  let observer = null;
  let current = true;

  function draw() {
    if (!current) return;
    pane.hidden = false;
    patch(pane, [
      h(
        "header",
        h("strong", operation.operationName ?? "Subscription"),
        h("span.state", { role: "status", class: state }, state),
        h("button", { onclick: stop }, "Close"),
      ),
      h(
        "ol",
        lines.map(({ key, at, text }) => h("li", { key }, h("time", at), h("code", text))),
      ),
      !lines.length && h("p", "Nothing yet. Run a mutation in another tab, and its events appear here."),
    ]);
    pane.querySelector("li:last-child")?.scrollIntoView({ block: "nearest" });
  }

  function record(result) {
    const value = result.errors ?? Object.values(result.data)[0];
    const text = JSON.stringify(value, null, 1).replace(/\n */g, " ").slice(0, 2000);
    lines.push({ key: Math.random(), at: new Date().toLocaleTimeString(), text });
    lines.splice(0, lines.length - KEPT);
    observer?.next(result);
    draw();
  }

  function enter(next) {
    state = next;
    if (next === "ended") observer?.complete();
    draw();
  }

  function stop() {
    current = false;
    pane.hidden = true;
    client.dispose();
  }

  client.on("connected", () => enter("listening"));
  client.on("connecting", () => enter("connecting"));
  client.subscribe(operation, {
    next: record,
    complete: () => enter("ended"),
    error(failure) {
      const message = failure.reason || failure.message || "The connection closed.";
      record({ errors: Array.isArray(failure) ? failure : [{ message }] });
      enter("ended");
    },
  });
  stopCurrent = stop;
  draw();

  return {
    subscribe(watcher) {
      observer = watcher;
      return { unsubscribe: () => (observer = null) };
    },
  };
}
