"""Whether finding work costs the same in a small table and a large one."""

import random
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median

from harness import Table, ok, progress, spread, verdict
from support.postgres import execute
from waitrow.engine import Caller, Engine

MEMBER = Caller(id="ann", roles=("huge", "small-0"))


def finds(count, filter):
    """`filter` takes the order number of a pending row of the role `huge`."""

    async def search(engine, order):
        page = await engine.escalations({"statuses": ["pending"], **filter(order)})
        assert len(page.nodes) == count, f"{filter(order)} found {len(page.nodes)} rows"

    return search


def claims(filter):
    async def claim(engine, _):
        id = ok(await engine.claim_next(filter)).escalation_id
        return lambda: engine.release_escalation({"id": id})

    return claim


async def selects(engine, order):
    row = await engine.escalation({"facet": {"key": "order", "value": order}})
    assert row.signal_key == f"bin-{order}", row


MAIN = {"site": "main"}
SEARCHES = {
    "Queue page, the huge role": finds(50, lambda _: {"roles": ["huge"]}),
    "Queue page, a small role": finds(50, lambda _: {"roles": ["small-0"]}),
    "Queue page, all my roles": finds(50, lambda _: {}),
    "Queue page, the common facet": finds(50, lambda _: {"roles": ["huge"], "facets": MAIN}),
    "Facet lookup": finds(1, lambda order: {"facets": {"order": order}}),
    "Facet lookup, with the common facet": finds(1, lambda order: {"facets": {"order": order, **MAIN}}),
    "Facet selector": selects,
    "Which bin holds this key": finds(1, lambda order: {"facets": {"accumulate_keys": [f"bag-{order}"]}}),
    "claimNext, the huge role": claims({"roles": ["huge"]}),
    "claimNext, a small role": claims({"roles": ["small-0"]}),
    "claimNext, the common facet": claims({"roles": ["huge"], "facets": MAIN}),
}


async def seeded(bench, stack, rows):
    url = await stack.enter_async_context(bench.database())
    engine = await stack.enter_async_context(Engine.connect(url))
    progress(f"Seeding {rows:,} rows")
    await execute(url, f"set bench.rows = {rows}", Path(__file__).with_suffix(".sql").read_text())
    await bench.settle(url)
    return engine.acting_as(MEMBER)


async def timing(search, engine, orders):
    """The median in ms, after ten calls: Postgres considers a generic plan from the sixth."""
    took = []
    for order in orders:
        began = time.perf_counter()
        undo = await search(engine, order)
        took.append(time.perf_counter() - began)
        if undo:
            ok(await undo())
    return median(took[10:]) * 1000


async def run(bench):
    if not (names := list(filter(bench.wants, SEARCHES))):
        return
    small, large = sizes = 10_000, bench.size(1_000_000, 20_000)
    table = Table(
        "One caller's median time in ms, through the engine. A tenth of the rows are pending, "
        "80% have one role and 91% share one facet value.",
        *("Search", f"{small:,} rows", f"{large:,} rows", "Large against small"),
    )
    orders = {rows: [n for n in range(0, rows, 10) if n // 10 % 5 and n % 11] for rows in sizes}
    pick = random.Random(0).sample
    async with AsyncExitStack() as stack:
        engines = {rows: await seeded(bench, stack, rows) for rows in sizes}
        for name in names:
            readings = defaultdict(list)
            for rows in bench.alternating(sizes):
                sample = pick(orders[rows], bench.size(50, 15))
                readings[rows].append(await timing(SEARCHES[name], engines[rows], sample))
            ratio = median(readings[large]) / median(readings[small])
            table.row(name, spread(readings[small]), spread(readings[large]), verdict(ratio, most=2))
