"""What 0.1.0 stored under untidy keys stays reachable and whole."""

import asyncpg
import pytest
from releases.upgrading import restore

from support.rows import held_keys, key, member, row
from waitrow.engine import conditional, workflow
from waitrow.engine.calls.commands import digest
from waitrow.engine.core.keys import UNSEEN
from waitrow.engine.testing.harness import Harness
from waitrow.engine.workflows.hosts import shape_of

pytestmark = pytest.mark.slow

ROW = """insert into waitrow.escalations (
    namespace, signal_key, role, kind, count, max, arrivals, version, priority, bytes, resolve_at_max,
    replaces, partial_on_timeout, wake_on_flag, created_at, updated_at, metadata, envelope)
  values ('default', $1, $2, $3, $4, $5, coalesce($4, 0), 1, 5, 9999, true, false, false, false,
          now(), now(), '{}', '{}')
  returning id"""
ITEMS = """insert into waitrow.items (escalation_id, key, position, size, at)
  select $1, key, n, 1, now() from unnest($2::text[]) with ordinality k (key, n)"""


@pytest.fixture
async def old(empty_database_url):
    """A connection to a database of 0.1.0."""
    await restore(empty_database_url, "0.1.0")
    connection = await asyncpg.connect(empty_database_url)
    yield connection
    connection.terminate()


async def test_rows_and_items(old, empty_database_url):
    ids = {
        k: str(await old.fetchval(ROW, k, "desk\n", "single", None, None)) for k in ["k", "k\r\n", " only"]
    }
    stored = ["BAG-1", "BAG-1\r\n", " ", "cafe\u0301", *(f"{n}{each}" for n, each in enumerate(UNSEEN[1:]))]
    await old.execute(ITEMS, await old.fetchval(ROW, "b", "desk", "accumulator", len(stored), None), stored)
    for role, schema in [("desk", '{"required": ["new"]}'), ("desk\n", '{"required": ["old"]}')]:
        await old.execute(
            "insert into waitrow.forms (namespace, role, version, schema) values ('default', $1, 1, $2)",
            role,
            schema,
        )
    sent = {"verb": "add", "by": key("b\n"), "item_key": " x"}
    await old.execute(
        """insert into waitrow.receipts values ($1, $2, now(), '{"outcome": "accepted", "ok": true,
           "violations": [], "signaled": false}')""",
        *(digest(["default", "ann", "scan"]), digest(sent)),
    )
    async with Harness.open(empty_database_url) as harness:
        ann = member(harness.engine, "ann", "desk\n")
        assert {k: (await ann.escalation(key(k))).id for k in ids} == ids
        assert (await ann.escalation(key("only"))).signal_key == " only"
        assert (await ann.create_escalation(signal_key=" only", role="desk")).outcome == "already-exists"
        assert (await ann.resolve_escalation(key("k\r\n"), {"old": 1})).escalation_id == ids["k\r\n"]
        assert (await ann.resolve_escalation(key("only"), {"old": 1})).outcome == "resolved"
        assert (await ann.form("desk")).schema == {"required": ["new"]}

        assert await held_keys(ann, key("b")) == stored
        assert (await ann.accumulate(key("b\n"), " x", idempotency_key="scan")).replayed
        assert len((await ann.where_is("BAG-1")).nodes) == 2
        again = [
            {"by": key("b"), "item_key": each} for each in ["caf\u00e9", *map(str, range(len(UNSEEN) - 1))]
        ]
        assert {each.outcome for each in await ann.accumulate_many(again)} == {"duplicate-item"}
        assert (await ann.remove_item(key("b"), "BAG-1\r\n")).ok
        assert (await held_keys(ann, key("b")))[:2] == ["BAG-1", " "]


async def test_a_parked_run_and_a_held_write(old, empty_database_url):
    @workflow(name="untidy")
    async def untidy():
        return await conditional("kit\n", batch=["left ", "right"])

    kit = await old.fetchval(ROW, "kit\n", None, "batch", 0, 2)
    run = await old.fetchval(
        """insert into waitrow.runs (namespace, id, type, status, dormant, created_at)
           values ('default', 'untidy', 'untidy', 'waiting', false, now()) returning number"""
    )
    await old.execute(
        "update waitrow.escalations set run = $1, workflow_id = 'untidy' where id = $2", run, kit
    )
    await old.execute(
        "insert into waitrow.items (escalation_id, key, slot) values ($1, 'left ', 1), ($1, 'right', 2)", kit
    )
    await old.execute(
        "insert into waitrow.entries (run, key, shape, asked) values ($1, E'wait:kit\\n', $2, 0)",
        *(run, shape_of({"batch": ["left ", "right"]})),
    )
    await old.execute(
        """insert into waitrow.held (namespace, signal_key, item_key, held_until, command)
           values ('default', 'late ', ' a', now() + interval '1 day',
                   '{"verb": "add", "namespace": "default",
                   "by": {"signal_key": "late "}, "item_key": " a", "payload": {"n": 1.0}}')"""
    )
    async with Harness.open(empty_database_url) as harness:
        engine = harness.engine
        await harness.serve(untidy)
        assert (await engine.fill_batch_item(key("kit"), "left", {})).ok
        assert (await engine.fill_batch_item(key("kit\n"), "right", {})).outcome == "completed"
        assert (await harness.workflow("untidy")).result == {"left ": {}, "right": {}}
        await engine.create_escalation(signal_key="late ", accumulate={})
        assert await held_keys(engine, key("late")) == ["a"]


async def test_a_blank_key_names_only_what_was_stored_under_it(old, empty_database_url):
    await old.execute(ITEMS, await old.fetchval(ROW, "b", "desk", "accumulator", 3, None), [" ", "\t", "\n"])
    kit = await old.fetchval(ROW, "k", "desk", "batch", 0, 1)
    await old.execute("insert into waitrow.items (escalation_id, key, slot) values ($1, ' ', 1)", kit)
    async with Harness.open(empty_database_url) as harness:
        ann, bin = member(harness.engine), key("b")
        spare = await row(ann, accumulate={})
        refused = [
            await ann.remove_item(bin, "  "),
            await ann.remove_item(bin, "\0"),
            await ann.remove_item(spare, " "),
            await ann.accumulate(bin, " "),
            await ann.fill_batch_item(key("later"), " ", {}, hold_for="1m"),
            await member(harness.engine, "bob", "other").remove_item(bin, " "),
        ]
        assert {each.message for each in refused} == {"itemKey: must not be blank"}
        assert (await ann.remove_item(bin, " ")).outcome == "removed"
        assert (await ann.move_item(bin, spare, "\t")).outcome == "accepted"
        await ann.resolve_escalation(bin, {})
        assert (await ann.correct_item(bin, "\n", reason="A misread")).count == 0
        assert (await ann.flag_batch_item(key("k"), " ", "late")).outcome == "flagged"
        assert (await ann.fill_batch_item(key("k"), " ", {})).outcome == "completed"


async def test_a_retry_with_untidy_keys_replays(old, empty_database_url):
    declaration = {"signal_key": "k\r\n", "role": " desk", "batch": ["a ", "b"]}
    coded = {"key": "accumulate_keys", "value": ["4012345678901"]}
    sent = {
        "create": {"verb": "create", "declaration": declaration},
        "update": {"verb": "update", "by": key("k"), "changes": {"role": "desk\n"}},
        "cancel": {"verb": "cancel", "by": {"facet": coded}},
    }
    await old.executemany(
        """insert into waitrow.receipts values ($1, $2, now(), '{"outcome": "created", "ok": true,
           "violations": [], "signaled": false}')""",
        [(digest(["default", "ann", name]), digest(command)) for name, command in sent.items()],
    )
    async with Harness.open(empty_database_url) as harness:
        ann = member(harness.engine)
        assert (await ann.create_escalation(**declaration, idempotency_key="create")).replayed
        assert (await ann.update_escalation(key("k"), {"role": "desk\n"}, idempotency_key="update")).replayed
        assert (await ann.cancel_escalation({"facet": coded}, idempotency_key="cancel")).replayed
        other = await ann.create_escalation(signal_key="j\n", role="desk", idempotency_key="create")
        assert other.violations[0].path == ["idempotencyKey"]
