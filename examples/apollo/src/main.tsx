import { ApolloProvider } from "@apollo/client/react";
import { createRoot } from "react-dom/client";
import { UnsettledScans } from "./AddBag";
import { Bins } from "./Bins";
import { connect } from "./client";
import { Events } from "./Events";
import { Status } from "./Status";

// A real app gets its token from its identity provider. A fragment is never sent to a server.
const token = new URLSearchParams(location.hash.slice(1)).get("token");

createRoot(document.getElementById("app")!).render(
  token ? (
    <ApolloProvider client={connect(token)}>
      <Status />
      <Bins />
      <UnsettledScans />
      <Events />
    </ApolloProvider>
  ) : (
    <p>
      Add the <code>#token=…</code> of the board's link from <code>waitrow demo</code> to this address.
    </p>
  ),
);
addEventListener("hashchange", () => location.reload());
