"""Workflows that 0.1.0 began. It ran its activities on the workflow's own task queue."""

import gzip
import json
from pathlib import Path

from releases.temporal_flows_0_1_0 import Depot
from temporal.flows import Pack
from temporal.test_capacity import double
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer, Worker

from support import until
from waitrow.engine.temporal import WaitrowPlugin, host

# Both runs of one `Depot`, as 0.1.0 recorded them.
HISTORIES = Path(__file__).parents[1] / "releases/0.1.0-temporal.json.gz"


async def test_its_histories_replay():
    first, second = json.loads(gzip.decompress(HISTORIES.read_bytes()))
    replayer = Replayer(workflows=[Depot], plugins=[WaitrowPlugin()])
    for history in first, second:
        replayed = await replayer.replay_workflow(WorkflowHistory.from_json("w4", history))
        assert replayed.replay_failure is None


async def test_any_worker_with_activities_finishes_one_left_on_the_old_queue(temporal, engine, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(host, "QUEUE_SUFFIX", "")
        handle = await temporal.start(Pack, "bin", 1)
        await until(lambda: temporal.events(handle, "activity_task_scheduled"))
    plugins = [WaitrowPlugin(engine)]
    async with Worker(temporal.client, task_queue=temporal.queue, activities=[double], plugins=plugins):
        await temporal.row("bin")
    await engine.accumulate({"signal_key": "bin"}, "bag")
    assert await handle.result() == ["bag"]
