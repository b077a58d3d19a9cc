// A mutation. A refusal is an outcome in `data`; only a fault, such as an expired token, throws.

import { makeVar } from "@apollo/client";
import { useApolloClient, useReactiveVar } from "@apollo/client/react";
import { type FormEvent, useState } from "react";
import { graphql } from "./generated";
import type { AddBagMutation } from "./generated/graphql";

const ADD_BAG = graphql(`
  mutation AddBag($binId: ID!, $bag: String!, $key: String!) {
    accumulate(by: { id: $binId }, itemKey: $bag, idempotencyKey: $key) {
      ok
      outcome
      message
      remaining
    }
  }
`);

function explain({ outcome, message, remaining }: AddBagMutation["accumulate"]) {
  switch (outcome) {
    case "ACCEPTED":
      return remaining == null ? "Added." : `Added. Room for ${remaining} more.`;
    case "COMPLETED":
      return "Added, and the bin is complete.";
    case "DUPLICATE_ITEM":
      return "That bag is already in this bin.";
    case "FULL":
    case "ALREADY_RESOLVED":
      return "This bin takes no more. Use the next one.";
    default:
      return message; // Every refusal has one that names its cause.
  }
}

type Scan = { key: string; bag: string; problem?: string | null };

/** Scans that are unanswered or were refused. They are kept here, since a bin leaves the page once it is full. */
const unsettled = makeVar<Scan[]>([]);
const forget = (scan: Scan) => unsettled(unsettled().filter(({ key }) => key !== scan.key));
let queue = Promise.resolve();

addEventListener("beforeunload", (event) => unsettled().some((scan) => !scan.problem) && event.preventDefault());

export function AddBag({ binId }: { binId: string }) {
  const client = useApolloClient();
  const [said, say] = useState<string | null>();

  async function send(scan: Scan) {
    let problem;
    try {
      const { data } = await client.mutate({ mutation: ADD_BAG, variables: { binId, ...scan } });
      say(explain(data!.accumulate));
      if (data!.accumulate.ok) return void forget(scan);
      problem = explain(data!.accumulate);
    } catch (error) {
      say((problem = (error as Error).message));
    }
    unsettled(unsettled().map((each) => (each === scan ? { ...scan, problem } : each)));
  }

  // A scanner types the next code at once, so the box is emptied before anything is awaited.
  function submit(event: FormEvent<HTMLFormElement>) {
    event.preventDefault();
    const bag = String(new FormData(event.currentTarget).get("bag")).trim();
    event.currentTarget.reset();
    if (!bag) return;
    const scan = { bag, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    unsettled([...unsettled(), scan]);
    queue = queue.then(() => send(scan));
  }

  return (
    <form onSubmit={submit}>
      <input name="bag" aria-label="Bag" placeholder="Bag" autoComplete="off" required />
      <button>Add</button>
      <output>{said}</output>
    </form>
  );
}

export function UnsettledScans() {
  return (
    <section id="scans" aria-live="polite">
      {useReactiveVar(unsettled).map((scan) => (
        <p key={scan.key}>
          <strong>{scan.bag}</strong> {scan.problem ? `was not added. ${scan.problem} ` : "is being sent…"}
          {scan.problem && <button onClick={() => forget(scan)}>Dismiss</button>}
        </p>
      ))}
    </section>
  );
}
