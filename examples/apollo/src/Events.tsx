// A stream that misses nothing: it starts from a cursor, which `resume` in client.ts keeps current.

import { useQuery, useSubscription } from "@apollo/client/react";
import { useState } from "react";
import { graphql } from "./generated";
import type { EventsSubscription } from "./generated/graphql";

// Without a first cursor, a connection lost before the first event would leave a gap.
const START = graphql(`
  query Start {
    eventCursor
  }
`);

const EVENTS = graphql(`
  subscription Events($after: String) {
    events(filter: { roles: ["bin"] }, after: $after) {
      cursor
      escalationId
      version
      kind
      itemKey
    }
  }
`);

type Event = EventsSubscription["events"];
const identity = (event: Event) => `${event.escalationId}:${event.version}`;

export function Events() {
  const [events, setEvents] = useState<Event[]>([]);
  const start = useQuery(START);
  const stream = useSubscription(EVENTS, {
    variables: { after: start.data?.eventCursor },
    skip: !start.data,
    fetchPolicy: "no-cache",
    onData({ data: { data } }) {
      if (data) setEvents((earlier) => [data.events, ...earlier].slice(0, 100));
    },
  });
  // CURSOR_EXPIRED arrives here too: after 7 days away, read the state afresh.
  const error = start.error ?? stream.error;
  return (
    <section aria-busy={start.loading}>
      <h2>Events</h2>
      {error && <p role="alert">{error.message}</p>}
      <ol>
        {events.map((event) => (
          <li key={identity(event)}>
            {event.kind} {event.itemKey}
          </li>
        ))}
      </ol>
    </section>
  );
}
