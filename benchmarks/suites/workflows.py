"""Long runs, timers, and many parked runs. Starts, wakes and wake latency are in the peers suite."""

import asyncio
import subprocess
import time
from contextlib import contextmanager

import flows
from harness import HERE, Table, figure, memory, ok, percentile, spread
from peers.drill import crowd
from support import until
from support.server import WAITROW, environment
from waitrow.engine import Engine, Worker


async def run(bench):
    if bench.wants("steps"):
        await long_runs(bench)
    if bench.wants("timers"):
        await timers(bench)
    if bench.wants("memory"):
        await parked_runs(bench)


async def long_runs(bench):
    table = Table("One run of steps in sequence, each with its own commit.", "Steps", "Seconds", "ms a step")
    async with bench.database() as url, Engine.connect(url) as engine, Worker(engine, [flows.steps]):
        for count in bench.size([100, 1000], [20]):
            took = [await long_run(engine, count) for _ in range(bench.rounds)]
            table.row(count, spread(took), spread([seconds * 1000 / count for seconds in took]))


async def long_run(engine, count):
    began = time.perf_counter()
    id = ok(await engine.start_workflow(flows.steps, count)).workflow.id

    async def ended():
        run = await engine.workflow(id)
        return run if run.status in ("completed", "failed") else None

    run = await until(ended, timeout=120, interval=0.005)
    assert run.result == count * (count - 1), run
    return time.perf_counter() - began


async def timers(bench):
    table = Table("How long after its deadline a row expires, in ms.", "Deadlines", "p50", "p99", "Latest")
    for name, count, seconds in ("300, over 3 s", 300, 3), ("1,000, within 0.5 s", 1000, 0.5):
        async with bench.database() as url, Engine.connect(url) as engine:

            async def create(n, count=count, seconds=seconds):
                ok(await engine.create_escalation(timeout=f"{0.01 + seconds * n / count:.3f}s"))

            async def all_expired():
                return not await engine.count_escalations({"statuses": ["pending"]})

            await crowd(create, range(count))
            await until(all_expired, interval=0.25)
            rows = (await engine.escalations(first=count)).nodes
            late = [(row.settled_at - row.expires_at).total_seconds() * 1000 for row in rows]
            table.row(name, percentile(late, 0.5), percentile(late, 0.99), max(late))


@contextmanager
def worker(url):
    process = subprocess.Popen(
        [WAITROW, "worker", "flows"],
        cwd=HERE,
        env=environment(WAITROW_DATABASE_URL=url),
        stdout=subprocess.DEVNULL,
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


async def park(engine, numbers):
    """Start runs, and wait until all that were ever started are parked."""

    async def start(n):
        ok(await engine.start_workflow(flows.parks, f"run-{n}", id=f"run-{n}"))

    async def parked():
        return await engine.count_workflows(status="waiting") == numbers.stop

    await crowd(start, numbers, 200)
    await until(parked, timeout=300, interval=0.25)


async def parked_runs(bench):
    table = Table("One `waitrow worker`, as the runs that it has parked grow.", "Parked runs", "Resident MiB")
    async with bench.database() as url, Engine.connect(url, timers=False) as engine:
        with worker(url) as process:
            started = 0
            for count in bench.size([100, 1000, 10_000, 100_000], [100, 500]):
                await park(engine, range(started, count))
                started = count
                await asyncio.sleep(0.5)
                table.row(count, figure(memory(process) / 2**20))
