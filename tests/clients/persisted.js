// Asks twice through each library's persisted queries. Prints the answers, and what each request held.
// Usage: persisted.js URL TOKEN
import { createHash, randomUUID } from "node:crypto";
import { ApolloClient, gql, HttpLink, InMemoryCache } from "@apollo/client";
import { PersistedQueryLink } from "@apollo/client/link/persisted-queries";
import { Client, fetchExchange } from "@urql/core";
import { persistedExchange } from "@urql/exchange-persisted";

const [url, token] = process.argv.slice(2);
const headers = { Authorization: `Bearer ${token}` };
const sha256 = (text) => createHash("sha256").update(text).digest("hex");
let sent;

function watched(address, options) {
  const query = options.body ? JSON.parse(options.body).query : new URL(address).searchParams.get("query");
  sent.push(`${options.method} ${query ? "text" : "hash"}`);
  return fetch(address, options);
}

function apollo(useGETForHashedQueries) {
  const http = new HttpLink({ uri: url, headers, fetch: watched });
  const link = new PersistedQueryLink({ sha256, useGETForHashedQueries }).concat(http);
  const client = new ApolloClient({ link, cache: new InMemoryCache() });
  return (query) => client.query({ query: gql(query), fetchPolicy: "no-cache" });
}

function urql(preferGetForPersistedQueries) {
  const exchanges = [persistedExchange({ preferGetForPersistedQueries }), fetchExchange];
  const client = new Client({ url, exchanges, fetch: watched, fetchOptions: { headers }, preferGetMethod: false });
  return (query) => client.query(query, {}).toPromise();
}

for (const ask of [apollo(false), apollo(true), urql(false), urql(true)]) {
  sent = [];
  const query = `query Q${randomUUID().slice(0, 8)} { me { id } }`;
  const ids = [(await ask(query)).data.me.id, (await ask(query)).data.me.id];
  console.log(JSON.stringify({ ids, sent }));
}
