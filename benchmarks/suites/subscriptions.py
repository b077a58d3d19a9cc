"""Fan-out, its delay and its memory, and what live dashboards cost the writers."""

import asyncio
import json
import socket
import time
from collections import defaultdict
from contextlib import asynccontextmanager
from statistics import median

import psutil

from audience import Subscriber, audience, broadcast, received, tune_in
from harness import Table, add_all, figure, fresh, make_bins, memory, percentile, spread, verdict
from load import client, wrk
from peers.drill import crowd
from peers.servers import Waitrow, add
from support.log import seed

EVENTS = "subscription($roles: [String!]) { events(filter: {roles: $roles}) { escalationId itemKey count } }"
DASHBOARD = [
    "subscription { queues { role pending oldestAt } }",
    'subscription($filter: Filter) { facetCounts(key: "bin", filter: $filter) { value count } }',
    "subscription($filter: Filter) { escalations(filter: $filter) { totalCount nodes { id count } } }",
]
BY_FACET = "subscription($filter: Filter) { escalations(filter: $filter) { totalCount nodes { id count } } }"


async def run(bench):
    for row, measure in {
        "fan-out": fan_out,
        "paced": paced,
        "lone": lone_write,
        "dashboards": dashboards,
        "unrelated": unrelated,
        "fresh": freshness,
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
        *("Subscribers", "Filters", "Deliveries/s", "p50 ms", "p99 ms", "Against identical"),
    )
    async with Waitrow.open(bench) as system:
        for count in bench.size([1, 500, 5000], [1, 50]):
            rates, deliveries = [], bench.size(150_000, 500)
            for different in (False, True)[:count]:
                async with listening(system, count, different) as (subscribers, write):
                    rate, _ = await broadcast(subscribers, write, min(deliveries // count, 3000), writers=16)
                    delays = []
                    for _ in range(max(3, min(deliveries // count // 5, 100))):
                        delays += (await broadcast(subscribers, write, 1))[1]
                filters = "all different" if different else "identical"
                rates.append(rate)
                against = verdict(rate / rates[0], least=0.7) if different else ""
                table.row(
                    count, filters, rate, median(delays) * 1000, percentile(delays, 0.99) * 1000, against
                )


async def paced(bench):
    count = bench.size(500, 50)
    async with Waitrow.open(bench) as system, listening(system, count) as (subscribers, write):
        _, delays = await broadcast(subscribers, write, bench.size(300, 25), writers=16, pace=50)
    p99 = percentile(delays, 0.99) * 1000
    table = Table(
        f"{count} identical subscribers at 50 events a second.", "p50 ms", "p99 ms", "p99 under 50 ms"
    )
    table.row(median(delays) * 1000, p99, "met" if p99 < 50 else "**missed**")


async def lone_write(bench):
    table = Table(
        "An add to a bin that nobody follows, sent as the first subscriber to another bin hears of an event.",
        *("Subscribers", "Filters", "p50 ms", "p90 ms"),
    )
    async with Waitrow.open(bench) as system:
        await make_bins(system.engine, "apart", 1)
        for count, different in (1, False), (bench.size(500, 50), False), (bench.size(500, 50), True):
            took = []
            async with listening(system, count, different) as (subscribers, write):
                system.token = system.server.token(admin=True)
                for _ in range(bench.size(60, 5)):
                    await write(fresh("key"))
                    while not any(each.frames for each in subscribers):
                        await asyncio.sleep(0)
                    took.append(blocking_add(system, add(system, system.ADD, "apart-0", fresh("key"))) * 1000)
                    await received(subscribers, 1)
                    for each in subscribers:
                        each.take()
                    await asyncio.sleep(0.02)
            table.row(
                count, "all different" if different else "identical", median(took), percentile(took, 0.9)
            )


def blocking_add(system, request):
    """Its seconds. Blocking keeps this process's own reading of the fan-out off the clock."""
    with socket.create_connection(("127.0.0.1", system.server.port), timeout=30) as connection:
        began, answer = time.perf_counter(), b""
        connection.sendall(request)
        while not answer.endswith(b"}}"):
            more = connection.recv(4096)
            assert more, answer
            answer += more
        assert system.ADDED.encode() in answer, answer
        return time.perf_counter() - began


def postgres_cpu(bench):
    """The seconds that each of the cluster's processes has run."""
    postmaster = psutil.Process(int((bench.cluster.data / "postmaster.pid").read_text().split()[0]))
    return {each.pid: sum(each.cpu_times()[:2]) for each in postmaster.children()}


async def unrelated(bench):
    rows, count, seconds = bench.size((300_000, 200, 20), (3_000, 20, 1))
    readings = defaultdict(list)
    async with Waitrow.open(bench) as system, client(system.server) as send:
        await seed(system.server.database_url, rows)
        await make_bins(system.engine, "apart", 1)
        system.token = system.server.token(admin=True)
        await bench.settle(system.server.database_url)
        for views in bench.alternating((0, count)):
            filters = [{"facets": {"order": n + 1}} for n in range(views)]
            boards = [Subscriber(system.token, [(BY_FACET, {"filter": each})]) for each in filters]
            async with audience(system.server, boards):
                await received(boards, 1)
                before = postgres_cpu(bench)
                for _ in range(5 * seconds):
                    assert system.ADDED.encode() in await send(
                        add(system, system.ADD, "apart-0", fresh("key"))
                    )
                    await asyncio.sleep(0.2)
                used = sum(now - before.get(pid, 0) for pid, now in postgres_cpu(bench).items())
            readings[views].append(1000 * used / seconds)
    table = Table(
        f"Postgres CPU in ms a second, with {rows:,} rows and 5 adds a second to a row that no view shows.",
        *("No views", f"{count} views by facet", "Against none"),
    )
    ratio = median(readings[count]) / max(median(readings[0]), 0.1)
    table.row(spread(readings[0]), spread(readings[count]), verdict(ratio, most=2))


async def freshness(bench):
    count, rate, seconds = bench.size((1000, 1000, 8), (20, 50, 1))
    table = Table(
        f"{count:,} views of one bin each, under {rate:,} adds a second. Delay is from add to view.",
        *("Bins written", "Adds/s", "p50 ms", "p99 ms", "p99 under 1 s"),
    )
    async with Waitrow.open(bench) as system, client(system.server) as send:
        system.token = system.server.token(admin=True)
        for written in count // 10, count:
            bins = await make_bins(system.engine, fresh("seen"), count)
            await bench.settle(system.server.database_url)
            boards = [
                Subscriber(system.token, [(BY_FACET, {"filter": {"facets": {"bin": b}}})]) for b in bins
            ]
            async with audience(system.server, boards):
                await received(boards, 1)
                sent, began = defaultdict(list), time.perf_counter()

                async def write(n, bins=bins[:written], sent=sent, began=began):
                    await asyncio.sleep(began + n / rate - time.perf_counter())
                    sent[bin := bins[n % len(bins)]].append(time.perf_counter())
                    assert system.ADDED.encode() in await send(add(system, system.ADD, bin, f"k{n}"))

                await crowd(write, range(rate * seconds), 32)
                reached = rate * seconds / (time.perf_counter() - began)
                delays = [
                    d for b, board in zip(bins, boards, strict=True) for d in await shown(board, sent[b])
                ]
            p99 = percentile(delays, 0.99)
            table.row(written, reached, median(delays) * 1000, p99 * 1000, "met" if p99 < 1 else "**missed**")


async def shown(board, sent):
    """How long each of a bin's adds took to show in its view's count."""
    delays = []
    while len(delays) < len(sent):
        await received([board], 1)
        for frame, at in board.take():
            [row] = json.loads(frame)["payload"]["data"]["escalations"]["nodes"]
            delays += [at - each for each in sent[len(delays) : row["count"]]]
    return delays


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
