"""A live view reruns for every write that may change it, and for few others."""

import asyncio
import json
import random
from contextlib import AsyncExitStack, aclosing

import pytest

from support import until
from support.subscribers import subscriber
from waitrow.engine import Caller

VALUES = ["x", "y", 1, 1.0, 10**30, 1e30, True, None, ["x", 2], {"deep": ["y"]}]
FILTERS = [
    *({"facets": {"a": value}} for value in [*VALUES, [], ["x"], {}]),
    {"facets": {"a": "x", "b": "y"}},
    {"facets": {"a": "x", "accumulate_count": 1}},
    {"facets": {"accumulate_keys": ["k1"]}},
    {"facets": {"resolved_by": "boss"}},
    {"facets": {"a": 1}, "roles": ["bin"]},
    {"any_of": [{"a": "x"}, {"b": 1}]},
    {"any_of": [{"a": "x"}, {"accumulate_count": 0}]},
    {"none_of": [{"a": "x"}]},
    {"statuses": ["cancelled", "resolved"]},
    {"statuses": ["pending"], "entity": "e"},
    {"types": ["t"], "kinds": ["accumulator"]},
    {"owner": "ann"},
]


@pytest.fixture
async def watch(engine):
    """Gives the bell of a view, which nothing but the test clears."""
    everyone = engine.services.feed._audience.everyone
    async with AsyncExitStack() as stack:

        async def bell(reader, filter):
            others, changes = {*everyone}, reader.changes(roles=filter.get("roles"), matching=filter)
            await anext(await stack.enter_async_context(aclosing(changes)))
            [watcher] = everyone - others
            return watcher.bell

        yield bell


async def heard(engine):
    end = await engine.event_cursor()
    await until(lambda: engine.services.feed._cursor == end, interval=0.005)


@pytest.mark.slow
async def test_no_view_misses_a_change(engine, watch):
    boss, ann = (
        engine.acting_as(c) for c in (Caller(id="boss", admin=True), Caller(id="ann", roles=["bin"]))
    )
    views = [(reader, filter, await watch(reader, filter)) for reader in (boss, ann) for filter in FILTERS]
    pick, rows = random.Random(3).choice, []

    def facets():
        return {pick("aab"): pick([*VALUES, "x", "y"]) for _ in range(pick([1, 2]))}

    async def create():
        labels = {"entity": pick(["e", None]), "type": pick(["t", None]), "owner": pick(["ann", None])}
        made = await boss.create_escalation(
            role=pick(["bin", "dock"]), accumulate={}, metadata=facets(), **labels
        )
        rows.append({"id": made.escalation_id})

    writes = [
        create,
        *[lambda: boss.update_escalation(pick(rows[-3:]), {"metadata": facets()})] * 3,
        lambda: boss.update_escalation(pick(rows[-3:]), {"role": pick(["bin", "dock"])}),
        lambda: boss.accumulate(pick(rows[-3:]), pick(["k1", "k2"]), metadata=pick([None, facets()])),
        lambda: boss.remove_item(pick(rows[-3:]), "k1"),
        lambda: pick([boss.cancel_escalation, lambda by: boss.resolve_escalation(by, {})])(rows[-3:][0]),
    ]

    async def shown():
        pages = await asyncio.gather(*(reader.escalations(filter) for reader, filter, _ in views))
        return [[(row.id, row.version) for row in page.nodes] for page in pages]

    before, changed, spared = await shown(), 0, 0
    await create()
    for _ in range(40):
        for _ in range(pick([1, 3])):
            await pick(writes)()
        await heard(engine)
        after = await shown()
        for (_, filter, bell), old, new in zip(views, before, after, strict=True):
            assert bell.is_set() or old == new, filter
            changed, spared = changed + (old != new), spared + (not bell.is_set())
            bell.clear()
        before = after
    assert spared > changed > 100


async def test_a_write_rings_only_the_views_of_its_row(engine, watch):
    await engine.create_escalation(signal_key="bin", accumulate={}, metadata={"site": "main", "order": 1})
    bells = [await watch(engine, {"facets": {"site": "main", "order": n}}) for n in range(4)]
    await engine.accumulate({"signal_key": "bin"}, "a")
    await heard(engine)
    assert [bell.is_set() for bell in bells] == [False, True, False, False]
    bells[1].clear()
    await engine.update_escalation({"signal_key": "bin"}, {"metadata": {"order": 2}})
    await heard(engine)
    assert [bell.is_set() for bell in bells] == [False, True, True, False]


async def test_pruning_rings_every_view(engine, sql, watch, monkeypatch):
    await engine.cancel_escalation({"id": (await engine.create_escalation(entity="e")).escalation_id})
    bell = await watch(engine, {"entity": "e"})
    monkeypatch.setattr("waitrow.engine.events.tailer.PRUNING_SECONDS", 0)
    for age, rings in (3600, False), (0, True):
        await sql.execute("select waitrow.prune_settled($1, $2)", json.dumps({"namespace": "default"}), age)
        await engine.services.feed._notice_pruning()
        assert bell.is_set() == rings


async def test_a_view_follows_the_rows_that_its_items_contain(shared, tenant, token):
    await tenant.create_escalation(signal_key="pallet", role="dock", accumulate={}, metadata={"n": 1})
    await tenant.create_escalation(signal_key="box", role="bin", accumulate={})
    assert (await tenant.accumulate({"signal_key": "pallet"}, "box", contains={"signal_key": "box"})).ok
    query = """subscription { escalations(filter: {roles: ["dock"], facets: {n: 1}}) {
      nodes { items { nodes { contains { count } } } } } }"""
    async with subscriber("sse", shared, token(admin=True), query) as stream:
        for count in range(2):
            assert (await stream.next())["nodes"][0]["items"]["nodes"] == [{"contains": {"count": count}}]
            await tenant.accumulate({"signal_key": "box"}, "bag")
