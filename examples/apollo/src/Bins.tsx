// A live list: the server sends the whole answer, and again whenever it differs.

import { useSubscription } from "@apollo/client/react";
import { AddBag } from "./AddBag";
import { graphql } from "./generated";

const BINS = graphql(`
  subscription Bins {
    escalations(filter: { roles: ["bin"], kinds: [ACCUMULATOR], statuses: [PENDING] }) {
      nodes {
        id
        description
        count
        max
      }
    }
  }
`);

export function Bins() {
  const { data, error } = useSubscription(BINS);
  return (
    <section>
      <h1>Open bins</h1>
      {error && <p role="alert">{error.message}</p>}
      <ul>
        {data?.escalations.nodes.map((bin) => (
          <li key={bin.id}>
            <strong>{bin.description ?? bin.id}</strong> holds {bin.count}
            {bin.max != null && <progress value={bin.count ?? 0} max={bin.max} />}
            <AddBag binId={bin.id} />
          </li>
        ))}
      </ul>
    </section>
  );
}
