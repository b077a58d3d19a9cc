"""Failing, retrying, terminating and completing."""

import asyncio

import pytest

from support import until
from waitrow.engine import Caller, StepFailed, conditional, current_step, sleep, start_child, step, workflow

pytestmark = pytest.mark.slow


async def statuses(engine, *keys):
    return [(await engine.escalation({"signal_key": key})).status for key in keys]


class Service:
    def __init__(self, **failures):
        self.failures, self.calls = failures, []

    @step(retries=2, backoff="0s")
    async def call(self, name):
        self.calls.append(name)
        if self.calls.count(name) <= self.failures.get(name, 0):
            raise ConnectionError("down")
        return name


async def by_task_group(*branches):
    async with asyncio.TaskGroup() as group:
        tasks = [*map(group.create_task, branches)]
    return [task.result() for task in tasks]


@pytest.mark.parametrize("combine", [asyncio.gather, by_task_group])
async def test_a_failed_runs_rows_stay_pending_and_their_answers_reach_the_retry(waitrow, combine):
    service = Service(charge=3)

    @workflow
    async def flow():
        await service.call("reserve")
        return await combine(conditional("key"), service.call("charge"))

    run = await waitrow.start(flow)
    assert run.status == "failed" and "call: ConnectionError: down" in run.error
    answer = await waitrow.engine.signal("key", {"ok": True})
    assert (answer.outcome, answer.signaled) == ("resolved", False)
    assert (await waitrow.workflow(run.id)).error == run.error
    assert (await waitrow.engine.retry_workflow(run.id)).outcome == "updated"
    run = await waitrow.workflow(run.id)
    assert (run.result, run.error, service.calls.count("reserve")) == ([{"ok": True}, "charge"], None, 1)


async def test_a_retry_gives_every_failed_step_all_its_tries_again(waitrow):
    service = Service(a=5, b=5, c=5)

    @workflow
    async def flow():
        return await asyncio.gather(*map(service.call, "abcd"))

    run = await waitrow.start(flow)
    assert run.status == "failed"
    await waitrow.engine.retry_workflow(run.id)
    assert (await waitrow.workflow(run.id)).result == [*"abcd"]
    assert [service.calls.count(name) for name in "abcd"] == [6, 6, 6, 1]


async def test_a_retry_keeps_handled_failures_and_takes_back_rows_made_after_the_last(waitrow):
    service = Service(optional=3, charge=3)

    @workflow
    async def flow():
        with pytest.raises(StepFailed):
            await service.call("optional")
        try:
            return await service.call("charge")
        except StepFailed as failure:
            raise ValueError("unpaid") from failure
        finally:
            await conditional("review")
            await service.call("release")

    await waitrow.engine.signal("review", {})
    run = await waitrow.start(flow)
    assert run.error == "ValueError: unpaid"
    await waitrow.engine.retry_workflow(run.id, force=True)
    assert (await waitrow.workflow(run.id)).result == "charge"
    assert service.calls == ["optional"] * 3 + ["charge"] * 3 + ["release", "charge"]


async def test_no_retry_repeats_a_step_that_succeeded_after_the_failure(waitrow):
    service = Service(broken=6, later=1)

    async def sibling():
        await sleep("1h")
        return await service.call("later")

    @workflow
    async def flow():
        results = await asyncio.gather(service.call("broken"), sibling(), return_exceptions=True)
        if isinstance(results[0], StepFailed):
            await service.call("refund")
            raise results[0]
        return results

    run = await waitrow.start(flow)
    for _ in range(2):
        await waitrow.advance("1h")
        assert (await waitrow.engine.retry_workflow(run.id, force=True)).ok
    await waitrow.advance("1h")
    assert (await waitrow.workflow(run.id)).result == ["broken", "later"]
    assert [service.calls.count(name) for name in ("broken", "later", "refund")] == [7, 2, 1]


async def test_a_bug_is_fixed_and_the_run_retried(waitrow):
    service = Service()

    def version(field):
        @workflow
        async def flow():
            await service.call("once")
            return (await conditional("key"))[field]

        return flow

    await waitrow.engine.signal("key", {"right": 1})
    run = await waitrow.start(version("wrong"))
    await waitrow.serve(version("right"))
    await waitrow.engine.retry_workflow(run.id)
    assert ((await waitrow.workflow(run.id)).result, service.calls) == (1, ["once"])


@pytest.mark.parametrize(
    ("result", "error"),
    [
        ({"lines": [1, float("nan")]}, "result.lines.1: must be a finite number"),
        ({"name": "a\0"}, "result.name: must not contain NUL"),
        ({"when": {"lock": object()}}, "result.when.lock: is a object, which is not JSON"),
        ("x" * 2**20, "the limit is 1048576"),
    ],
    ids=["nan", "nul", "object", "size"],
)
@pytest.mark.parametrize("of_step", [False, True])
async def test_a_result_that_cannot_be_stored_fails_with_its_path(waitrow, result, error, of_step):
    calls = []

    @step
    async def make():
        calls.append(1)
        return result

    @workflow
    async def flow():
        return await make() if of_step else result

    run = await waitrow.start(flow)
    assert run.status == "failed" and error in run.error
    assert len(calls) == of_step


async def test_completing_cancels_pending_rows(waitrow):
    @workflow
    async def flow():
        pending = asyncio.create_task(conditional("key"))
        await sleep("1h")
        return pending.done()

    run = await waitrow.start(flow)
    await waitrow.advance("1h")
    assert (await waitrow.workflow(run.id)).result is False
    assert await statuses(waitrow.engine, "key") == ["cancelled"]


@workflow(roles=["ops"])
async def tree(depth):
    if depth:
        await start_child(tree, depth - 1, id=f"level-{depth - 1}")
    await conditional(f"row-{depth}")
    await conditional(f"after-{depth}")


async def test_terminating_ends_rows_and_descendants_in_one_commit(waitrow, sql):
    await waitrow.start(tree, 2, id="level-2")
    assert (await waitrow.engine.terminate_workflow("level-2")).workflow.status == "terminated"
    await waitrow.settle()
    assert await statuses(waitrow.engine, "row-0", "row-1", "row-2") == ["cancelled"] * 3
    assert await waitrow.engine.count_workflows(status="terminated") == 3
    assert await waitrow.engine.count_escalations() <= 3
    commits = "select xmin::text from waitrow.runs union select xmin::text from waitrow.escalations"
    assert len(await sql.fetch(commits)) == 1


async def test_only_the_right_states_can_be_terminated_or_retried(waitrow):
    @workflow
    async def flow(fail):
        pending = asyncio.create_task(conditional(f"row-{fail}"))
        await sleep("0s")
        assert not fail, pending

    engine = waitrow.engine
    done, failed = await waitrow.start(flow, False), await waitrow.start(flow, True)
    assert (await engine.terminate_workflow(done.id)).outcome == "invalid"
    assert (await engine.retry_workflow(done.id)).outcome == "invalid"
    assert (await engine.terminate_workflow("unknown")).outcome == "not-found"
    assert await statuses(engine, "row-True") == ["pending"]
    assert (await engine.terminate_workflow(failed.id)).workflow.error == failed.error
    assert await statuses(engine, "row-True") == ["cancelled"]
    assert (await engine.terminate_workflow(failed.id)).outcome == "invalid"
    assert (await engine.retry_workflow(failed.id)).outcome == "invalid"


async def test_a_terminated_runs_step_cannot_write_and_is_stopped(waitrow):
    began, go, log = asyncio.Event(), asyncio.Event(), []

    @step
    async def late():
        began.set()
        try:
            await asyncio.shield(go.wait())
        finally:
            log.append((await current_step().engine.create_escalation()).outcome)

    @workflow
    async def flow():
        await late()

    await waitrow.serve(flow)
    await waitrow.engine.start_workflow(flow, id="run")
    await began.wait()
    await waitrow.engine.terminate_workflow("run")
    assert await until(lambda: log) == ["forbidden"]
    go.set()


async def test_rights_follow_the_types_roles(waitrow):
    await waitrow.serve(tree)
    member, watcher, stranger, tenant = (
        waitrow.engine.acting_as(Caller(id="ann", **rights))
        for rights in (
            {"roles": ["ops"]},
            {"watch": ["ops"]},
            {"roles": ["bin"]},
            {"admin": True, "namespace": "x"},
        )
    )
    assert (await member.start_workflow("tree", 0, id="run")).outcome == "created"
    assert (await member.start_workflow("tree", 5, id="run")).workflow.input == 0
    assert (await member.start_workflow("unknown")).outcome == "not-found"
    for engine in (watcher, stranger):
        assert (await engine.start_workflow("tree", 0)).outcome == "not-found"
        assert (await engine.terminate_workflow("run")).outcome == "not-found"
    listed = [len((await each.workflows()).nodes) for each in (member, watcher, stranger, tenant)]
    assert listed == [1, 0, 0, 0]
    assert (await tenant.terminate_workflow("run")).outcome == "not-found"
    assert (await member.terminate_workflow("run")).outcome == "cancelled"


async def test_runs_are_listed_newest_first_with_their_rows(waitrow):
    await waitrow.start(tree, 2, id="level-2")
    page = await waitrow.engine.workflows(type="tree", status="waiting", first=2)
    rest = await waitrow.engine.workflows(after=page.end_cursor)
    assert [(run.id, run.parent_id) for run in page.nodes + rest.nodes] == [
        ("level-0", "level-1"),
        ("level-1", "level-2"),
        ("level-2", None),
    ]
    rows = await waitrow.engine.escalations({"workflow_id": "level-1"})
    assert [row.signal_key for row in rows.nodes] == ["row-1"]
