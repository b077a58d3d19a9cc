"""Absurd. A client holds one connection, so callers and workers each get several."""

import asyncio
import itertools
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from absurd_sdk import AsyncAbsurd

import drill

CLIENTS, WORKERS, CONCURRENCY, POLL_SECONDS = 16, 8, 16, 0.05


async def approval(id, ctx):
    drill.parking(id)
    return drill.woken(id, await ctx.await_event(id))


async def assembly(id, ctx):
    drill.parking(id)
    return drill.woken(id, {part: await ctx.await_event(f"{id}:{part}") for part in drill.PARTS})


class Driver:
    def __init__(self, clients):
        self.clients = itertools.cycle(clients)
        self.tasks = {}

    async def start(self, kind, id):
        self.tasks[id] = (await next(self.clients).spawn(kind, id))["task_id"]

    async def resolve(self, id, payload):
        await next(self.clients).emit_event(id, payload)

    async def contribute(self, id, part, payload):
        await next(self.clients).emit_event(f"{id}:{part}", payload)

    async def is_parked(self, id):
        return (await next(self.clients).fetch_task_result(self.tasks[id])).state == "sleeping"

    async def result(self, id):
        return (await next(self.clients).fetch_task_result(self.tasks[id])).result


@asynccontextmanager
async def open_driver(url):
    absurdctl = Path(sys.executable).with_name("absurdctl")
    subprocess.run([absurdctl, "init", "--database", url], check=True, stdout=subprocess.DEVNULL)
    apps = [AsyncAbsurd(url) for _ in range(CLIENTS + WORKERS)]
    for app in apps:
        app.register_task("approval")(approval)
        app.register_task("assembly")(assembly)
        await app.create_queue()
    working = asyncio.gather(
        *(app.start_worker(concurrency=CONCURRENCY, poll_interval=POLL_SECONDS) for app in apps[CLIENTS:])
    )
    yield Driver(apps[:CLIENTS])
    for app in apps:
        app.stop_worker()
    await working


if __name__ == "__main__":
    drill.main(open_driver)
