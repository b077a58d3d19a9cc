// PostGraphile over postgraphile.sql, in production mode and with no sign-in.
const { createServer } = require("node:http");
const { postgraphile } = require("postgraphile");
const { makePgService } = require("postgraphile/adaptors/pg");
const { context, lambda, listen } = require("postgraphile/grafast");
const { grafserv } = require("postgraphile/grafserv/node");
const { PostGraphileAmberPreset } = require("postgraphile/presets/amber");
const { extendSchema } = require("postgraphile/utils");

const [connectionString, port] = process.argv.slice(2);
const parse = (text) => JSON.parse(text);

const events = extendSchema({
  typeDefs: `
    type Event { binId: Int!, itemKey: String!, count: Int! }
    extend type Subscription { events(role: String!): Event }`,
  objects: {
    Subscription: {
      plans: {
        events: {
          subscribePlan: (_, { $role }) =>
            listen(context().get("pgSubscriber"), $role, ($text) => lambda($text, parse, true)),
          plan: ($event) => $event,
        },
      },
    },
  },
});

async function main() {
  const app = postgraphile({
    extends: [PostGraphileAmberPreset],
    plugins: [events],
    disablePlugins: ["PgIndexBehaviorsPlugin"], // It would hide all but an index's first column.
    pgServices: [makePgService({ connectionString, schemas: ["public"], pubsub: true })],
    grafserv: { websockets: true, graphiql: false },
  });
  const server = createServer();
  await app.createServ(grafserv).addTo(server);
  await app.getSchema();
  server.listen(port, "127.0.0.1");
}

main();
