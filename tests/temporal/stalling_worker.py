"""A worker process that stalls each workflow at the step named by its id, while the file `stall` exists.

Usage: python -m temporal.stalling_worker ADDRESS
"""

import asyncio
import sys
from datetime import timedelta
from pathlib import Path

from temporal.flows import WORKFLOWS
from temporalio import activity, client, worker

from waitrow.engine import Engine
from waitrow.engine.temporal import WaitrowPlugin, host, relay


async def around(step, workflow_id, work):
    async def stall(point):
        if workflow_id == point and Path("stall").exists():
            Path(point).touch()
            while Path("stall").exists():
                await asyncio.sleep(0.02)

    await stall(f"before {step}")
    result = await work()
    await stall(f"after {step}")
    return result


class Activities(worker.ActivityInboundInterceptor):
    async def execute_activity(self, input):
        info = activity.info()
        return await around(info.activity_type, info.workflow_id, lambda: self.next.execute_activity(input))


class Signals(client.OutboundInterceptor):
    async def signal_workflow(self, input):
        await around(input.signal, input.id, lambda: self.next.signal_workflow(input))


class Stalls(client.Interceptor, worker.Interceptor):
    def intercept_client(self, next):
        return Signals(next)

    def intercept_activity(self, next):
        return Activities(next)


async def main(address):
    # Only so that what the kill cuts off is repeated sooner.
    host.ATTEMPT, relay.LEASE_SECONDS = timedelta(seconds=4), 4
    temporal = await client.Client.connect(address, interceptors=[Stalls()])
    async with Engine.connect() as engine:
        await worker.Worker(
            temporal,
            task_queue="crashes",
            workflows=WORKFLOWS,
            plugins=[WaitrowPlugin(engine, watch_seconds=0.2)],
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
        ).run()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
