"""A Temporal workflow that parks on a bin until three bags have been scanned into it.

temporal server start-dev
python examples/on_temporal.py [localhost:7233]
"""

import asyncio
import sys
import uuid

from temporalio import workflow
from temporalio.client import Client
from temporalio.worker import Worker

from waitrow.engine import Engine, conditional_accumulator
from waitrow.engine.temporal import WaitrowPlugin


@workflow.defn
class PackBin:
    @workflow.run
    async def run(self, name: str) -> list[str]:
        bin = await conditional_accumulator(name, role="packer", accumulate={"max": 3}, timeout="1h")
        return [bag.item_key for bag in bin.accumulated] if bin else []


async def main(address: str = "localhost:7233") -> None:
    client = await Client.connect(address)
    async with (
        Engine.connect() as engine,
        Worker(client, task_queue="packing", workflows=[PackBin], plugins=[WaitrowPlugin(engine)]),
    ):
        name = f"bin-{uuid.uuid4()}"
        packing = await client.start_workflow(PackBin.run, name, id=name, task_queue="packing")
        # Scanners would send these through the API. Any that beat the wait are held for it.
        for bag in ("bag-1", "bag-2", "bag-3"):
            await engine.accumulate({"signal_key": name}, bag, hold_for="1m")
        print("Packed", ", ".join(await packing.result()))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
