"""The processes under test, and the faults that strike them."""

import asyncio
import os
import signal
from functools import partial
from pathlib import Path

import asyncpg

from support import Server, until

FLOWS = Path(__file__).with_name("flows.py")
LEASE_SECONDS = 10


class Worker(Server):
    def __init__(self, database_url, folder):
        super().__init__(database_url, folder)
        self.command[1:] = ["worker", str(FLOWS)]

    def start(self, wait=True):
        self._starts = self.log.count('"working"') if self.process else 0
        return super().start(wait)

    def is_ready(self):
        return self.log.count('"working"') > self._starts


class Fleet:
    """Three servers and two workers, which reach Postgres through the proxy."""

    def __init__(self, cluster, proxy, folder, history, random):
        self.cluster = cluster
        self.proxy = proxy
        self.history = history
        self.random = random
        self.servers = [Server(proxy.url, folder) for _ in range(3)]
        self.workers = [Worker(proxy.url, folder) for _ in range(2)]
        self.processes = self.servers + self.workers
        self._struck = set()
        self.faults = {
            "kill -9 of a server": (self.servers, self._kill),
            "kill -9 of a worker": (self.workers, self._kill),
            "SIGSTOP of a server": (self.servers, partial(self._freeze, seconds=(1, 6))),
            "SIGSTOP of a worker": (self.workers, partial(self._freeze, seconds=(8, LEASE_SECONDS + 4))),
            "Postgres crash": ([cluster], partial(self._bounce, end=cluster.crash)),
            "Postgres restart": ([cluster], partial(self._bounce, end=cluster.stop)),
            "kill -9 of a Postgres backend": ([cluster], self._kill_backend),
            "all connections dropped": ([cluster], self._drop),
            "cut before commit": ([cluster], partial(self._cut, when="before commit")),
            "cut after commit": ([cluster], partial(self._cut, when="after commit")),
        }

    async def start(self):
        await asyncio.gather(*map(self._revive, self.processes))

    def end(self):
        for each in self.processes:
            if each.process:
                each.kill()

    def plan(self, count):
        """The names of `count` faults, dealt from shuffled decks so that every kind gets its turn."""
        decks = (self.random.sample([*self.faults], len(self.faults)) for _ in range(count))
        return [name for deck in decks for name in deck][:count]

    async def strike(self, name, tasks):
        """Returns as the fault begins, on a target that is well. Its recovery goes on among `tasks`."""
        targets, fault = self.faults[name]
        target = self.random.choice(await until(lambda: [t for t in targets if t not in self._struck], 120))
        self._struck.add(target)
        self.history.faults[name] += 1
        tasks.create_task(fault(target)).add_done_callback(lambda _: self._struck.discard(target))

    def note_deaths(self):
        for each in self.processes:
            if each not in self._struck and each.process.poll() is not None:
                raise RuntimeError(f"A process ended by itself:\n{each.log[-3000:]}")

    async def _revive(self, each):
        """As a supervisor would. A process that starts while Postgres is down exits."""
        for _ in range(30):
            each.start(wait=False)
            while each.process.poll() is None:
                if await asyncio.to_thread(each.is_ready):
                    return
                await asyncio.sleep(0.1)
        raise RuntimeError(f"A process will not start:\n{each.log[-3000:]}")

    async def _kill(self, each):
        each.kill()
        await self._revive(each)

    async def _freeze(self, each, seconds):
        each.process.send_signal(signal.SIGSTOP)
        await asyncio.sleep(self.random.uniform(*seconds))
        each.process.send_signal(signal.SIGCONT)

    async def _bounce(self, cluster, end):
        await asyncio.to_thread(end)
        await asyncio.to_thread(cluster.start)

    async def _kill_backend(self, cluster):
        """Postgres then ends all the others and replays its log, under the same postmaster."""
        recoveries = cluster.log.read_text().count("ready to accept connections")
        connection = await asyncpg.connect(cluster.url)
        os.kill(connection.get_server_pid(), signal.SIGKILL)
        connection.terminate()
        await until(
            lambda: cluster.log.read_text().count("ready to accept connections") > recoveries, 90, 0.1
        )

    async def _drop(self, _):
        self.proxy.drop_connections()

    async def _cut(self, _, when):
        before = self.proxy.cuts[when]
        self.proxy.cut_next_write(when)
        try:
            await until(lambda: self.proxy.cuts[when] > before)
        except AssertionError:
            self.history.faults[f"cut {when}"] -= 1  # No write came by.
