import { ApolloClient, ApolloLink, CombinedGraphQLErrors, HttpLink, InMemoryCache, makeVar } from "@apollo/client";
import { RetryLink } from "@apollo/client/link/retry";
import { GraphQLWsLink } from "@apollo/client/link/subscriptions";
import { createClient } from "graphql-ws";

export const connection = makeVar<"connecting" | "live" | "offline" | "refused">("connecting");

const PING_MS = 5000;

/** Tries until the server answers. That is safe because each mutation here has an `idempotencyKey`. */
const retry = new RetryLink({
  delay: { initial: 300, max: 3000 },
  attempts: (_count, _operation, error) =>
    !CombinedGraphQLErrors.is(error) || error.errors[0].extensions?.retryable === true,
});

/** `fetch` alone would wait for ever on a network that has vanished. */
const impatient: typeof fetch = (url, options) => fetch(url, { ...options, signal: AbortSignal.timeout(30_000) });

export function connect(token: string) {
  const headers = { Authorization: `Bearer ${token}` };
  let silence: ReturnType<typeof setTimeout>;
  // After a reconnect it sends each subscription again, and the server carries on where that left off.
  const socket = createClient({
    url: `${location.origin.replace(/^http/, "ws")}/graphql`,
    connectionParams: headers, // In a real app, a function that returns a fresh token.
    retryAttempts: Infinity,
    shouldRetry: () => true,
    retryWait: () => new Promise((resume) => setTimeout(resume, 1000 + 2000 * Math.random())),
    keepAlive: PING_MS,
    on: {
      connected: () => connection("live"),
      closed(event) {
        clearTimeout(silence);
        connection((event as CloseEvent).code === 4403 ? "refused" : "offline");
      },
      error: () => connection("offline"),
      ping(received) {
        if (!received) silence = setTimeout(() => socket.terminate(), 2 * PING_MS);
      },
      pong: (received) => received && clearTimeout(silence),
    },
  });
  return new ApolloClient({
    cache: new InMemoryCache(),
    link: ApolloLink.split(
      ({ operationType }) => operationType === "subscription",
      new GraphQLWsLink(socket),
      retry.concat(new HttpLink({ uri: "/graphql", headers, fetch: impatient })),
    ),
  });
}
