// GraphiQL shows only a subscription's latest result, and ends it when the tab changes. This pane
// keeps the subscription open and lists its results, so that writes in other tabs show up in it.

import { createClient } from "../../client.js";

const KEPT = 200;
const KEPT_WHILE_READING = 5000;
const STATES = { connecting: "connecting", live: "listening", offline: "reconnecting" };

const pane = document.getElementById("stream");
const [title, status, close, list] = pane.querySelectorAll("strong, .state, button, ol");
let stopCurrent = () => {};

close.onclick = () => {
  stopCurrent();
  pane.hidden = true;
};

/** Adds a line. The list follows its end, unless the reader has scrolled up. */
function append(value) {
  const isAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 8;
  const [line, time, code] = ["li", "time", "code"].map((tag) => document.createElement(tag));
  time.textContent = new Date().toLocaleTimeString();
  code.textContent = JSON.stringify(value, null, 1).replace(/\n */g, " ").slice(0, 2000);
  line.append(time, code);
  list.append(line);
  while (list.childElementCount > (isAtEnd ? KEPT : KEPT_WHILE_READING)) list.firstChild.remove();
  if (isAtEnd) list.scrollTop = list.scrollHeight;
}

// GraphiQL unsubscribes in the same way for Stop and for a change of tab. Only the event tells them apart.
const isLeavingTheTab = () => !!window.event?.target.closest?.(".graphiql-session-header");

/** Subscribes in place of the last subscription. Returns an observable for GraphiQL's own pane. */
export function keepStreaming(options, { query, variables, operationName }, onRefused) {
  stopCurrent();
  let observer = null;
  let isOver = false;

  const show = (state) => Object.assign(status, { textContent: state, className: `state ${state}` });

  function record({ data, error }) {
    const errors = error && [{ message: error.message, extensions: { code: error.code } }];
    append(errors ?? Object.values(data)[0]);
    observer?.next(errors ? { errors } : { data });
  }

  function end(state) {
    if (isOver) return;
    isOver = true;
    client.close();
    show(state);
    observer?.complete();
  }

  function onChange({ state, error }) {
    if (error?.code === "UNAUTHENTICATED") {
      record({ error });
      end("ended");
      onRefused(options.headers);
    } else if (!isOver) show(STATES[state]);
  }

  title.textContent = operationName ?? "Subscription";
  list.replaceChildren();
  pane.hidden = false;
  const client = createClient({ ...options, onChange });
  client.subscribe(query, variables, record, { operationName, onComplete: () => end("ended") });
  stopCurrent = () => end("stopped");

  return {
    subscribe(watcher) {
      observer = watcher;
      return {
        unsubscribe() {
          observer = null;
          if (!isLeavingTheTab()) end("stopped");
        },
      };
    },
  };
}
