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

ADMIN = Caller(admin=True)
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


def pages(filter=None, *order, namespace="default", deep=False):
    """An admin's full page. A field that starts with `-` descends. A deep page starts midway."""
    order_by = [{"field": field.lstrip("-"), "descending": field[0] == "-"} for field in order] or None

    async def search(engine, _):
        admin = engine.acting_as(Caller(admin=True, namespace=namespace))
        after = None
        if deep:
            middle = {"types": ["rare"]}
            after = (await admin.escalations(middle, order_by=order_by, first=9, include=())).end_cursor
        page = await admin.escalations(filter, order_by=order_by, first=15, after=after, include=())
        assert page.has_next_page, page

    return search


def reads(name, *arguments, caller=ADMIN, **options):
    async def search(engine, _):
        found = await getattr(engine.acting_as(caller), name)(*arguments, **options)
        assert getattr(found, "nodes", found), name

    return search


MAIN = {"site": "main"}
ORDERS = [
    sign + field for field in ("priority", "created_at", "expires_at", "settled_at") for sign in ("", "-")
]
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
    "No filter": pages(),
    "No filter, as a member": reads("escalations", caller=MEMBER),
    "No filter, as an owner": reads("escalations", caller=Caller(id="rare")),
    "A small namespace": pages(namespace="small"),
    "A small namespace, newest first": pages({}, "-created_at", namespace="small"),
    "A role's past": pages({"roles": ["small-0"], "statuses": ["cancelled"]}),
    "A rare status": pages({"statuses": ["expired"]}),
    "By entity": reads("escalations", {"entity": "entity-500"}),
    **{
        f"By {name}, {value}": pages({name: [value] if name.endswith("s") else value})
        for name in ("types", "subtypes", "assigned_to", "owner")
        for value in ("rare", "common")
    },
    "A selective range": pages({"ranges": [{"key": "order", "gte": 1000, "lt": 1100}]}),
    "A wide range": pages({"ranges": [{"key": "order", "gte": 0}]}),
    "A rare key": pages({"has_keys": ["rare"]}),
    "A common key": pages({"has_keys": ["site"]}),
    **{f"Ordered by {order}": pages({}, order) for order in ORDERS},
    **{f"A deep page, by {order}": pages({}, order, deep=True) for order in ORDERS},
    **{
        f"A queue, by {order}": pages({"roles": ["huge"], "statuses": ["pending"]}, order) for order in ORDERS
    },
    "facetKeys": reads("facet_keys"),
    "facetKeys, as a member": reads("facet_keys", caller=MEMBER),
    "queues": reads("queues"),
    "queues, as a member": reads("queues", caller=MEMBER),
    "workflows": reads("workflows"),
    "workflows that failed": reads("workflows", status="failed"),
    "workflows of a rare type": reads("workflows", type="rare"),
    "workflows of a small namespace": reads("workflows", caller=Caller(admin=True, namespace="small")),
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
    orders = {rows: [n for n in range(200, rows, 10) if n // 10 % 5 and n % 11] for rows in sizes}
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
