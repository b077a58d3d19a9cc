import { useReactiveVar } from "@apollo/client/react";
import { connection } from "./client";

const SAID = {
  connecting: "Connecting…",
  live: "Live",
  offline: "Offline. What you see may be out of date. Scans are sent when the connection returns.",
  refused: "Your token has expired or is not valid. Open a new link to sign in.",
};

export function Status() {
  const state = useReactiveVar(connection);
  return (
    <p id="status" role="status" className={state}>
      {SAID[state]}
    </p>
  );
}
