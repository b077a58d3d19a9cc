"""What an operation costs in statements, counted on a real database."""

import asyncio
import gc
import json

import pytest

from waitrow.engine import Caller
from waitrow.gql.execution.operations import Operations
from waitrow.gql.execution.request import Request
from waitrow.gql.execution.response import Response
from waitrow.gql.schema import build_schema
from waitrow.gql.settings import Settings

SCHEMA = build_schema()
PAGE = """query($first: Int!, $full: Boolean! = true) {
  escalations(first: $first, filter: {roles: ["bin"]}) { edges { node { ...Row } } }
}
fragment Row on Escalation {
  form { version } metadata @include(if: $full)
  items { totalCount nodes { itemKey reciprocal { role items { edges { node { itemKey } } } } } }
  history { totalCount nodes { kind } }
}"""


@pytest.fixture
def run(engine, monkeypatch):
    """Runs a query, and returns its data and the routines that it called."""
    operations, database, routines = Operations(Settings(), SCHEMA), engine.services.database, []
    call = database.call

    async def counted(routine, *args, **options):
        routines.append(routine)
        return await call(routine, *args, **options)

    monkeypatch.setattr(database, "call", counted)

    async def run(query, **variables):
        routines.clear()
        operation = operations.prepare(Request(query, variables=variables))
        response = json.loads(await operation.run(engine.for_response(Caller(id="ann", admin=True)), {}))
        assert "errors" not in response, response
        return response["data"], [r for r in routines if r in ("render", "publish")]

    return run


async def test_a_nested_page_costs_one_statement_at_any_size(engine, run):
    await engine.save_form("bin", {"type": "object"})
    for n in range(20):
        await engine.create_escalation(signal_key=f"bin{n}", role="bin", accumulate={})
        await engine.create_escalation(signal_key=f"bag{n}", role="bag", accumulate={})
        await engine.reciprocal_add({"signal_key": f"bin{n}"}, f"key{n}", {"signal_key": f"bag{n}"})
    small, few = await run(PAGE, first=1, full=False)
    large, many = await run(PAGE, first=20)
    assert few == many == ["publish", "render"]
    assert "metadata" not in small["escalations"]["edges"][0]["node"]
    last = large["escalations"]["edges"][-1]["node"]
    assert list(last) == ["form", "metadata", "items", "history"]
    assert last["metadata"]["accumulate_keys"] == ["key19"] and last["form"] == {"version": 1}
    assert last["items"]["nodes"][0]["reciprocal"]["role"] == "bag"
    assert last["history"] == {"totalCount": 2, "nodes": [{"kind": "CREATED"}, {"kind": "UPDATED"}]}


async def test_the_event_cursor_is_taken_first(run):
    data, routines = await run("{ escalations { totalCount } eventCursor }")
    assert list(data) == ["escalations", "eventCursor"] and routines == ["publish", "render"]


async def test_paging_visits_each_row_once(engine, run):
    ids = [(await engine.create_escalation(role="r")).escalation_id for _ in range(5)]
    query = """query($after: String) { escalations(first: 2, after: $after) {
      totalCount nodes { id } pageInfo { hasNextPage endCursor } } }"""
    seen, info = [], {"hasNextPage": True, "endCursor": None}
    while info["hasNextPage"]:
        page = (await run(query, after=info["endCursor"]))[0]["escalations"]
        seen, info = seen + [row["id"] for row in page["nodes"]], page["pageInfo"]
        assert page["totalCount"] == 5
    assert seen == ids


async def test_real_use_is_within_the_limits(run):
    for first in (50, 1000):
        items = "items(first: 100) { nodes { id itemKey payload at actor } }"
        query = f"{{ escalations(first: {first}) {{ nodes {{ id role metadata {items} }} }} }}"
        assert (await run(query))[0] == {"escalations": {"nodes": []}}


async def test_deliveries_leave_nothing_behind(engine):
    await engine.create_escalation(role="r")
    [event] = (await engine.events()).nodes
    operation = Operations(Settings(), SCHEMA).prepare(
        Request("subscription { events { escalation { id } } }")
    )
    context = Response(engine, operation.variables)
    await context.read_links(operation.subscribed, [event])

    def objects_after(deliveries):
        for _ in range(deliveries):
            assert event.escalation_id in operation.deliver(context, event)
        gc.collect()
        return len(gc.get_objects())

    assert objects_after(10) + 100 > objects_after(2000)


async def test_a_row_and_its_items_are_one_snapshot(engine, run):
    await engine.create_escalation(signal_key="bin", role="bin", accumulate={})
    query = """{ escalation(by: {signalKey: "bin"}) {
      count metadata items(first: 1000) { totalCount nodes { itemKey } } } }"""

    async def add():
        for n in range(300):
            await engine.accumulate({"signal_key": "bin"}, f"bag-{n}")

    adding, counts = asyncio.create_task(add()), set()
    while not adding.done():
        found = (await run(query))[0]["escalation"]
        keys = [item["itemKey"] for item in found["items"]["nodes"]]
        assert found["count"] == found["items"]["totalCount"] == len(keys)
        assert found["metadata"]["accumulate_keys"] == keys
        counts.add(len(keys))
    assert len(counts) > 1


async def test_a_connection_keeps_few_statements(engine, sql):
    async with sql.transaction():
        for n in range(130):
            operation = Operations(Settings(), SCHEMA).prepare(Request(f"{{ queues {{ a{n}: role }} }}"))
            assert await operation.run(engine.within(sql), {}) == b'{"data":{"queues":[]}}'
    assert await sql.fetchval("select count(*) from pg_prepared_statements where name like 'waitrow%'") == 100


async def test_every_part_of_a_connection(engine, run):
    for n in range(3):
        await engine.create_escalation(role="r", priority=n)
    query = """query($first: Int!, $after: String) { escalations(first: $first, after: $after) {
      __typename totalCount edges { __typename cursor node { priority } }
      pageInfo { __typename hasNextPage hasPreviousPage startCursor endCursor } } }"""
    edges = (await run(query, first=3))[0]["escalations"]["edges"]
    cursors = [None, *(edge["cursor"] for edge in edges)]
    for start in range(4):
        for first in range(4):
            shown = edges[start : start + first]
            assert (await run(query, first=first, after=cursors[start]))[0]["escalations"] == {
                "__typename": "EscalationConnection",
                "totalCount": 3,
                "edges": shown,
                "pageInfo": {
                    "__typename": "PageInfo",
                    "hasNextPage": start + first < 3,
                    "hasPreviousPage": start > 0,
                    "startCursor": shown[0]["cursor"] if shown else None,
                    "endCursor": shown[-1]["cursor"] if shown else None,
                },
            }
