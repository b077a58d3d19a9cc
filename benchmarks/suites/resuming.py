"""What it costs the server to keep subscribers' places."""

from uuid import uuid4

import psutil

from audience import Subscriber, audience, broadcast, tune_in
from harness import Table, fresh
from load import client
from peers.servers import Waitrow, add

from .subscriptions import EVENTS


class Resending(Subscriber):
    """Draws its ids as graphql-ws does, so the server keeps its place."""

    def send(self, **message):
        super().send(**message | ({"id": str(uuid4())} if "id" in message else {}))


async def run(bench):
    count = bench.size(500, 50)
    table = Table(
        f"The server's CPU for each delivery to {count} identical subscribers, in microseconds.",
        *("Operation ids", "In a burst", "At 50 events/s", "At 1 event/s", "Deliveries/s in the burst"),
    )
    async with Waitrow.open(bench) as system, client(system.server) as send:
        for _ in range(bench.rounds):
            for name, kind in {"counted": Subscriber, "random, with places kept": Resending}.items():
                table.row(name, *await measure(bench, system, send, kind, count))


async def measure(bench, system, send, kind, count):
    await system.make_bins(role := fresh("live"), 1)
    subscribers = [kind(system.token, [(EVENTS, {"roles": [role]})]) for _ in range(count)]
    process, costs, rates = psutil.Process(system.server.process.pid), [], []

    async def write(key):
        assert system.ADDED.encode() in await send(add(system, system.ADD, f"{role}-0", key))

    async with audience(system.server, subscribers):
        await tune_in(subscribers, write)
        for events, pace in ((bench.size(600, 20), None), (bench.size(150, 10), 50), (bench.size(6, 2), 1)):
            before = sum(process.cpu_times()[:2])
            rates.append((await broadcast(subscribers, write, events, writers=16, pace=pace))[0])
            costs.append((sum(process.cpu_times()[:2]) - before) * 1e6 / (events * count))
    return *costs, rates[0]
