// Follows events with graphql-ws and does nothing to resume. Prints each version, and each close's code.
// Usage: resend.js URL TOKEN [CURSOR] [MORE FIELDS]
import { createClient } from "graphql-ws";
import WebSocket from "ws";

const [url, token, after, more = ""] = process.argv.slice(2);
const say = (value) => console.log(JSON.stringify(value));
let isConnected = false;

const client = createClient({
  url,
  webSocketImpl: WebSocket,
  connectionParams: { Authorization: `Bearer ${token}` },
  retryAttempts: Infinity,
  retryWait: () => new Promise((resolve) => setTimeout(resolve, 100)),
  shouldRetry: () => true,
  on: {
    connected: () => (isConnected = true),
    closed({ code }) {
      if (isConnected) say({ closed: code });
      isConnected = false;
    },
  },
});

const query = `subscription ($after: String) { events(after: $after) { version ${more} } }`;
for await (const { data } of client.iterate({ query, variables: { after } })) say(data.events.version);
