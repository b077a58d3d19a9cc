"""Whether reading the event log costs the same when it is short and when it is long."""

import time
from collections import defaultdict
from contextlib import AsyncExitStack
from statistics import median

from harness import Table, progress, spread, verdict
from support.log import ADMIN, BUSY, PAGES, seed
from waitrow.engine import Engine


def page(caller, filter, length):
    async def read(engine):
        assert len((await engine.acting_as(caller).events(filter)).nodes) == length

    return read


def activity(caller, bucket, **more):
    async def read(engine):
        entries = await engine.acting_as(caller).activity(window="7d", bucket=bucket, **more)
        assert any(entry.added for entry in entries)

    return read


READS = {f"Events: {name}": page(*case) for name, case in PAGES.items()} | {
    "Activity: 7 days by the hour": activity(ADMIN, "1h"),
    "Activity: a member's, by the day": activity(BUSY, "1d"),
    "Activity: by role": activity(ADMIN, "1h", group_by="role"),
    "Activity: by actor": activity(ADMIN, "1d", group_by="actor"),
    "Activity: 7 days by the quarter hour": activity(ADMIN, "15m"),
}


async def timing(read, engine):
    took = []
    for _ in range(15):
        began = time.perf_counter()
        await read(engine)
        took.append(time.perf_counter() - began)
    return median(took) * 1000


async def run(bench):
    if not (names := list(filter(bench.wants, READS))):
        return
    small, large = sizes = bench.size((100_000, 1_000_000), (3_000, 30_000))
    table = Table(
        "One caller's median time in ms, through the engine. Rows span six days, with three events each.",
        *("Read", f"{small:,} rows", f"{large:,} rows", "Large against small"),
    )
    async with AsyncExitStack() as stack:
        engines = {}
        for rows in sizes:
            url = await stack.enter_async_context(bench.database())
            engines[rows] = await stack.enter_async_context(Engine.connect(url, timers=False))
            progress(f"Seeding {rows:,} rows")
            await seed(url, rows)
            await bench.settle(url)
        for name in names:
            readings = defaultdict(list)
            for rows in bench.alternating(sizes):
                readings[rows].append(await timing(READS[name], engines[rows]))
            ratio = median(readings[large]) / median(readings[small])
            table.row(name, spread(readings[small]), spread(readings[large]), verdict(ratio, most=2))
