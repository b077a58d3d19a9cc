"""Small clients for graphql-transport-ws and for GraphQL over SSE."""

import asyncio
import json
from collections import defaultdict, deque
from contextlib import asynccontextmanager
from itertools import count

from websockets.asyncio.client import connect

PATIENCE = 30


class Socket:
    """Reads only while a test awaits a message, so a test can also play a client that has stalled."""

    def __init__(self, raw):
        self.raw = raw
        self._ids = count(1)
        self._unread = defaultdict(deque)

    async def send(self, **message):
        await self.raw.send(json.dumps(message))

    async def subscribe(self, query, variables=None):
        id = str(next(self._ids))
        await self.send(type="subscribe", id=id, payload={"query": query, "variables": variables})
        return id

    async def message(self, id=None):
        """The next message of an operation, or with no id the next of the connection itself."""
        async with asyncio.timeout(PATIENCE):
            while not self._unread[id]:
                message = json.loads(await self.raw.recv())
                self._unread[message.get("id")].append(message)
        return self._unread[id].popleft()

    async def next(self, id):
        """The next value of an operation's one root field."""
        message = await self.message(id)
        assert message["type"] == "next" and "errors" not in message["payload"], message
        [value] = message["payload"]["data"].values()
        return value

    async def error_code(self, id):
        message = await self.message(id)
        assert message["type"] == "error", message
        return message["payload"][0]["extensions"]["code"]

    async def close_code(self):
        await asyncio.wait_for(self.raw.wait_closed(), PATIENCE)
        return self.raw.close_code


@asynccontextmanager
async def websocket(server, token=None, **options):
    """A socket, signed in if a token is given."""
    options = {"subprotocols": ["graphql-transport-ws"], "max_size": None, "close_timeout": 1} | options
    async with connect(server.ws_url, proxy=None, **options) as raw:
        socket = Socket(raw)
        if token:
            await socket.send(type="connection_init", payload={"Authorization": f"Bearer {token}"})
            assert await socket.message() == {"type": "connection_ack"}
        yield socket


@asynccontextmanager
async def sse(server, token, query, variables=None):
    """An iterator of `(event, data)`, which ends with the response."""

    async def events(response):
        async for line in response.aiter_lines():
            name, _, value = line.partition(":")
            if name == "event":
                event = value.strip()
            elif name == "data":
                yield event, json.loads(value.strip() or "null")

    request = {"json": {"query": query, "variables": variables}, "headers": {"Accept": "text/event-stream"}}
    async with server.client(token) as client, client.stream("POST", "/graphql", **request) as response:
        response.raise_for_status()
        yield events(response)
