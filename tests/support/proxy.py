"""A loopback TCP proxy in front of Postgres, to break the network in chosen ways."""

import asyncio
import threading
from collections import Counter, deque
from contextlib import suppress

import uvloop

from .waiting import free_port

WRITE = b'"verb"'  # In the parameters of every write, and of nothing else.
SYNC = b"S\0\0\0\4"  # Postgres commits a statement when this message follows it.
READY = b"Z\0\0\0\5I"  # ... and sends this once it has.


class Proxy:
    """`with Proxy(cluster) as proxy:` serves `proxy.url` from a thread. New connections go to `target`."""

    def __init__(self, target):
        self.target = target
        self.port = free_port()
        self.url = target.url.replace(f":{target.port}/", f":{self.port}/")
        self.cuts = Counter()
        self._planned = deque()
        self._links = set()
        self._silent = False
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._server = self._run(asyncio.start_server(self._serve, "127.0.0.1", self.port))
        return self

    def __exit__(self, *_):
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def cut_next_write(self, when):
        """Ends its connection once the statement has run: "before commit", or "after commit"."""
        self._planned.append(when)

    def drop_connections(self):
        self._loop.call_soon_threadsafe(self._drop)

    def go_silent(self):
        """Loses all traffic, and closes nothing. The connections open meanwhile never carry any again."""
        self._silent = True
        for link in [*self._links]:
            link.lost = True

    def come_back(self):
        self._silent = False

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _drop(self):
        for link in self._links:
            link.close()

    async def _close(self):
        self._server.close()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            self._drop()
            await asyncio.wait(others, timeout=0.1)

    async def _serve(self, requests, client):
        try:
            replies, postgres = await asyncio.open_connection("127.0.0.1", self.target.port)
        except OSError:
            client.close()
            return
        link = _Link(client, postgres)
        self._links.add(link)
        link.lost = self._silent
        await asyncio.gather(self._pass_requests(requests, link), self._pass_replies(replies, link))
        self._links.discard(link)

    async def _pass_requests(self, requests, link):
        with suppress(OSError, RuntimeError):
            while data := await requests.read(2**18):
                if link.lost:
                    continue
                if self._planned and WRITE in data and data.endswith(SYNC):
                    link.doomed = self._planned.popleft()
                if link.doomed == "before commit":
                    link.postgres.write(data.removesuffix(SYNC))
                    self.cuts[link.doomed] += 1
                    break
                link.postgres.write(data)
        link.close()

    async def _pass_replies(self, replies, link):
        with suppress(OSError, RuntimeError):
            while data := await replies.read(2**18):
                if link.doomed == "after commit" and data.endswith(READY):
                    self.cuts[link.doomed] += 1
                    break
                if not link.lost and not link.doomed:
                    link.client.write(data)
        if not link.lost:
            link.close()


class _Link:
    def __init__(self, client, postgres):
        self.client = client
        self.postgres = postgres
        self.lost = False
        self.doomed = None

    def close(self):
        self.client.close()
        self.postgres.close()
