"""Writes that pick their row by a facet, beside an add by signal key."""

import time
from collections import defaultdict
from statistics import median

from harness import PAYLOAD, Table, crowd, fresh, make_bins, ok, spread, verdict
from waitrow.engine import Caller, Engine

BINS = 100
BASE = "Add by signal key"


def by_facet(name):
    return {"facet": {"key": "bin", "value": name}}


# Each takes the engine, the names of the bins, and a number used once.
WRITES = {
    BASE: lambda engine, bins, n: engine.accumulate({"signal_key": bins[n % BINS]}, f"a{n}", PAYLOAD),
    "Add by facet": lambda engine, bins, n: engine.accumulate(
        by_facet(bins[n % BINS]), f"{bins[0]}-{n}", PAYLOAD
    ),
    "Removal by facet": lambda engine, bins, n: engine.remove_item(
        by_facet(bins[n % BINS]), f"{bins[0]}-{n}"
    ),
    "claimNext by facet": lambda engine, bins, n: engine.claim_next({"facets": {"bin": bins[n]}}),
}


async def rate(write, engine, bins):
    async def one(n):
        ok(await write(engine, bins, n))

    began = time.perf_counter()
    await crowd(one, range(len(bins)))
    return len(bins) / (time.perf_counter() - began)


async def run(bench):
    readings = defaultdict(list)
    async with bench.database() as url, Engine.connect(url) as engine:
        for _ in range(bench.rounds):
            bins = await make_bins(engine, role := fresh("bins"), bench.size(5000, 300))
            await bench.settle(url)
            for name, write in WRITES.items():
                readings[name].append(
                    await rate(write, engine.acting_as(Caller(id="ann", roles=[role])), bins)
                )
    table = Table(
        "Through the engine, with 32 callers. Each facet value is on one row.",
        "Write",
        "Writes/s",
        "Against the add",
    )
    for name, taken in readings.items():
        ratio = median(taken) / median(readings[BASE])
        table.row(name, spread(taken), "" if name == BASE else verdict(ratio, least=0.7))
