"""graphql-ws as it comes, which only sends its subscribe message again."""

import asyncio
import signal
import sys
from pathlib import Path

import pytest
from clients.test_clients import node

from support.server import Server
from support.subscribers import fill, open_bin, subscribers_reach

HOST = """
from strawberry.extensions import SchemaExtension
from waitrow.gql import Waitrow

app = Waitrow(extensions=[SchemaExtension])
"""


async def take(read, count):
    return [await read() for _ in range(count)]


@pytest.fixture
def host(database_url, tmp_path):
    """A user's app with an extension, under stock uvicorn with its patience shortened."""
    (tmp_path / "host.py").write_text(HOST)
    server = Server(database_url, tmp_path)
    uvicorn = Path(sys.executable).with_name("uvicorn")
    options = f"host:app --port {server.port} --ws-ping-interval 0.2 --ws-ping-timeout 3"
    server.command = [uvicorn, *options.split()]
    yield server.start()
    server.stop()
    assert "Traceback" not in server.log, server.log


async def test_restarts_lose_nothing_and_a_clean_one_repeats_nothing(server, engine):
    start, token = await open_bin(engine), server.token(watch=["bin"])
    async with (
        node("resend.js", server.ws_url, token) as from_now,
        node("resend.js", server.ws_url, token, start["after"]) as from_a_cursor,
    ):
        await subscribers_reach(server, 2)
        await fill(engine, 5, "before")
        for read in (from_now, from_a_cursor):
            assert await take(read, 5) == [2, 3, 4, 5, 6]
        await asyncio.to_thread(server.stop)
        await fill(engine, 5, "during")
        await asyncio.to_thread(server.start)
        for read in (from_now, from_a_cursor):
            assert await take(read, 6) == [{"closed": 1012}, 7, 8, 9, 10, 11]

        server.kill()
        await fill(engine, 1, "crashed")
        await asyncio.to_thread(server.start)
        for read in (from_now, from_a_cursor):
            assert await read() == {"closed": 1006}
            first = await read()
            assert 7 <= first <= 12 and await take(read, 12 - first) == [*range(first + 1, 13)]


async def test_under_a_hosts_uvicorn_a_client_outlasts_a_stall_and_a_restart(host, engine):
    await open_bin(engine)
    async with node("resend.js", host.ws_url, host.token(watch=["bin"])) as read:
        await subscribers_reach(host, 1)
        read.process.send_signal(signal.SIGSTOP)
        await subscribers_reach(host, 0)
        await fill(engine, 2, "stalled")
        read.process.send_signal(signal.SIGCONT)
        assert await take(read, 3) == [{"closed": 1013}, 2, 3]
        await asyncio.to_thread(host.stop)
        await fill(engine, 1, "away")
        await asyncio.to_thread(host.start)
        assert await take(read, 2) == [{"closed": 1012}, 4]


async def test_a_client_that_falls_behind_and_stalls_carries_on(start_server, engine):
    server = start_server(env={"WAITROW_HEARTBEAT_SECONDS": 0.5})
    start = await open_bin(engine, envelope={"pad": "x" * 500_000})
    arguments = server.ws_url, server.token(watch=["bin"]), start["after"], "escalation { envelope }"
    async with node("resend.js", *arguments) as read:
        await subscribers_reach(server, 1)
        read.process.send_signal(signal.SIGSTOP)
        await fill(engine, 60)
        await subscribers_reach(server, 0)
        read.process.send_signal(signal.SIGCONT)
        seen = set()
        while 61 not in seen:
            if isinstance(version := await read(), int):
                seen.add(version)
        assert seen == set(range(2, 62))
