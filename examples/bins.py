"""Bags are scanned into a bin. Each scan is a reciprocal add, so the bin and the bag change together.

Run it with `python examples/bins.py`, or serve it with `waitrow serve --workflows examples/bins.py`.
"""

import asyncio
from uuid import uuid4

from pydantic import BaseModel

from waitrow.engine import Engine, Worker, conditional_accumulator, workflow


class Bag(BaseModel):
    weight: int = 0


@workflow(roles=["bin"])
async def fill_bin(bin: str) -> str:
    bags = await conditional_accumulator(
        bin, item=Bag, role="bin", metadata={"bin": bin}, accumulate={"max": 3}, timeout="4h"
    )
    if bags is None:
        return "cancelled"
    weight = sum(bag.payload.weight for bag in bags.accumulated)
    return f"shipped {len(bags.accumulated)} bags of {weight} kg on {bags.trigger}"


@workflow(roles=["bin"])
async def place_bag(bag: str) -> str:
    placement = await conditional_accumulator(bag, role="bin", accumulate={"max": 1}, timeout="24h")
    if placement is None or not placement.accumulated:
        return "never placed"
    return f"in the bin whose row is {placement.accumulated[0].item_key}"


async def main() -> None:
    bin = f"bin-{uuid4()}"
    bags = [f"bag-{uuid4()}" for _ in range(3)]
    async with Engine.connect() as engine, Worker(engine, [fill_bin, place_bag]) as worker:
        await engine.start_workflow(fill_bin, bin, id=bin)
        for bag in bags:
            await engine.start_workflow(place_bag, bag, id=bag)
        await worker.work_until_idle()

        for bag in bags:
            await engine.reciprocal_add({"signal_key": bin}, bag, {"signal_key": bag}, Bag(weight=2))
        await worker.work_until_idle()
        for id in [*bags, bin]:
            if run := await engine.workflow(id):
                print(run.status, run.result)


if __name__ == "__main__":
    asyncio.run(main())
