"""Open streams and live queries stay open, and catch up by themselves."""

import asyncio
from itertools import count

import asyncpg
import pytest

from support import Cluster, Server, until
from support.proxy import Proxy
from support.subscribers import EVENTS, both, fill, open_bin
from waitrow.engine import Engine

LIVE = 'subscription { escalation(by: {signalKey: "bin"}) { version } }'
LINKED = "subscription($after: String) { events(after: $after) { version escalation { id } } }"
LISTENERS = "select array(select pid from pg_stat_activity where application_name = 'waitrow listener')"


@pytest.fixture
def world(tmp_path):
    """LISTEN has a proxy of its own, so that it can fail alone."""
    with Cluster() as cluster, Proxy(cluster) as pool, Proxy(cluster) as listen:
        server = Server(pool.url, tmp_path, env={"WAITROW_LISTEN_URL": listen.url})
        try:
            yield cluster, pool, listen, server.start()
        finally:
            server.kill()
            print(server.log)


@pytest.mark.slow
async def test_streams_outlast_each_kind_of_outage(world):
    cluster, pool, listen, server = world
    token, rounds = server.token(watch=["bin"]), count()

    async def ask(statement):
        connection = await asyncpg.connect(cluster.url)
        try:
            return await connection.fetchval(statement)
        finally:
            connection.terminate()

    async def write():
        """Ten events, from a process that the outage does not touch. Returns their versions."""
        round = next(rounds)
        async with Engine.connect(cluster.url, timers=False) as engine:
            await fill(engine, 10, f"{round}-")
        return list(range(2 + 10 * round, 12 + 10 * round))

    async def expect(versions):
        for stream in plain + linked:
            assert await stream.versions(len(versions)) == versions
        for view in views:
            await view.reaches({"version": versions[-1]})

    async with Engine.connect(cluster.url, timers=False) as engine:
        start = await open_bin(engine)
    async with (
        both(server, token, EVENTS, start) as plain,
        both(server, token, LINKED, start) as linked,
        both(server, token, LIVE) as views,
    ):
        await expect(await write())
        [listener] = await ask(LISTENERS)  # One, however many clients there are.

        await ask(f"select pg_terminate_backend({listener})")
        await expect(await write())
        await until(lambda: ask(f"select cardinality(l) = 1 and l[1] <> {listener} from ({LISTENERS}) p (l)"))

        listen.go_silent()
        await expect(await write())
        listen.come_back()

        pool.go_silent()
        versions = await write()
        pool.come_back()
        await expect(versions)

        for end in (cluster.stop, cluster.crash):
            await asyncio.to_thread(end)
            async with both(server, token, LIVE + " ") as newcomers:
                await asyncio.to_thread(cluster.start)
                versions = await write()
                await expect(versions)
                for view in newcomers:
                    await view.reaches({"version": versions[-1]})
    assert '"fault"' not in server.log
