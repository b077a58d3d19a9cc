// Subscriptions, over one graphql-transport-ws socket that reconnects and subscribes again.

import { redraw } from "./dom.js";
import { ApiError, ENDPOINT } from "./http.js";
import { parse } from "./json.js";
import { authorization } from "./session.js";

const PING_MS = 5000;
const RETRY_MS = 2000;

/** `drops` counts lost or failed connections, so that a query can rerun after each. */
export const connection = { state: "connecting", drops: 0 };

const streams = new Map();
let nextId = 0;
let socket = null;
let failures = 0;

/** Calls `deliver` with `{ data }` or `{ error }` until the returned function is called. */
export function subscribe(query, variables, deliver) {
  const stream = { payload: { query, variables }, deliver };
  start(stream);
  return () => {
    clearTimeout(stream.retry);
    if (streams.delete(stream.id)) send({ type: "complete", id: stream.id });
  };
}

function start(stream) {
  stream.id = String(nextId++);
  streams.set(stream.id, stream);
  send({ type: "subscribe", id: stream.id, payload: stream.payload });
}

function send(message) {
  if (connection.state === "live") socket.send(JSON.stringify(message));
}

/** Opens the socket, unless it is open or waiting to retry. The page calls this for as long as it is signed in. */
export function stayConnected() {
  if (socket) return;
  socket = new WebSocket(ENDPOINT.href.replace(/^http/, "ws"), "graphql-transport-ws");
  // A network that vanishes closes nothing, so two unanswered pings count as a close.
  let silences = 0;
  const watchdog = setInterval(() => (++silences > 2 ? drop() : send({ type: "ping" })), PING_MS);

  function drop() {
    clearInterval(watchdog);
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
    connection.state = "offline";
    connection.drops++;
    redraw();
    const pause = Math.min(250 * 2 ** failures++, RETRY_MS) * (1 + Math.random());
    setTimeout(() => {
      socket = null;
      redraw();
    }, pause);
  }

  socket.onclose = drop;
  socket.onopen = () => {
    socket.send(JSON.stringify({ type: "connection_init", payload: authorization() }));
  };
  socket.onmessage = ({ data }) => {
    silences = 0;
    receive(parse(data));
  };
}

function receive({ type, id, payload }) {
  const stream = streams.get(id);
  if (type === "ping") send({ type: "pong" });
  else if (type === "connection_ack") {
    failures = 0;
    connection.state = "live";
    for (const [id, { payload }] of streams) send({ type: "subscribe", id, payload });
    redraw();
  } else if (!stream) return;
  else if (type === "complete") streams.delete(id);
  else if (type === "next" && !payload.errors) stream.deliver({ data: payload.data });
  else {
    const error = new ApiError((payload.errors ?? payload)[0]);
    streams.delete(id);
    if (type === "next") send({ type: "complete", id });
    if (error.transient) stream.retry = setTimeout(start, RETRY_MS, stream);
    stream.deliver({ error });
  }
}
