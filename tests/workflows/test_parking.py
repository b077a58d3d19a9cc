"""Parking frees a run's memory, and runs none of its clean-up."""

import asyncio
import gc
import weakref
from contextlib import AsyncExitStack, ExitStack, aclosing, asynccontextmanager, contextmanager

import pytest

from waitrow.engine import conditional, first, sleep, step, workflow


def held(log):
    try:
        yield
    finally:
        log.append("left")


async def held_async(log):
    try:
        yield
    finally:
        log.append("left")


async def in_finally(log):
    try:
        await conditional("key")
    finally:
        log.append("left")


async def in_with(log):
    with contextmanager(held)(log):
        await conditional("key")


async def in_async_with(log):
    async with asynccontextmanager(held_async)(log):
        await conditional("key")


async def in_exit_stack(log):
    with ExitStack() as stack:
        stack.enter_context(contextmanager(held)(log))
        await conditional("key")


async def in_async_exit_stack(log):
    async with AsyncExitStack() as stack:
        stack.enter_context(contextmanager(held)(log))
        await conditional("key")


async def in_nested_managers(log):
    @asynccontextmanager
    async def outer():
        with contextmanager(held)(log):
            yield

    async with outer():
        await conditional("key")


async def in_a_class(log):
    class Wrapper:
        def __enter__(self):
            self.inner = contextmanager(held)(log)
            self.inner.__enter__()

        def __exit__(self, *error):
            self.inner.__exit__(*error)

    with Wrapper():
        await conditional("key")


async def in_entering(log):
    @asynccontextmanager
    async def entering():
        yield await in_finally(log)

    async with entering():
        pass


async def in_for(log):
    for _ in enumerate(held(log)):
        await conditional("key")


async def in_async_for(log):
    async with aclosing(held_async(log)) as each:
        async for _ in each:
            await conditional("key")


async def in_a_task(log):
    async with asyncio.TaskGroup() as group:
        group.create_task(first(in_with(log), sleep("1d")))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("code", [value for name, value in vars().items() if name.startswith("in_")])
async def test_clean_up_runs_once_and_only_when_the_wait_is_over(waitrow, code):
    log, locals_ = [], []

    @workflow
    async def flow():
        local = set()
        locals_.append(weakref.ref(local))
        await code(log)

    run = await waitrow.start(flow)
    gc.collect()
    assert (run.status, log, locals_[0]()) == ("waiting", [], None)
    await waitrow.engine.signal("key", {})
    assert (await waitrow.workflow(run.id)).status == "completed"
    gc.collect()
    assert log == ["left"]


async def test_a_step_in_finally_runs_after_the_answer(waitrow):
    log = []

    @step
    async def note(line):
        log.append(line)

    @workflow
    async def flow():
        await note("reserve")
        try:
            return (await conditional("key"))["missing"]
        finally:
            await note("release")

    run = await waitrow.start(flow)
    assert log == ["reserve"]
    await waitrow.engine.signal("key", {})
    assert ((await waitrow.workflow(run.id)).error, log) == ("KeyError: 'missing'", ["reserve", "release"])


@pytest.mark.slow
async def test_parked_runs_leave_no_objects_behind(waitrow):
    @workflow
    async def flow(key):
        with contextmanager(held)([]):
            await asyncio.gather(conditional(key), sleep("1d"))

    async def objects_after(keys):
        await asyncio.gather(*(waitrow.engine.start_workflow(flow, str(key)) for key in keys))
        await waitrow.settle()
        gc.collect()
        return len(gc.get_objects())

    await waitrow.serve(flow)
    before = await objects_after(range(200))
    assert await objects_after(range(200, 2200)) - before < 2000
    assert await waitrow.engine.count_workflows(status="waiting") == 2200
