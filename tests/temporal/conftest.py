import uuid

import pytest
from temporal.dev_server import DevServer
from temporal.flows import WORKFLOWS
from temporalio.client import Client
from temporalio.worker import Replayer, Worker

from support import until
from waitrow.engine.temporal import WaitrowPlugin


@pytest.fixture(scope="session")
def dev_server(tmp_path_factory):
    with DevServer(tmp_path_factory.mktemp("temporal")) as server:
        yield server


class Temporal:
    """A task queue of the test's own."""

    def __init__(self, client, engine):
        self.client = client
        self.engine = engine
        self.queue = str(uuid.uuid4())

    def worker(self, engine=None, **options):
        plugin = WaitrowPlugin(engine or self.engine, watch_seconds=0.2)
        return Worker(self.client, task_queue=self.queue, workflows=WORKFLOWS, plugins=[plugin], **options)

    async def start(self, workflow, *args, id=None, **options):
        id = id or str(uuid.uuid4())
        return await self.client.start_workflow(
            workflow.run, args=args, id=id, task_queue=self.queue, **options
        )

    async def row(self, key, status="pending"):
        """The row, once it has this status."""

        async def found():
            row = await self.engine.escalation({"signal_key": key})
            return row and row.status == status and row

        return await until(found)

    async def events(self, handle, kind):
        """The latest run's events of one kind, such as `workflow_execution_signaled`."""
        history = await self.client.get_workflow_handle(handle.id).fetch_history()
        return [event for event in history.events if event.HasField(f"{kind}_event_attributes")]

    async def parked(self, handle):
        """Waits until the run has seen its row registered, and returns the id of that event."""

        async def seen():
            registered = await self.events(handle, "activity_task_completed")
            tasks = await self.events(handle, "workflow_task_completed")
            return registered and tasks[-1].event_id > registered[-1].event_id and tasks[-1].event_id

        return await until(seen)

    async def replay(self, handle):
        """Raises unless the latest run's history replays, with no database."""
        history = await self.client.get_workflow_handle(handle.id).fetch_history()
        await Replayer(workflows=WORKFLOWS, plugins=[WaitrowPlugin()]).replay_workflow(history)


@pytest.fixture
async def idle_temporal(dev_server, engine):
    """With no worker."""
    return Temporal(await Client.connect(dev_server.address), engine)


@pytest.fixture
async def temporal(idle_temporal):
    async with idle_temporal.worker():
        yield idle_temporal
