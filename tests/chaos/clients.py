"""Writers and subscribers that behave as real ones should: retry with the same key, resume from a cursor."""

import asyncio
import json
import re
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import httpx
import jwt
from graphql import build_schema, get_named_type
from websockets import WebSocketException

from support.server import SECRET
from support.streams import sse, websocket

from .history import Write

SCHEMA = build_schema((Path(__file__).parents[2] / "schema.graphql").read_text())
SELECTIONS = {
    "WriteResult": "replayed escalationId reciprocal { outcome ok escalationId }",
    "FormResult": "saved: form { version }",
    "KnowledgeResult": "saved: knowledge { version }",
    "WorkflowResult": "",
}
EVENTS = """subscription ($after: String, $kinds: [EventKind!]) {
  events(after: $after, filter: {kinds: $kinds}) { cursor escalationId version }
}"""
# Shorter than a freeze, so that clients give up on a request which a server later carries out.
PATIENCE = 2
LOST = (OSError, EOFError, httpx.HTTPError, WebSocketException)


def token(actor, admin=False):
    claims = {"sub": actor, "exp": int(time.time()) + 86_400, "roles": ["desk", "yard"], "admin": admin}
    return jwt.encode(claims, SECRET)


@cache
def document(verb, names):
    field = SCHEMA.mutation_type.fields[verb]
    variables = ", ".join(f"${name}: {field.args[name].type}" for name in names)
    arguments = ", ".join(f"{name}: ${name}" for name in names)
    selection = SELECTIONS[get_named_type(field.type).name]
    return f"mutation ({variables}) {{ {verb}({arguments}) {{ outcome ok {selection} }} }}"


class Writer:
    """Speaks HTTP by hand, since httpx would take more of the machine than the servers do."""

    def __init__(self, servers, history, random):
        self.servers = servers
        self.history = history
        self.random = random
        self.connection = None

    async def send(self, actor, verb, **arguments):
        """Records a write, and repeats it until it is answered, unless it leaves out its idempotency key."""
        body = json.dumps({"query": document(verb, tuple(arguments)), "variables": arguments}).encode()
        head = (
            "POST /graphql HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
            f"Authorization: Bearer {token(actor, verb.startswith('save'))}\r\n"
            f"Content-Length: {len(body)}\r\n\r\n"
        )
        repeats = (
            "idempotencyKey" in arguments or "idempotencyKey" not in SCHEMA.mutation_type.fields[verb].args
        )
        tries, answer = 0, None
        while answer is None and (repeats or not tries):
            await self._connect()
            tries, sent = tries + 1, time.time()
            answer = await self._try(head.encode() + body, verb, PATIENCE * min(tries, 10))
        parts = {"accumulateMany": arguments.get("adds"), "cancelEscalations": arguments.get("ids")}.get(verb)
        for part, each in zip(parts, answer, strict=True) if parts else [(arguments, answer)]:
            part = part if isinstance(part, dict) else {"by": {"id": part}}
            self.history.writes.append(Write(actor, verb, part, each, tries, sent))
        return answer

    async def _connect(self):
        while not self.connection:
            try:
                self.connection = await asyncio.open_connection(
                    "127.0.0.1", self.random.choice(self.servers).port
                )
            except OSError:
                await asyncio.sleep(0.05)

    async def _try(self, request, verb, patience):
        replies, requests = self.connection
        with suppress(*LOST):
            async with asyncio.timeout(patience):
                requests.write(request)
                head = await replies.readuntil(b"\r\n\r\n")
                response = json.loads(
                    await replies.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
                )
            if "errors" not in response:
                if self.random.random() < 0.01:
                    self.close()  # Spreads the clients out again after a server has been away.
                return response["data"][verb]
            if not response["errors"][0]["extensions"].get("retryable"):
                self.history.surprises.append(f"{verb} got {response['errors']}")
        self.close()
        await asyncio.sleep(0.1)
        return None

    def close(self):
        if self.connection:
            self.connection[1].close()
            self.connection = None


class Subscriber:
    def __init__(self, servers, history, random, stream, cursor):
        self.servers = servers
        self.history = history
        self.random = random
        self.stream = stream
        self.cursor = cursor

    async def follow(self):
        """Until cancelled. It also leaves each server of its own accord, mid-stream, to resume on another."""
        read = {"websocket": self._over_websocket, "SSE": self._over_sse}[self.stream.transport]
        while True:
            with suppress(*LOST):
                async with asyncio.timeout(self.random.uniform(1, 8)):
                    variables = {"after": self.cursor, "kinds": self.stream.kinds}
                    await read(self.random.choice(self.servers), token("wall", admin=True), variables)
            await asyncio.sleep(self.random.uniform(0, 0.5))

    async def _over_websocket(self, server, token, variables):
        async with websocket(server, token) as socket:
            id = await socket.subscribe(EVENTS, variables)
            self.stream.connections += 1
            while (message := await socket.message(id))["type"] == "next":
                self._record(message["payload"])
            self._record({"errors": message.get("payload")})

    async def _over_sse(self, server, token, variables):
        async with sse(server, token, EVENTS, variables) as messages:
            self.stream.connections += 1
            async for kind, payload in messages:
                if kind == "next":
                    self._record(payload)

    def _record(self, payload):
        if "errors" not in payload:
            event = payload["data"]["events"]
            self.cursor = event["cursor"]
            self.stream.seen.append((event["escalationId"], event["version"]))
        elif not (payload["errors"] and payload["errors"][0]["extensions"].get("retryable")):
            self.history.surprises.append(f"a stream ended with {payload['errors']}")
