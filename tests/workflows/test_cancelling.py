"""Cancelling a run, with its replay warm and cold."""

import asyncio
import threading
from datetime import timedelta

import pytest

from support import until
from support.waiting import blocked
from waitrow.engine import (
    ChildFailed,
    PermanentError,
    Worker,
    conditional,
    current_step,
    first,
    sleep,
    start_child,
    step,
    workflow,
    workflow_id,
)

pytestmark = pytest.mark.slow

notes = []


@pytest.fixture(params=[0, 100], ids=["cold", "warm"])
def cached_runs(request):
    notes.clear()
    return request.param


@step
async def note(text):
    notes.append(text)


@step(retries=9, backoff="1h")
async def flaky():
    raise ConnectionError("429")


@workflow
async def tidy(name):
    try:
        await conditional(name, role="ops")
    finally:
        await sleep("1m")
        await note(f"tidied {name}")


@workflow
async def idle():
    await sleep("1d")


async def joined():
    await (await start_child(tidy, "child", id="child"))


async def grouped():
    async with asyncio.TaskGroup() as group:
        group.create_task(conditional("key"))
        group.create_task(sleep("1d"))


PLACES = {"wait": lambda: conditional("key"), "sleep": lambda: sleep("1d"), "backoff": flaky}
PLACES |= {"child": joined, "group": grouped}


async def statuses(waitrow, *ids):
    return [(await waitrow.workflow(id)).status for id in ids]


@pytest.mark.parametrize("place", PLACES)
async def test_it_is_raised_once_where_the_run_waits_and_clean_up_may_park(waitrow, place):
    @workflow
    async def flow():
        try:
            await PLACES[place]()
        except asyncio.CancelledError as error:
            await note(f"heard {error}")
            raise
        finally:
            await conditional("all-clear")
            await note("done")

    engine = waitrow.engine
    await waitrow.start(flow, id="run")
    asked = await engine.cancel_workflow("run", reason="Not needed")
    assert asked.ok and timedelta(minutes=5) < asked.workflow.terminates_at - asked.workflow.created_at
    await waitrow.advance("2m")
    again = await engine.cancel_workflow("run", reason="Double click", grace="0s")
    assert again.ok and again.workflow.terminates_at == asked.workflow.terminates_at
    assert await statuses(waitrow, "run") == ["waiting"]
    assert [entry.name for entry in (await engine.workflow_entries("run", open=True)).nodes] == ["all-clear"]

    await engine.signal("all-clear", {})
    await waitrow.advance("2d")
    run = await waitrow.workflow("run")
    assert (run.status, run.error, run.terminates_at) == ("cancelled", "Not needed", None) and run.ended_at
    assert notes == ["heard Not needed", *["tidied child"] * (place == "child"), "done"]
    assert await engine.count_escalations({"statuses": ["pending"]}) == 0
    for steer in engine.cancel_workflow, engine.terminate_workflow, engine.retry_workflow:
        assert (await steer("run")).outcome == "invalid"
    await engine.prune("1h")
    assert await engine.workflow("run") is None


async def test_every_branch_and_stray_task_cleans_up(waitrow):
    async def quick():
        await conditional("quick")

    async def nested():
        async with asyncio.TaskGroup() as group:
            group.create_task(tidy("nested"))

    @workflow
    async def flow():
        stray = asyncio.create_task(nested())
        await asyncio.gather(quick(), tidy("slow"))
        await stray

    await waitrow.start(flow, id="run")
    await waitrow.engine.cancel_workflow("run")
    await waitrow.advance("2m")
    assert await statuses(waitrow, "run") == ["cancelled"]
    assert sorted(notes) == ["tidied nested", "tidied slow"]


async def test_code_that_catches_it_and_returns_still_ends_as_cancelled(waitrow):
    @workflow
    async def flow():
        try:
            await sleep("1d")
        except asyncio.CancelledError:
            return "partial"

    await waitrow.start(flow, id="run")
    await waitrow.engine.cancel_workflow("run")
    run = await waitrow.workflow("run")
    assert (run.status, run.result, run.error) == ("cancelled", "partial", None)


async def test_children_follow_but_not_those_of_the_clean_up(waitrow):
    @workflow
    async def flow():
        child = await start_child(tidy, "child", id="child")
        try:
            await sleep("1d")
        finally:
            await (await start_child(tidy, "sweeper", id="sweeper"))
            await child

    await waitrow.start(flow, id="run")
    for _ in range(2):
        await waitrow.engine.cancel_workflow("run", reason="Stop")
        await waitrow.advance("1m")
    assert await statuses(waitrow, "run", "child", "sweeper") == ["waiting", "cancelled", "waiting"]
    await waitrow.engine.signal("sweeper", {})
    await waitrow.advance("1m")
    assert await statuses(waitrow, "run", "sweeper") == ["cancelled", "completed"]
    assert (await waitrow.workflow("child")).error == "Stop"


async def test_a_parent_hears_that_its_child_alone_was_cancelled(waitrow):
    @workflow
    async def flow():
        try:
            await joined()
        except ChildFailed as failure:
            return [failure.type, str(failure)]

    await waitrow.start(flow, id="run")
    await waitrow.engine.cancel_workflow("child")
    await waitrow.advance("1m")
    assert (await waitrow.workflow("run")).result == ["cancelled", "child: cancelled"]


async def test_a_child_that_was_asked_for_just_before_never_begins(waitrow):
    @workflow
    async def flow():
        await joined()

    await waitrow.engine.start_workflow(flow, id="run")
    await waitrow.engine.cancel_workflow("run")
    await waitrow.serve(flow, tidy)
    assert await statuses(waitrow, "run", "child") == ["cancelled"] * 2
    assert await waitrow.engine.count_escalations() == 0


async def test_it_is_terminated_when_its_grace_is_over(waitrow):
    await waitrow.start(tidy, "key", id="run")
    await waitrow.engine.cancel_workflow("run", reason="Stop", grace="30s")
    await waitrow.advance("20s")
    assert await statuses(waitrow, "run") == ["waiting"]
    await waitrow.advance("1h")
    run = await waitrow.workflow("run")
    assert run.status == "terminated" and "grace was over" in run.error and "Stop" in run.error
    assert notes == []


async def test_a_grace_ends_with_no_worker_and_a_locked_run_holds_up_no_other(engine, sql):
    for id in "held", "free":
        await engine.start_workflow(tidy, id, id=id)
        await engine.cancel_workflow(id)

    async def terminated():
        return [run.id for run in (await engine.workflows(status="terminated")).nodes]

    async with sql.transaction():
        await sql.execute("select from waitrow.runs where id = 'held' for update")
        await engine.services.database.pool.execute(
            "update waitrow.graces set ends_at = now() - interval '1s'"
        )
        assert await until(terminated) == ["free"]

    async def both():
        return len(await terminated()) == 2

    await until(both)


async def gathered(branch, refund):
    await asyncio.gather(conditional("key"), branch())


async def outlasted(branch, refund):
    try:
        await gathered(branch, refund)
    finally:
        await sleep("1m")


async def raced(branch, refund):
    await first(branch(), conditional("key"))


async def beside_a_child(branch, refund):
    async def later():
        await sleep("5s")
        await refund()

    child = await start_child(idle)
    try:
        await sleep("1d")
    finally:
        await asyncio.gather(child.result(), later())


@pytest.mark.parametrize("shape", [gathered, outlasted, raced, beside_a_child])
async def test_a_clean_up_that_fails_can_be_retried(waitrow, shape):
    @step
    async def refund():
        if "fixed" not in notes:
            raise PermanentError("The bank is down")
        notes.append("refunded")

    async def branch():
        try:
            await sleep("1d")
        finally:
            await refund()

    @workflow
    async def flow():
        await shape(branch, refund)

    await waitrow.start(flow, id="run")
    await waitrow.engine.cancel_workflow("run", reason="Stop")
    await waitrow.advance("1h")
    run = await waitrow.workflow("run")
    assert run.status == "failed" and "The bank is down" in run.error
    notes.append("fixed")
    assert (await waitrow.engine.retry_workflow("run")).workflow.terminates_at
    run = await waitrow.workflow("run")
    assert (run.status, run.error, run.traceback, notes) == ("cancelled", "Stop", None, ["fixed", "refunded"])


async def test_a_failure_that_the_clean_up_deals_with_does_not_fail_it(waitrow):
    @step
    async def refund():
        raise PermanentError("The bank is down")

    async def branch():
        try:
            await sleep("1d")
        finally:
            await refund()

    async def careful():
        try:
            await asyncio.create_task(branch())
        except Exception:
            await asyncio.gather(refund(), note("told someone"), return_exceptions=True)

    @workflow
    async def flow():
        await asyncio.gather(conditional("key"), careful())

    await waitrow.start(flow, id="run")
    await waitrow.engine.cancel_workflow("run")
    assert (await statuses(waitrow, "run"), notes) == (["cancelled"], ["told someone"])


async def test_a_queued_run_takes_no_place_and_a_cancelled_one_frees_its_own(waitrow):
    @workflow(limit=1)
    async def flow():
        await note(workflow_id())
        await tidy(workflow_id())

    for id in "abc":
        await waitrow.start(flow, id=id)
    assert (await waitrow.engine.cancel_workflow("b")).workflow.status == "cancelled"
    await waitrow.engine.cancel_workflow("a")
    assert await statuses(waitrow, *"abc") == ["waiting", "cancelled", "queued"]
    await waitrow.advance("1m")
    assert await statuses(waitrow, *"abc") == ["cancelled", "cancelled", "waiting"]
    assert notes == ["a", "tidied a", "c"]


async def test_a_schedule_goes_on_after_a_cancelled_run(waitrow):
    @workflow(cron="0 * * * *")
    async def hourly():
        await sleep("7d")

    await waitrow.serve(hourly)
    await waitrow.advance("3h")
    [first] = (await waitrow.engine.workflows()).nodes
    await waitrow.engine.cancel_workflow(first.id)
    await waitrow.advance("1h")
    assert [run.status for run in (await waitrow.engine.workflows()).nodes] == ["waiting", "cancelled"]


@pytest.mark.parametrize("own_loop", [False, True])
async def test_running_steps_stop_before_the_clean_up_begins(engine, own_loop, monkeypatch):
    monkeypatch.setattr("waitrow.engine.workflows.runtime.execution.STOP_SECONDS", 60)
    began, release = threading.Semaphore(0), threading.Event()
    notes.clear()

    @step
    async def streaming():
        began.release()
        try:
            await asyncio.Event().wait()
        finally:
            threading.Timer(0.05, release.set).start()

    @step
    def blocking():
        began.release()
        release.wait(60)
        notes.append("booked")

    @workflow
    async def flow():
        try:
            await asyncio.gather(streaming(), blocking())
        finally:
            await note("undone")

    async with Worker(engine, [flow], own_loop=own_loop) as worker:
        await engine.start_workflow(flow, id="run")
        for _ in range(2):
            await until(lambda: began.acquire(blocking=False))
        await engine.cancel_workflow("run")
        await worker.work_until_idle()
    assert ((await engine.workflow("run")).status, notes) == ("cancelled", ["booked", "undone"])
    assert [entry.name for entry in (await engine.workflow_entries("run")).nodes] == ["note"]


async def test_a_step_whose_result_lands_after_it_replays_the_same(waitrow):
    @step
    async def resign():
        await current_step().engine.cancel_workflow(current_step().workflow_id)

    @workflow
    async def flow():
        try:
            await resign()
            await note("went on")
        finally:
            await sleep("1m")
            await note("left")

    await waitrow.start(flow, id="run")
    await waitrow.advance("1m")
    assert (await statuses(waitrow, "run"), notes) == (["cancelled"], ["left"])


async def test_two_at_once_cancel_once(waitrow, sql):
    await waitrow.start(tidy, "key", id="run")
    async with sql.transaction():
        await sql.execute("select from waitrow.runs for update")
        both = asyncio.gather(*(waitrow.engine.cancel_workflow("run") for _ in range(2)))
        await blocked(sql, 2)
    assert all(result.ok for result in await both)
    await waitrow.advance("1m")
    assert (await statuses(waitrow, "run"), notes) == (["cancelled"], ["tidied key"])
