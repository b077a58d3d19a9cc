"""Runs under one limit never wait for each other."""

import pytest

from waitrow.engine import start_child, workflow


@workflow
async def relay(job):
    return await (await start_child(walk, job))


@workflow(limit=1, limit_by="tenant")
async def walk(job):
    if "next" not in job:
        return "done"
    child = await start_child(relay if job.get("relay") else walk, {"tenant": job["next"]}, id="child")
    return "left" if job.get("leave") else await child


@pytest.mark.parametrize("by_relay", [False, True])
async def test_awaiting_a_child_in_the_same_line_fails_by_name(harness, by_relay):
    run = await harness.start(walk, {"tenant": "a", "next": "a", "relay": by_relay})
    assert run.status == "failed" and "shares its limit" in run.error


async def test_a_child_with_another_key_may_be_awaited(harness):
    assert (await harness.start(walk, {"tenant": "a", "next": "b"})).result == "done"


@pytest.mark.parametrize("by_relay", [False, True])
async def test_a_successor_takes_the_place(harness, by_relay):
    await harness.start(walk, {"tenant": "a", "next": "a", "leave": True, "relay": by_relay})
    assert (await harness.workflow("child")).result == "done"
