"""What a client of 0.1.0 still holds after an upgrade: idempotency keys, early writes and cursors."""

import json
from contextlib import aclosing
from pathlib import Path

import pytest
from releases import calls_0_1_0 as calls
from releases.calls_0_1_0 import ODD, key

from support.postgres import execute
from waitrow.engine import Engine

HERE = Path(__file__).parent
RECORDED = json.loads((HERE / "0.1.0-calls.json").read_text())
EMPTY = """do $$ begin execute (
  select 'truncate ' || string_agg('waitrow.' || tablename, ', ') from pg_tables
  where schemaname = 'waitrow' and tablename <> 'ledger'); end $$"""


@pytest.fixture
async def engine(empty_database_url):
    schema, data = ((HERE / name).read_text() for name in ("0.1.0.sql", "0.1.0-calls.sql"))
    await execute(empty_database_url, schema, EMPTY, data)
    async with Engine.connect(empty_database_url, timers=False) as engine:
        yield engine


async def test_a_retry_of_each_write_replays(engine):
    end = await engine.event_cursor()
    for name, write in calls.writes(engine).items():
        result = await write(name)
        assert result.replayed, (name, result)
        assert calls.summary(result) == RECORDED["answers"][name]
    assert await engine.event_cursor() == end


async def test_held_writes_land_with_their_senders_rights_and_options(engine):
    waits = {
        "late-single": {},
        "late-batch": {"batch": ["a", "b"]},
        "late-bin": {"accumulate": {}},
        "late-claim": {},
        "late-office": {"role": "office"},
    }
    outcomes = {}
    for name, options in waits.items():
        assert (await engine.create_escalation(signal_key=name, **{"role": "floor"} | options)).ok
        outcomes[name] = [held.outcome for held in await engine.acting_as(calls.ANN).held_writes(name)]
    assert outcomes == {
        "late-single": ["resolved"],
        "late-batch": ["accepted"],
        "late-bin": ["accepted", "invalid"],
        "late-claim": ["claim-required"],
        "late-office": ["not-found"],
    }
    single = await engine.escalation(key("late-single"))
    assert single.resolver_payload.items() >= ODD.items()
    assert (single.metadata["seen"], single.metadata["resolved_by"]) == (True, "ann")
    for name, item_key in [("late-batch", "a"), ("late-bin", "early")]:
        [item] = (await engine.items(key(name))).nodes
        assert (item.item_key, item.payload, item.actor) == (item_key, ODD, "ann")
        assert (await engine.escalation(key(name))).metadata["seen"]


async def test_page_cursors_continue(engine):
    for name, listing in calls.listings(engine, RECORDED["answers"]["add"]["escalation_id"]).items():
        page = RECORDED["pages"][name]
        assert [*map(calls.name_of, (await listing(after=page["after"])).nodes)] == page["rest"] != [], name


async def test_an_event_cursor_resumes(engine):
    created = await engine.create_escalation()
    async with aclosing(engine.follow(after=RECORDED["cursor"])) as events:
        assert [(await anext(events)).cursor for _ in RECORDED["events"]] == RECORDED["events"]
        assert (await anext(events)).escalation_id == created.escalation_id
