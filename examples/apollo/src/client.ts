import { ApolloClient, ApolloLink, CombinedGraphQLErrors, HttpLink, InMemoryCache } from "@apollo/client";
import { RetryLink } from "@apollo/client/link/retry";
import { GraphQLWsLink } from "@apollo/client/link/subscriptions";
import { createClient } from "graphql-ws";
import { tap } from "rxjs";

const PASSING = ["UNAVAILABLE", "TOO_SLOW"];

/** Subscribes again after a lost connection, or an error that passes. */
const reconnect = new RetryLink({
  delay: { initial: 300, max: 5000 },
  attempts: (_count, _operation, error) =>
    !CombinedGraphQLErrors.is(error) || PASSING.includes(String(error.errors[0].extensions?.code)),
});

/** Moves `$after` to each event's cursor, so that a retry resumes where the stream broke off. */
const resume = new ApolloLink((operation, forward) =>
  forward(operation).pipe(
    tap(({ data }) => {
      const event = data?.events as { cursor?: string } | undefined;
      if (event?.cursor) operation.variables = { ...operation.variables, after: event.cursor };
    }),
  ),
);

export function connect(token: string) {
  const headers = { Authorization: `Bearer ${token}` };
  const socket = createClient({
    url: `${location.origin.replace(/^http/, "ws")}/graphql`,
    connectionParams: headers,
    // Its own retry would resend the first cursor, and replay everything since.
    retryAttempts: 0,
  });
  return new ApolloClient({
    cache: new InMemoryCache(),
    link: ApolloLink.split(
      ({ operationType }) => operationType === "subscription",
      ApolloLink.from([reconnect, resume, new GraphQLWsLink(socket)]),
      new HttpLink({ uri: "/graphql", headers }),
    ),
  });
}
