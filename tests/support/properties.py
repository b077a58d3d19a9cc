"""Hypothesis for this suite: the same examples on each run, and a failure shrunk to its simplest."""

import asyncio

from hypothesis import HealthCheck, given, settings

settings.register_profile(
    "waitrow",
    derandomize=True,
    database=None,
    deadline=None,
    report_multiple_bugs=False,
    # Examples share their test's fixtures, so each makes its own rows.
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("waitrow")


async def for_all(strategy, check, count):
    """`@given`, in the middle of an async test: awaits `check(example)` for `count` examples."""
    loop = asyncio.get_running_loop()

    @settings(max_examples=count)
    @given(strategy)
    def holds(example):
        asyncio.run_coroutine_threadsafe(check(example), loop).result()

    await asyncio.to_thread(holds)
