"""What a series, a limit, exclusivity and GS1 keys cost an add, and a deep page of a manifest."""

import itertools
import time
from statistics import median

from biip.checksums import gs1_standard_check_digit

from harness import Table, add_all, figure, fresh, make_bins, ok, spread, verdict
from peers.drill import crowd
from support.postgres import execute
from waitrow.engine import Engine

DESTINATIONS = 16
RULES = {"max": 30, "limits": {"kg": 20}, "exclusive": "parcels", "key_format": "GS1"}
# Closed bags of 25, copied in: scanning a million would take minutes. The x keeps their keys from the scans'.
PLACE = """
with bags as (
  insert into waitrow.escalations (
    namespace, kind, status, role, priority, count, arrivals, bytes, resolve_at_max, replaces,
    partial_on_timeout, wake_on_flag, created_at, updated_at, settled_at, metadata, envelope, rules)
  select 'default', 'accumulator', 'resolved', 'floor', 5, 25, 25, 0, true, false, false, false,
         now(), now(), now(), '{{"series": "bags"}}', '{{}}', '{{"exclusive": "parcels"}}'
  from generate_series(1, {keys} / 25) returning id),
placed as (
  insert into waitrow.items (escalation_id, key, position, size, at, payload)
  select id, '34012345' || lpad((random() * 1e10)::bigint::text, 10, '0') || 'x', n, 0, now(), '{{"kg": 0.5}}'
  from bags, generate_series(1, 25) n on conflict do nothing returning key, escalation_id)
insert into waitrow.placements
select key, 'parcels', 'default', escalation_id from placed on conflict do nothing
"""
_serials = itertools.count()


def sscc():
    digits = f"34012345{next(_serials) * 7_654_321 % 10**9:09}"  # Spread over the keys that are there.
    return f"{digits}{gs1_standard_check_digit(digits)}"


async def ways(engine):
    """Each way of placing the parcel `code`, bound for destination `n`."""
    bins = await make_bins(engine, fresh("floor"), DESTINATIONS)
    await engine.save_series("bags", {"role": "floor", "accumulate": RULES}, closes="0 18 * * *")
    sort = {
        "by": {"series": {"name": "bags", "key": "{ai.420}"}},
        "itemKey": "{sscc}",
        "payload": {"kg": "{kg}"},
    }
    await engine.save_station(
        "sorter", "floor", [{"gs1": ["00"], "action": {"write": "accumulate", "arguments": sort}}]
    )
    return {
        "Plain add": lambda n, code: engine.accumulate({"signal_key": bins[n]}, f"P-{code}", {"kg": 0.5}),
        "GS1 add to a series": lambda n, code: engine.accumulate(
            {"series": {"name": "bags", "key": str(n)}}, f"]C100{code}", {"kg": 0.5}
        ),
        "GS1 scan to a series": lambda n, code: engine.scan("sorter", f"]C100{code}3103000500420{n}"),
    }


async def rate(send, count):
    async def place(parcel):
        ok(await send(*parcel))

    parcels = [(n % DESTINATIONS, sscc()) for n in range(count)]
    began = time.perf_counter()
    await crowd(place, parcels)
    return count / (time.perf_counter() - began)


async def rates(bench, placed):
    async with bench.database() as url, Engine.connect(url) as engine:
        await execute(url, PLACE.format(keys=placed))
        sends = await ways(engine)
        await bench.settle(url)
        for send in sends.values():
            await rate(send, 200)
        found = {name: [] for name in sends}
        for name in bench.alternating(sends):
            found[name].append(await rate(sends[name], bench.size(6000, 200)))
        return found


async def scans(bench):
    sizes = bench.size([10_000, 1_000_000], [100, 1000])
    few, many = [await rates(bench, size) for size in sizes]
    table = Table(
        "Writes a second through the engine, to 16 bins or keys of a series with a limit and exclusivity.",
        *("Write", *(f"{size:,} placed" for size in sizes), "Against a plain add", "Many against few"),
    )
    for name in few:
        against = verdict(median(few[name]) / median(few["Plain add"]), least=0.5) * (name != "Plain add")
        growth = verdict(median(many[name]) / median(few[name]), least=0.9)
        table.row(name, spread(few[name]), spread(many[name]), against, growth)


async def manifest(bench):
    async with bench.database() as url, Engine.connect(url) as engine:
        [truck] = [{"signal_key": name} for name in await make_bins(engine, "truck", 1)]
        bags = await make_bins(engine, "bag", bench.size(2000, 10), items=30)
        await add_all(
            engine, ({"by": truck, "item_key": bag, "contains": {"signal_key": bag}} for bag in bags)
        )
        await bench.settle(url)
        times, page = [], None
        while page is None or page.has_next_page:
            began = time.perf_counter()
            page = await engine.manifest(truck, after=page and page.end_cursor)
            times.append(1000 * (time.perf_counter() - began))
    table = Table("A manifest's pages of 100, in ms.", "Parcels", "First ten", "Last ten")
    table.row(figure(30 * len(bags)), median(times[:10]), median(times[-10:]))


async def run(bench):
    for row in (scans, manifest):
        if bench.wants(row.__name__):
            await row(bench)
