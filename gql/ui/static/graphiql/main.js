// GraphiQL, signed in with the board's token and opened on the tour.

import { OWN_SIGN_IN, token } from "../board/lib/session.js";
import { keepStreaming } from "./stream.js";

const { GraphiQL, React, ReactDOM, graphqlWs } = window;
const ENDPOINT = location.origin + location.pathname;
const NOT_SIGNED_IN = `# You are not signed in. Open the link that "waitrow demo"
# prints, or put a token from "waitrow token" (for the
# demo, add --demo) under Headers:
# {"Authorization": "Bearer <token>"}

`;
const signedInWith = token();
addEventListener("hashchange", () => token() !== signedInWith && location.reload());

/** The page's token, unless the Headers editor gives another. */
function authorized(typed) {
  const headers = new Headers(typed ?? {});
  if (signedInWith && !headers.has("Authorization")) headers.set("Authorization", `Bearer ${signedInWith}`);
  return headers;
}

// GraphiQL's own reading of the editor lags a change of tab, so a quick press would get the last tab's.
function definition({ query, operationName }) {
  const { parse, getOperationAST } = GraphiQL.GraphQL;
  try {
    return getOperationAST(parse(query), operationName) ?? getOperationAST(parse(query));
  } catch {
    return null; // The server reports the syntax error.
  }
}

function fetcher(asked, { headers: typed } = {}) {
  const headers = authorized(typed);
  const chosen = definition(asked);
  const operation = { ...asked, operationName: chosen?.name?.value };
  if (chosen?.operation === "subscription") {
    const connectionParams = { Authorization: headers.get("Authorization") };
    const client = graphqlWs.createClient({ url: ENDPOINT.replace(/^http/, "ws"), connectionParams });
    return keepStreaming(client, operation);
  }
  headers.set("Content-Type", "application/json");
  return fetch(ENDPOINT, { method: "POST", headers, body: JSON.stringify(operation) }).then((answer) =>
    answer.json(),
  );
}

async function start() {
  const tour = await (await fetch(new URL("tour.graphql", import.meta.url))).text();
  const hint = signedInWith || OWN_SIGN_IN ? "" : NOT_SIGNED_IN;
  const defaultTabs = tour
    .split("\n# ---\n")
    .map((query, index) => ({ query: index ? query : hint + query }));
  localStorage["graphiql:editorFlex"] ??= "1.5"; // room for the tour's comments
  const logo = React.createElement(
    GraphiQL.Logo,
    null,
    React.createElement("a", { href: "./", className: "board-link" }, "Board"),
  );
  ReactDOM.createRoot(document.getElementById("graphiql")).render(
    React.createElement(GraphiQL, { fetcher, defaultTabs, defaultEditorToolsVisibility: false }, logo),
  );
}

if (GraphiQL && graphqlWs) await start();
else {
  document.getElementById("graphiql").hidden = true;
  document.getElementById("unavailable").hidden = false;
}
