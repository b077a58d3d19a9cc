// Follows events as the manual says to, printing a line of JSON for each, until its row settles.
// Usage: follow.js graphql-ws|graphql-sse URL CURSOR TOKEN...   Each connection takes the next token.
import { createClient as sseClient } from "graphql-sse";
import { createClient as wsClient } from "graphql-ws";
import WebSocket from "ws";

const [library, url, after, ...tokens] = process.argv.slice(2);
const say = (value) => console.log(JSON.stringify(value));
function signIn() {
  say("signing in");
  return { Authorization: `Bearer ${tokens.length > 1 ? tokens.shift() : tokens[0]}` };
}
const pause = () => new Promise((resolve) => setTimeout(resolve, 100));

const client =
  library === "graphql-ws"
    ? wsClient({
        url: url.replace("http", "ws"),
        webSocketImpl: WebSocket,
        connectionParams: signIn,
        retryAttempts: Infinity,
        retryWait: pause,
        shouldRetry: () => true,
      })
    : sseClient({ url, headers: signIn, retryAttempts: Infinity, retry: pause });

const variables = { after };
const query = "subscription ($after: String) { events(after: $after) { cursor kind version } }";
for await (const { data } of client.iterate({ query, variables })) {
  variables.after = data.events.cursor;
  say(data.events.version);
  if (data.events.kind === "CANCELLED") break;
}

async function all(query) {
  const results = [];
  try {
    for await (const result of client.iterate({ query })) results.push(result);
  } catch (errors) {
    results.push({ errors });
  }
  return results.map(({ data, errors }) => data ?? errors[0].extensions.code);
}

say([
  ...(await all('subscription { escalation(by: {signalKey: "bin"}) { status } }')),
  ...(await all('mutation { cancelEscalation(by: {signalKey: "bin"}) { outcome } }')),
  ...(await all('subscription { events(after: "1-f") { version } }')),
  ...(await all("{ nothing }")),
]);
await client.dispose();
