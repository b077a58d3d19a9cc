// A stream that misses nothing: it starts from a cursor, and the server keeps its place from there on.

import { useQuery, useSubscription } from "@apollo/client/react";
import { useState } from "react";
import { graphql } from "./generated";
import type { EventsSubscription } from "./generated/graphql";

// Without a first cursor, it would start only once the server has set it up.
const START = graphql(`
  query Start {
    eventCursor
  }
`);

const EVENTS = graphql(`
  subscription Events($after: String) {
    events(filter: { roles: ["bin"] }, after: $after) {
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
      if (!data) return;
      // After a crash, the last few seconds come again.
      const isRepeat = (event: Event) => identity(event) === identity(data.events);
      setEvents((earlier) => (earlier.some(isRepeat) ? earlier : [data.events, ...earlier].slice(0, 100)));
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
