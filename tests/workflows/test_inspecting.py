"""What a run shows of itself."""

import asyncio
import logging
import runpy
from datetime import timedelta

import pytest

from support.manual import ROOT, Page
from support.streams import websocket
from waitrow.engine import (
    BadInput,
    Worker,
    conditional,
    first,
    log_fields,
    progress,
    sleep,
    start_child,
    step,
    workflow,
)

pytestmark = pytest.mark.slow

SECRET = "card 4242"


@step(retries=2, backoff="1h")
def fetch():
    try:
        raise OSError(SECRET)
    except OSError as error:
        raise RuntimeError("429") from error


@workflow
async def napper():
    await sleep("1d")


async def entries(engine, id="run", **options):
    page = await engine.workflow_entries(id, **options)
    assert await type(engine).workflow_entries.count(engine, id=id, **options) == len(page.nodes)
    return page.nodes


async def test_entries_say_what_a_run_waits_for_and_when(waitrow):
    @workflow
    async def flow():
        child = await start_child(napper, id="child")
        await asyncio.gather(conditional("key", timeout="5h"), sleep("1d"), fetch(), child.result())

    engine = waitrow.engine
    await waitrow.start(flow, id="run")
    await waitrow.advance("90m")
    child, wait, nap, tries = found = await entries(engine, open=True)
    assert [(each.kind, each.name) for each in found] == [
        ("child", "child"), ("wait", "key"), ("sleep", "86400s"), ("step", "fetch"),
    ]  # fmt: skip
    hours = [round((each.next_at - each.started_at) / timedelta(hours=1)) for each in (wait, nap, tries)]
    assert hours == [5, 24, 2] and child.next_at is None
    assert wait.escalation_id == (await engine.escalation({"signal_key": "key"})).id
    assert (tries.attempts, tries.error, tries.failed) == (2, "RuntimeError: 429", False)
    assert f"OSError: {SECRET}" in tries.traceback and "in fetch" in tries.traceback
    assert await entries(engine, open=False) == []
    assert [run.id for run in (await engine.workflow_children("run")).nodes] == ["child"]

    paged, after = [], None
    for _ in found:
        page = await engine.workflow_entries("run", first=1, after=after)
        paged, after = paged + page.nodes, page.end_cursor
    assert paged == found and not page.has_next_page

    await waitrow.advance("2h")
    run, [tries] = await engine.workflow("run"), await entries(engine, open=False)
    assert (tries.attempts, tries.failed, tries.next_at) == (3, True, None)
    assert run.status == "failed" and run.ended_at >= tries.ended_at > run.created_at
    assert run.traceback.startswith(tries.traceback) and "in flow" in run.traceback
    run = (await engine.retry_workflow("run")).workflow
    assert (run.traceback, run.ended_at) == (None, None)
    await engine.terminate_workflow("run")
    assert await entries(engine, open=True) == []


async def test_what_the_code_gave_up_is_not_open(waitrow):
    @workflow
    async def flow():
        await first(conditional("key"), sleep("1d"), fetch())
        await conditional("next")

    await waitrow.start(flow, id="run")
    await waitrow.engine.signal("key", {})
    for _ in range(2):
        await waitrow.settle()
        assert [each.name for each in await entries(waitrow.engine, open=True)] == ["next"]
        await waitrow.advance("2d")


async def test_a_running_step_and_its_progress_show_live_and_add_no_history(shared, tenant):
    finish = asyncio.Event()

    @step(backoff="0s")
    async def crunch():
        if not finish.is_set():
            finish.set()
            raise OSError("once")
        finish.clear()
        for count in range(1000):
            progress({"count": count})
        await finish.wait()
        progress("done")

    @workflow
    async def crunching():
        progress("starting")
        await crunch()

    fields = "status progress entries { nodes { name attempts error failed } }"
    nodes = [{"name": "crunch", "attempts": 2, "error": "OSError: once", "failed": False}]
    token = shared.token(admin=True)
    async with (
        Worker(tenant, [crunching], drain=0),
        websocket(shared, token) as one,
        websocket(shared, token) as all,
    ):
        of_one = await one.subscribe(f'subscription {{ workflow(id: "run") {{ {fields} }} }}')
        of_all = await all.subscribe(
            f'subscription {{ workflows(idPrefix: "r") {{ nodes {{ {fields} }} }} }}'
        )
        await tenant.start_workflow(crunching, id="run")
        for status, told in ("RUNNING", {"count": 999}), ("COMPLETED", "done"):
            run = {"status": status, "progress": told, "entries": {"nodes": nodes}}
            async with asyncio.timeout(60):
                while str(run) not in str(await one.next(of_one)):
                    pass
                while str(run) not in str(await all.next(of_all)):
                    pass
            finish.set()


async def test_a_replay_does_not_bring_back_old_progress(waitrow, sql):
    @step
    def work():
        for count in range(100):
            progress(count)

    @workflow
    async def flow():
        progress("begun")
        await work()
        await conditional("one")
        await conditional("two")
        progress("ending")
        await conditional("three")
        progress("x" * 70_000)

    assert (await waitrow.start(flow, id="run")).progress == 99
    assert await sql.fetchval("select count(*) from waitrow.entries") == 2
    for key, told in ("one", 99), ("two", "ending"), ("three", "ending"):
        await waitrow.engine.signal(key, {})
        assert (run := await waitrow.workflow("run")).progress == told
    assert "progress: is over 64 KiB" in run.error


async def test_stuck_names_its_cause_with_a_filter_and_a_metric(engine):
    def version(key):
        @workflow
        async def flow():
            await conditional(key)

        return flow

    async def stuck():
        found, others = [(await engine.workflows(stuck=each)).nodes for each in (True, False)]
        assert (await engine.health()).stuck_workflows == len(found) == 1 - len(others)
        assert not any(run.stuck for run in others)
        return found and found[0].stuck

    started = await engine.start_workflow(version("old"), id="run")
    assert started.workflow.stuck == await stuck() == 'No live worker serves the workflow type "flow".'
    async with Worker(engine, [version("old")]) as worker:
        await worker.work_until_idle()
    assert not await stuck()
    await engine.signal("old", {})
    assert "No live worker" in await stuck()
    for key in "new", "old":
        async with Worker(engine, [version(key)]) as worker:
            await worker.work_until_idle()
            assert "its history has wait:old" in await stuck() if key == "new" else not await stuck()


async def test_a_child_is_stuck_if_no_worker_ever_served_its_type(engine):
    @workflow
    async def parent():
        await (await start_child(napper, id="child"))

    @workflow
    async def unserved(): ...

    async with Worker(engine, [parent]) as worker:
        await engine.start_workflow(parent)
        await worker.work_until_idle()
        await engine.start_workflow(unserved, id="other")
        assert {run.id for run in (await engine.workflows(stuck=True)).nodes} == {"child", "other"}
        assert (await engine.health()).stuck_workflows == 2


async def test_a_queued_run_is_stuck_once_its_workers_have_died(engine, sql):
    @workflow(limit=1)
    async def flow():
        await sleep("1d")

    async with Worker(engine, [flow]) as worker:
        for id in "ab":
            await engine.start_workflow(flow, id=id)
        await worker.work_until_idle()
        assert (await engine.workflows(stuck=True)).nodes == []
    await sql.execute("""insert into waitrow.declarations
                         values (gen_random_uuid(), '{"flow": {}}', now(), now() - interval '16s')""")
    assert [(run.id, bool(run.stuck)) for run in (await engine.workflows(stuck=True)).nodes] == [("b", True)]


async def test_a_prefix_is_text_and_a_cursor_is_checked(engine):
    for id in "a%1", "ab1", "a%2":
        await engine.start_workflow(napper, id=id)
    assert [run.id for run in (await engine.workflows(id_prefix="a%")).nodes] == ["a%2", "a%1"]
    with pytest.raises(BadInput, match="not a cursor"):
        await engine.workflow_entries("ab1", after=(await engine.workflows()).end_cursor)


async def test_every_line_names_its_run_and_none_has_a_payload(waitrow, caplog):
    seen = []

    @step
    def inside():
        seen.append(log_fields())

    @workflow
    async def flow():
        seen.append(log_fields())
        await inside()
        await fetch()

    with caplog.at_level(logging.INFO, "waitrow"):
        await waitrow.start(flow, id="run")
        await waitrow.advance("4h")
    names = {"namespace": "default", "workflow_type": "flow", "workflow_id": "run"}
    assert seen and all(each == names for each in seen) and log_fields() == {}
    assert len(caplog.records) == 4 and SECRET not in caplog.text
    assert all("'run'" in record.message and record.workflow_id == "run" for record in caplog.records)
    assert "in fetch" in caplog.records[0].message and "OSError" in caplog.records[0].message


async def test_the_manual(waitrow, shared):
    await Page("runs.md").run_python(waitrow)
    run = await waitrow.workflow("export-7")
    assert (run.status, run.error) == ("cancelled", "Wrong month")
    assert len(await Page("runs.md").run_graphql(shared, shared.token(admin=True))) == 2


async def test_the_agent(waitrow, sql):
    agent = runpy.run_path(str(ROOT / "examples/agent.py"))
    await sql.execute("update waitrow.clock_lead set lead = '2098-01-01T00:00Z' - now()")
    await waitrow.serve(agent["every_morning"], agent["tidy"])
    await waitrow.advance("7h")
    acme, globex = "tidy-acme-2098-01-01", "tidy-globex-2098-01-01"
    assert (await waitrow.workflow(acme)).progress == {"text": "Delete 12 old drafts of acme?"}
    assert (await waitrow.start(agent["tidy"], {"tenant": "acme"}, id="extra")).status == "queued"
    assert agent["sandboxes"] == {acme, globex}

    await waitrow.engine.cancel_workflow(acme)
    await waitrow.engine.signal(f"ask-{globex}", {"delete": True})
    assert (await waitrow.workflow(acme)).status == "cancelled"
    assert (await waitrow.workflow(globex)).result == "deleted 12 drafts"
    assert agent["sandboxes"] == {"extra"}


@pytest.mark.parametrize(
    "value", [None, "a\0b", "\ud800", 10**30, {"é": [1.5]}, {1, 2}, float("nan")], ids=ascii
)
async def test_odd_progress_is_stored_exactly_or_refused(waitrow, value):
    @workflow
    async def flow():
        progress(value)

    run = await waitrow.start(flow)
    assert (run.status, run.progress) == ("completed", value) or run.error.startswith("BadInput: progress")
