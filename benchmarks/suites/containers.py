"""What a series, a limit, exclusivity and GS1 keys cost an add, and a deep page of a manifest."""

import itertools
import time
from statistics import median

from biip.checksums import gs1_standard_check_digit

from harness import Table, add_all, figure, fresh, make_bins, ok, spread, verdict
from load import client, graphql
from peers.drill import crowd
from support.postgres import execute
from waitrow.engine import Engine

DESTINATIONS = 16
RULES = {"max": 30, "limits": {"kg": 20}, "exclusive": "parcels", "key_format": "GS1"}
PLAIN, KG = "Plain add", {"kg": 0.5}
SORT = {
    "write": "accumulate",
    "arguments": {
        "by": {"series": {"name": "bags", "key": "{ai.420}"}},
        "itemKey": "{sscc}",
        "payload": {"kg": "{kg}"},
    },
}
ADD = """mutation($by: Selector!, $key: String!) {
    accumulate(by: $by, itemKey: $key, payload: {kg: 0.5}) { ok } }"""
SCAN = 'mutation($code: String!) { scan(station: "sorter", code: $code) { ok } }'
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


async def ways(engine, post):
    """Each way of placing the parcel `code`, bound for destination `n`. Each gives whether it landed."""
    bins = await make_bins(engine, fresh("floor"), DESTINATIONS)
    ok(await engine.save_series("bags", {"role": "floor", "accumulate": RULES}, closes="0 18 * * *"))
    ok(await engine.save_station("sorter", "floor", [{"gs1": ["00"], "action": SORT}]))

    def plain(n, code):
        return {"signalKey": bins[n]}, f"P-{code}"

    def in_series(n, code):
        return {"series": {"name": "bags", "key": str(n)}}, f"]C100{code}"

    def label(n, code):
        return f"]C100{code}3103000500420{n}"

    async def python(write):
        return (await write).ok

    def add(by, key):
        return post(ADD, {"by": by, "key": key})

    return {
        ("Engine", PLAIN): lambda *parcel: python(engine.accumulate(*plain(*parcel), KG)),
        ("Engine", "GS1 add"): lambda *parcel: python(engine.accumulate(*in_series(*parcel), KG)),
        ("Engine", "GS1 scan"): lambda *parcel: python(engine.scan("sorter", label(*parcel))),
        ("GraphQL", PLAIN): lambda *parcel: add(*plain(*parcel)),
        ("GraphQL", "GS1 add"): lambda *parcel: add(*in_series(*parcel)),
        ("GraphQL", "GS1 scan"): lambda *parcel: post(SCAN, {"code": label(*parcel)}),
    }


async def rate(send, count):
    async def place(parcel):
        assert await send(*parcel), parcel

    parcels = [(n % DESTINATIONS, sscc()) for n in range(count)]
    began = time.perf_counter()
    await crowd(place, parcels)
    return count / (time.perf_counter() - began)


async def rates(bench, placed):
    async with bench.served() as (engine, server), client(server) as send:
        token = server.token(admin=True)

        async def post(query, variables):
            return b'"ok":true' in await send(graphql(query, variables, token))

        await execute(server.database_url, PLACE.format(keys=placed))
        sends = await ways(engine, post)
        await bench.settle(server.database_url)
        for each in sends.values():
            await rate(each, 200)
        found = {name: [] for name in sends}
        for name in bench.alternating(sends):
            found[name].append(await rate(sends[name], bench.size(6000, 200)))
        return found


async def scans(bench):
    sizes = bench.size([10_000, 1_000_000], [100, 1000])
    few, many = [await rates(bench, size) for size in sizes]
    table = Table(
        "Writes a second to 16 rows. GS1 writes go to a series with a limit, exclusivity and a deadline.",
        *(
            "Through",
            "Write",
            *(f"{size:,} placed" for size in sizes),
            "Against a plain add",
            "Many against few",
        ),
    )
    for way in few:
        against = verdict(median(few[way]) / median(few[way[0], PLAIN]), least=0.5) * (way[1] != PLAIN)
        growth = verdict(median(many[way]) / median(few[way]), least=0.9)
        table.row(*way, spread(few[way]), spread(many[way]), against, growth)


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
