"""Temporal on its in-memory dev server, with eager starts, more pollers and no workflow sandbox."""

from contextlib import asynccontextmanager

from temporalio import workflow
from temporalio.client import WorkflowExecutionStatus
from temporalio.testing import WorkflowEnvironment
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

import drill

# By default the server looks for new tasks at most 20 times a second, which a wake would wait for.
TUNING = ["--dynamic-config-value", "history.transferProcessorMaxPollRPS=1000"]


@workflow.defn(name="approval")
class Approval:
    answer = None

    @workflow.signal
    def resolve(self, payload: dict):
        self.answer = payload

    @workflow.run
    async def run(self, id: str):
        drill.parking(id)
        await workflow.wait_condition(lambda: self.answer is not None)
        return drill.woken(id, self.answer)


@workflow.defn(name="assembly")
class Assembly:
    def __init__(self):
        self.parts = {}

    @workflow.signal
    def contribute(self, part: str, payload: dict):
        self.parts[part] = payload

    @workflow.run
    async def run(self, id: str):
        drill.parking(id)
        await workflow.wait_condition(lambda: len(self.parts) == len(drill.PARTS))
        return drill.woken(id, self.parts)


class Driver:
    def __init__(self, client):
        self.client = client

    async def start(self, kind, id):
        await self.client.start_workflow(kind, id, id=id, task_queue="bench", request_eager_start=True)

    async def resolve(self, id, payload):
        await self.client.get_workflow_handle(id).signal("resolve", payload)

    async def contribute(self, id, part, payload):
        await self.client.get_workflow_handle(id).signal("contribute", args=[part, payload])

    async def is_parked(self, id):
        # The fourth event is the completion of the first workflow task.
        return (await self.client.get_workflow_handle(id).describe()).history_length >= 4

    async def result(self, id):
        handle = self.client.get_workflow_handle(id)
        if (await handle.describe()).status == WorkflowExecutionStatus.COMPLETED:
            return await handle.result()
        return None


@asynccontextmanager
async def open_driver(program):
    async with (
        await WorkflowEnvironment.start_local(
            dev_server_existing_path=program, dev_server_log_level="never", dev_server_extra_args=TUNING
        ) as server,
        Worker(
            server.client,
            task_queue="bench",
            workflows=[Approval, Assembly],
            workflow_runner=UnsandboxedWorkflowRunner(),
            workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(16),
        ),
    ):
        yield Driver(server.client)


if __name__ == "__main__":
    drill.main(open_driver)
