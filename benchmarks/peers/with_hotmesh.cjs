// HotMesh's side of with_hotmesh.py, on the connection pool that its README advises for throughput.
const { createInterface } = require("node:readline");
const { setTimeout } = require("node:timers/promises");
const { Client, Worker, workflow } = require("@hotmeshio/hotmesh");
const { Pool } = require("pg");

const [connectionString, ...parts] = process.argv.slice(2);
const connection = { class: new Pool({ connectionString, max: 40 }), options: {} };
const tell = (subject, value) => console.log("drill", JSON.stringify([subject, value ?? null]));

async function approval(id) {
  tell("parking", id);
  const answer = await workflow.waitFor(id);
  tell("woken", id);
  return answer;
}

async function assembly(id) {
  tell("parking", id);
  const answers = await Promise.all(parts.map((part) => workflow.waitFor(`${id}-${part}`)));
  tell("woken", id);
  return Object.fromEntries(parts.map((part, n) => [part, answers[n]]));
}

const client = new Client({ connection });
const handles = new Map();
const driver = {
  async start(workflowName, id) {
    const options = { taskQueue: "bench", workflowName, workflowId: id, args: [id], expire: 3600 };
    handles.set(id, await client.workflow.start(options));
  },
  resolve: (id, payload) => client.workflow.signal(id, payload),
  contribute: (id, part, payload) => client.workflow.signal(`${id}-${part}`, payload),
  // A signal sent before its wait is registered is dropped. A child job registers each wait in turn.
  async is_parked(id) {
    await setTimeout(50); // Exports are heavy, and asking without pause would slow the worker.
    const { state } = await handles.get(id).export();
    const child = await client.workflow.getHandle("bench", "approval", state.data.workflowId);
    const { transitions } = await child.export().catch(() => ({ transitions: [] }));
    const waits = transitions.filter(({ activity }) => activity === "collator_waiter");
    return waits.length >= (id.includes("assembly") ? parts.length : 1);
  },
  async result(id) {
    return (await handles.get(id).status()) <= 0 ? handles.get(id).result() : null;
  },
};

async function main() {
  for (const workflow of [approval, assembly]) {
    await (await Worker.create({ connection, taskQueue: "bench", workflow })).run();
  }
  for await (const line of createInterface({ input: process.stdin })) {
    const [number, method, args] = JSON.parse(line);
    driver[method](...args).then((answer) => tell(number, answer));
  }
  process.exit();
}

main();
