"""What an operation costs in statements, counted on a real database."""

import gc
import json

import pytest

from waitrow.engine import Caller
from waitrow.gql.execution.operations import Operations
from waitrow.gql.execution.request import Request
from waitrow.gql.settings import Settings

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
    operations, database, routines = Operations(Settings()), engine.services.database, []
    call = database.call

    async def counted(routine, *args, **options):
        routines.append(routine)
        return await call(routine, *args, **options)

    monkeypatch.setattr(database, "call", counted)

    async def run(query, **variables):
        routines.clear()
        operation = operations.prepare(Request(query, variables=variables))
        response = json.loads(await operation.run(engine.for_response(Caller(id="ann", admin=True))))
        assert "errors" not in response, response
        return response["data"], [
            r for r in routines if r.startswith(("read_", "search", "count_", "publish"))
        ]

    return run


async def test_a_nested_page_costs_the_same_statements_at_any_size(engine, run):
    await engine.save_form("bin", {"type": "object"})
    for n in range(20):
        await engine.create_escalation(signal_key=f"bin{n}", role="bin", accumulate={})
        await engine.create_escalation(signal_key=f"bag{n}", role="bag", accumulate={})
        await engine.reciprocal_add({"signal_key": f"bin{n}"}, f"key{n}", {"signal_key": f"bag{n}"})
    small, few = await run(PAGE, first=1, full=False)
    large, many = await run(PAGE, first=20)
    assert few == many == ["search", "read_items", "read_rows", "read_items", "publish", "read_histories"]
    assert "metadata" not in small["escalations"]["edges"][0]["node"]
    last = large["escalations"]["edges"][-1]["node"]
    assert list(last) == ["form", "metadata", "items", "history"]
    assert last["metadata"]["accumulate_keys"] == ["key19"] and last["form"] == {"version": 1}
    assert last["items"]["nodes"][0]["reciprocal"]["role"] == "bag"
    assert last["history"] == {"totalCount": 2, "nodes": [{"kind": "CREATED"}, {"kind": "UPDATED"}]}


async def test_the_event_cursor_is_taken_first(run):
    data, routines = await run("{ escalations { totalCount } eventCursor }")
    assert list(data) == ["escalations", "eventCursor"] and routines == ["publish", "search"]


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
    """graphql-core's own per-event executors share a memo that grows with every event."""
    await engine.create_escalation(role="r")
    [event] = (await engine.events()).nodes
    operation = Operations(Settings()).prepare(Request("subscription { events { escalation { id } } }"))
    context = operation.context(engine)
    await context.prefetch(operation.subscribed, [event])

    def objects_after(deliveries):
        for _ in range(deliveries):
            assert event.escalation_id in operation.deliver(context, event)
        gc.collect()
        return len(gc.get_objects())

    assert objects_after(10) + 100 > objects_after(2000)
