"""Fan-out, its delay and its memory, and what live dashboards cost the writers."""

import time
from collections import defaultdict
from contextlib import asynccontextmanager
from statistics import median

from audience import Subscriber, audience, broadcast, received, tune_in
from harness import Table, add_all, figure, fresh, make_bins, memory, percentile, spread, verdict
from load import client, wrk
from peers.servers import Waitrow, add

EVENTS = "subscription($roles: [String!]) { events(filter: {roles: $roles}) { escalationId itemKey count } }"
DASHBOARD = [
    "subscription { queues { role pending oldestAt } }",
    'subscription($filter: Filter) { facetCounts(key: "bin", filter: $filter) { value count } }',
    "subscription($filter: Filter) { escalations(filter: $filter) { totalCount nodes { id count } } }",
]


async def run(bench):
    for row, measure in {
        "fan-out": fan_out,
        "paced": paced,
        "dashboards": dashboards,
        "memory": long_stream,
    }.items():
        if bench.wants(row):
            await measure(bench)


@asynccontextmanager
async def listening(system, count, different=False):
    """Subscribers to one bin's events, and a way to add to it. Different filters share no execution."""
    await system.make_bins(role := fresh("live"), 1)
    filters = [[role, f"other-{n}"] if different else [role] for n in range(count)]
    subscribers = [Subscriber(system.token, [(EVENTS, {"roles": roles})]) for roles in filters]
    async with client(system.server) as send, audience(system.server, subscribers):

        async def write(key):
            answer = await send(add(system, system.ADD, f"{role}-0", key))
            assert system.ADDED.encode() in answer, answer

        await tune_in(subscribers, write)
        yield subscribers, write


async def fan_out(bench):
    table = Table(
        "Every subscriber gets every event. Deliveries come from a burst. Delay is from sending a lone write "
        "until a client has its event, so it includes the commit.",
        *("Subscribers", "Filters", "Deliveries/s", "p50 ms", "p99 ms"),
    )
    async with Waitrow.open(bench) as system:
        for count in bench.size([1, 500, 5000], [1, 50]):
            for different in (False, True)[:count]:
                deliveries = bench.size(25_000 if different else 150_000, 500)
                async with listening(system, count, different) as (subscribers, write):
                    rate, _ = await broadcast(subscribers, write, min(deliveries // count, 3000), writers=16)
                    delays = []
                    for _ in range(max(3, min(deliveries // count // 5, 100))):
                        delays += (await broadcast(subscribers, write, 1))[1]
                filters = "all different" if different else "identical"
                table.row(count, filters, rate, median(delays) * 1000, percentile(delays, 0.99) * 1000)


async def paced(bench):
    count = bench.size(500, 50)
    async with Waitrow.open(bench) as system, listening(system, count) as (subscribers, write):
        _, delays = await broadcast(subscribers, write, bench.size(300, 25), writers=16, pace=50)
    p99 = percentile(delays, 0.99) * 1000
    table = Table(
        f"{count} identical subscribers at 50 events a second.", "p50 ms", "p99 ms", "p99 under 50 ms"
    )
    table.row(median(delays) * 1000, p99, "met" if p99 < 50 else "**missed**")


async def dashboards(bench):
    count, roles = bench.size(200, 10), [f"dock{n}" for n in range(10)]
    views = {"none": 0, f"{count} of 10 kinds": 10, f"{count}, all different": count}
    readings = defaultdict(list)
    async with Waitrow.open(bench) as system:
        for role in roles:
            await make_bins(system.engine, role, 50)
        await bench.settle(system.server.database_url)
        system.token = system.server.token(roles=roles)
        for name in bench.alternating(views):
            boards = [
                dashboard(system.server, n, roles, views[name]) for n in range(count if views[name] else 0)
            ]
            async with audience(system.server, boards):
                await received(boards, len(DASHBOARD))
                template = add(system, system.ADD, "dock@row@-0", fresh("key") + "-@serial@")
                _, rate = await wrk(
                    system.server, template, system.ADDED, seconds=bench.size(2, 1), rows=len(roles)
                )
                await received(boards, len(DASHBOARD) + 1)
                for board in boards:
                    board.take()
            readings[name].append(rate)
    table = Table(
        "Adds a second to ten roles. A dashboard is one socket, with three live queries on one role.",
        *("Dashboards open", "Adds/s", "Against none"),
    )
    for name, rates in readings.items():
        table.row(
            name,
            spread(rates),
            verdict(median(rates) / median(readings["none"]), least=0.8) if views[name] else "",
        )


def dashboard(server, n, roles, kinds):
    role = roles[n % len(roles)]
    filter = {"roles": [role], "statuses": ["PENDING"], "noneOf": [{"view": n % kinds}]}
    return Subscriber(
        server.token(f"user-{n}", watch=[role]), [(query, {"filter": filter}) for query in DASHBOARD]
    )


async def long_stream(bench):
    table = Table(
        "The server's memory, as one subscription goes on.", "Events delivered", "Resident MiB", "Seconds"
    )
    step, began = bench.size(10_000, 1000), time.monotonic()
    async with Waitrow.open(bench) as system:
        await system.make_bins(role := fresh("live"), 100)
        subscriber = Subscriber(system.token, [(EVENTS, {"roles": [role]})])
        async with audience(system.server, [subscriber]):
            await tune_in(
                [subscriber], lambda key: system.engine.accumulate({"signal_key": f"{role}-0"}, key)
            )
            for turn in range(1, bench.size(100, 3) + 1):
                by = {"signal_key": f"{role}-{turn - 1}"}
                await add_all(system.engine, ({"by": by, "item_key": f"{turn}-{n}"} for n in range(step)))
                await received([subscriber], step)
                keys = [key for key, _ in subscriber.take_keys()]
                assert keys == [f"{turn}-{n}" for n in range(step)], (
                    "An event was lost, repeated or reordered."
                )
                if turn in (1, 3, 10, 25, 50, 100):
                    table.row(
                        turn * step, figure(memory(system.server.process) / 2**20), time.monotonic() - began
                    )
