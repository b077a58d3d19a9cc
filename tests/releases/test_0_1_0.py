"""Every later release must open a database of 0.1.0, and finish its workflows."""

from pathlib import Path

from releases import flows_0_1_0 as flows

from support.postgres import execute
from support.rows import held_keys, history, key, member
from waitrow.engine.testing.harness import Harness
from waitrow.engine.workflows.definitions import workflows_in

RESULTS = {
    "claimed": [22, True, "ann"],
    "expiring": False,
    "woken": [22, True, "ann"],
    "failed": [22, True, "bob"],
    "signals": [{"early": False}, {"early": True}],
    "assembly": {"left": {"serial": 10**30}, "right": {}},
    "bin": ["count", "first", "second", "third"],
    "next-bin": ["timeout", "early"],
    "sleeper": "rested",
    "race": 0,
    "family": [[22, False, "ann"], [22, True, "bob"]],
}


async def test_its_workflows_finish(empty_database_url):
    await execute(empty_database_url, Path(__file__).with_name("0.1.0.sql").read_text())
    async with Harness.open(empty_database_url) as harness:
        engine = harness.engine
        ann, bob = (member(engine, name, "finance", "floor") for name in ("ann", "bob"))
        await harness.serve(*workflows_in(flows))
        assert (await engine.retry_workflow("failed")).ok
        await harness.settle()

        yes = {"approved": True}
        assert (await bob.resolve_escalation(key("claimed"), yes)).outcome == "claimed-by-other"
        assert (await ann.resolve_escalation(key("claimed"), {"approved": "yes"})).outcome == "invalid"
        assert (await engine.knowledge("catalog", "sizes")).data == {"small": 1}
        assert len(await held_keys(engine, key("bag"))) == 1
        written = [
            await ann.resolve_escalation(key("claimed"), yes, assert_claim=True),
            await bob.resolve_escalation(key("failed"), yes),
            await bob.resolve_escalation(key("family-2"), yes),
            await engine.signal("signals-1", {"early": False}),
            await engine.signal("race", {}),
            await bob.fill_batch_item(key("assembly"), "right", {}),
            await engine.remove_item(key("bin"), "linked"),
            await bob.accumulate(key("bin"), "second"),
            await bob.accumulate(key("bin"), "third"),
        ]
        assert all(each.ok for each in written), written
        assert await held_keys(engine, key("bag")) == []
        events = await history(engine, {"id": written[0].escalation_id})
        assert [(event.kind, event.version) for event in events][-1] == ("resolved", 3)

        await harness.advance(flows.FAR)
        assert {id: (await harness.workflow(id)).result for id in RESULTS} == RESULTS
        assert flows.calls == ["failed"]  # Every step that had succeeded came from the history.


async def test_its_entries_show_and_its_runs_can_be_cancelled(empty_database_url):
    await execute(empty_database_url, Path(__file__).with_name("0.1.0.sql").read_text())
    async with Harness.open(empty_database_url) as harness:
        engine = harness.engine
        entries = [entry for id in RESULTS for entry in (await engine.workflow_entries(id)).nodes]
        assert {entry.kind for entry in entries} == {"step", "wait", "sleep", "child"}
        assert all(entry.name and entry.started_at is None for entry in entries)
        assert all(entry.attempts for entry in entries if entry.kind == "step")
        assert any(entry.failed and entry.error for entry in (await engine.workflow_entries("failed")).nodes)
        [nap] = (await engine.workflow_entries("sleeper", open=True)).nodes
        assert nap.kind == "sleep" and nap.next_at

        await harness.serve(*workflows_in(flows))
        await engine.cancel_workflow("family")
        assert [(await harness.workflow(id)).status for id in ("family", "sleeper")] == [
            "cancelled",
            "waiting",
        ]
