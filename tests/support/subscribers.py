"""One subscription over either transport, and a burst of events to send it."""

import asyncio
import json
import re
import socket as sockets
from contextlib import AsyncExitStack, asynccontextmanager

from .streams import PATIENCE, sse, websocket
from .waiting import until

TRANSPORTS = ("websocket", "sse")
EVENTS = """subscription($after: String, $filter: EventFilter) {
  events(after: $after, filter: $filter) { cursor escalationId version }
}"""


class Subscriber:
    def __init__(self, payload):
        self.payload = payload

    async def next(self):
        payload = await self.payload()
        assert "errors" not in payload, payload
        [value] = payload["data"].values()
        return value

    async def take(self, count):
        return [await self.next() for _ in range(count)]

    async def versions(self, count):
        return [event["version"] for event in await self.take(count)]

    async def reaches(self, wanted):
        """Reads until a live field has this value."""
        seen = []
        try:
            while (value := await self.next()) != wanted:
                seen.append(value)
        except TimeoutError:
            raise AssertionError(f"Waited for {wanted}, and saw {seen}") from None

    async def error_code(self):
        return (await self.payload())["errors"][0]["extensions"]["code"]


@asynccontextmanager
async def subscriber(transport, server, token, query, variables=None):
    if transport == "websocket":
        async with websocket(server, token) as socket:
            yield await subscribe(socket, query, variables)
        return
    async with sse(server, token, query, variables) as stream:

        async def payload():
            async with asyncio.timeout(PATIENCE):
                return (await anext(stream))[1]

        yield Subscriber(payload)


async def subscribe(socket, query, variables=None):
    id = await socket.subscribe(query, variables)

    async def payload():
        message = await socket.message(id)
        return {"errors": message["payload"]} if message["type"] == "error" else message["payload"]

    return Subscriber(payload)


@asynccontextmanager
async def both(*arguments):
    """The same subscription on each transport."""
    async with AsyncExitStack() as stack:
        yield [await stack.enter_async_context(subscriber(name, *arguments)) for name in TRANSPORTS]


@asynccontextmanager
async def stalled(server, token, query, variables):
    """A subscriber on each transport that reads nothing, behind a small buffer."""

    def narrow():
        socket = sockets.socket()
        socket.setsockopt(sockets.SOL_SOCKET, sockets.SO_RCVBUF, 65536)
        socket.connect(("127.0.0.1", server.port))
        return socket

    body = json.dumps({"query": query, "variables": variables})
    request = (
        f"POST /graphql HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {token}\r\nConnection: close\r\n"
        f"Accept: text/event-stream\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    async with websocket(server, token, sock=narrow(), ping_interval=None) as socket:
        await socket.subscribe(query, variables)
        socket.raw.transport.pause_reading()
        with narrow() as plain:
            plain.sendall((request + body).encode())
            try:
                yield socket, plain
            finally:
                socket.raw.transport.abort()


async def subscribers_reach(server, count):
    async with server.client() as client:

        async def reached():
            metrics = (await client.get("/metrics")).text
            return float(re.search(r"^waitrow_subscribers (.*)", metrics, re.MULTILINE)[1]) == count

        await until(reached, interval=0.05)


async def open_bin(engine, name="bin", **options):
    """An accumulator, and the variables that follow it from its second version."""
    created = await engine.create_escalation(signal_key=name, role="bin", accumulate={}, **options)
    assert created.ok, created
    return {"after": await engine.event_cursor()}


async def fill(engine, count, prefix="k", name="bin"):
    for start in range(0, count, 500):
        keys = (f"{prefix}{n}" for n in range(start, min(count, start + 500)))
        adds = await engine.accumulate_many([{"by": {"signal_key": name}, "item_key": key} for key in keys])
        assert all(add.ok for add in adds)
