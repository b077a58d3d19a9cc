"""For mypy, which must fault exactly the lines marked as wrong."""

import asyncio
from datetime import datetime, timedelta
from typing import Any, assert_type

from pydantic import BaseModel

from waitrow.engine import (
    Engine,
    conditional,
    conditional_accumulator,
    first,
    now,
    sleep,
    start_child,
    step,
    workflow,
)


class Order(BaseModel):
    id: str


class Decision(BaseModel):
    approved: bool


@step
async def charge(order: Order, *, cents: int) -> str:
    return order.id


@step(retries=1, timeout="5s")
def weigh(order: Order) -> float:
    return 1


class Mailer:
    @step
    async def send(self, to: str) -> bool:
        return True


@workflow(roles=["shop"])
async def ship(order: Order) -> int:
    return 1


@workflow
async def tidy() -> None:
    pass


async def right(engine: Engine, order: Order) -> None:
    assert_type(await charge(order, cents=1), str)
    assert_type(await asyncio.gather(weigh(order), Mailer().send("ann")), tuple[float, bool])
    assert_type(await asyncio.create_task(ship(order)), int)
    assert_type(await (await start_child(ship, order)), int)
    if voted := await conditional("key", quorum={"approvals": 2}, exclude=["eve"], model=Order):
        assert_type((voted.approved, voted.votes[0].payload), tuple[bool, Order])
    assert_type(await first(weigh(order), sleep(timedelta(1))), tuple[int, float | None])
    assert_type(now(), datetime)
    await tidy()
    await start_child(tidy)
    await engine.start_workflow(ship, order)
    await engine.start_workflow(tidy, id="tidy")
    await engine.start_workflow("ship", {"id": "1"})

    decision = await conditional("key", model=Decision, role="shop", timeout="1h", metadata={"a": 1})
    if decision:
        assert_type(decision.value, Decision)
        assert_type(decision.flags["a"].label, str)
        if decision.resolution:
            assert_type(decision.resolution.resolved_by, str)
    if plain := await conditional("key", envelope=order, timeout=timedelta(1)):
        assert_type(plain["approved"], Any)
    filled_at = now()
    if parts := await conditional(
        "key", model=dict[str, Decision], batch=["a", "b"], filled={"a": {"payload": {}, "at": filled_at}}
    ):
        assert_type(parts.value["a"], Decision)
    bin = await conditional_accumulator("key", item=Order, model=Decision, accumulate={"max": 2})
    if bin is not None:
        assert_type(bin.accumulated[0].payload, Order)
        assert_type(bin.value, Decision)
        assert bin.trigger == "count"


async def wrong(engine: Engine, order: Order) -> None:
    await charge(order, cents="1")  # wrong
    await weigh()  # wrong
    await Mailer().send(1)  # wrong
    await start_child(ship, "order")  # wrong
    await start_child(ship)  # wrong
    await engine.start_workflow(ship, Decision(approved=True))  # wrong
    await sleep(5)  # wrong
    await conditional("key", timout="1h")  # wrong
    await conditional("key", priority="high")  # wrong
    await conditional_accumulator("key", batch=["a"])  # wrong
    await conditional_accumulator("key", accumulate={"most": 2})  # wrong
    decision = await conditional("key", model=Decision)
    if decision is not None:
        print(decision.value)  # wrong
    if decision:
        print(decision.value.aproved)  # wrong
