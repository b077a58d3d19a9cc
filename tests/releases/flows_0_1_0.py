"""The workflows parked in 0.1.0.sql, as a user wrote them for that release. Never edit this file."""

import asyncio

from waitrow.engine import (
    PermanentError,
    changed,
    conditional,
    conditional_accumulator,
    first,
    sleep,
    start_child,
    step,
    workflow,
    workflow_id,
)

FAR = "36000d"  # Nothing here may lapse with the calendar.
calls = []
outages = set()


@step(retries=0)
async def quote(order, quantity):
    calls.append(order)
    if order in outages:
        raise PermanentError("The price list is away.")
    return 7 * quantity


@workflow(roles=["finance"])
async def approval():
    price = await quote(workflow_id(), quantity=3)
    fee = 1 if changed("fee") else 0
    answer = await conditional(workflow_id(), role="finance", timeout=FAR, metadata={"price": price})
    return answer and [price + fee, answer["approved"], answer.resolution.resolved_by]


@workflow
async def signals():
    return [dict(await conditional(f"{workflow_id()}-{n}")) for n in (1, 2)]


@workflow
async def assembly():
    return (await conditional(workflow_id(), role="floor", batch=["left", "right"], timeout=FAR)).value


@workflow
async def bin():
    bags = await conditional_accumulator(workflow_id(), role="floor", accumulate={"max": 3}, timeout=FAR)
    return [bags.trigger, *(bag.item_key for bag in bags.accumulated)]


@workflow
async def sleeper():
    await sleep(FAR)
    return "rested"


@workflow
async def race():
    index, _ = await first(conditional(workflow_id()), sleep(FAR))
    return index


@workflow
async def family():
    children = [await start_child(approval, id=f"{workflow_id()}-{n}") for n in (1, 2)]
    return await asyncio.gather(*children)
