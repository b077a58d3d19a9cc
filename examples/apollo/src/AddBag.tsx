// A mutation. A refusal is an outcome in `data`; `error` is for faults, such as a lost connection.

import { useMutation } from "@apollo/client/react";
import { graphql } from "./generated";
import type { AddBagMutation } from "./generated/graphql";

const ADD_BAG = graphql(`
  mutation AddBag($binId: ID!, $bag: String!) {
    accumulate(by: { id: $binId }, itemKey: $bag) {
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

export function AddBag({ binId }: { binId: string }) {
  const [addBag, { data, error }] = useMutation(ADD_BAG, { errorPolicy: "all" });
  return (
    <form action={(form) => void addBag({ variables: { binId, bag: String(form.get("bag")) } })}>
      <input name="bag" aria-label="Bag" placeholder="Bag" required />
      <button>Add</button>
      <output>{error?.message ?? (data && explain(data.accumulate))}</output>
    </form>
  );
}
