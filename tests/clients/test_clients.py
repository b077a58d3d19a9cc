"""The usual client libraries, against a real server."""

import asyncio
import json
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from gql import Client, GraphQLRequest
from gql.transport.exceptions import TransportQueryError
from gql.transport.httpx import HTTPXAsyncTransport
from gql.transport.websockets import WebsocketsTransport

from support.rows import key
from support.subscribers import EVENTS, fill, open_bin

HERE = Path(__file__).parent


@asynccontextmanager
async def node(*arguments):
    """Runs a script, and gives a function that reads its next line of JSON."""
    assert (HERE / "node_modules").is_dir(), f"Run `make test`, or `npm install` in {HERE}"
    process = await asyncio.create_subprocess_exec(
        "node", *arguments, cwd=HERE, stdout=asyncio.subprocess.PIPE
    )

    async def read():
        return json.loads(await asyncio.wait_for(process.stdout.readline(), 60))

    read.process = process
    try:
        yield read
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def test_the_graphql_http_audit(server):
    async with node("audit.js", f"{server.url}/graphql", server.token()) as read:
        results = await read()
    required = [result for result in results if result["name"].startswith(("MUST", "SHOULD"))]
    assert len(required) > 30 and [result for result in required if result["status"] != "ok"] == []


async def test_npm_clients_resume_after_expiry_and_a_restart(server, engine):
    start, url = await open_bin(engine), f"{server.url}/graphql"
    tokens = server.token(roles=["bin"], expires_in=4), server.token(roles=["bin"])
    sign_ins = Counter()

    async def expect(*lines):
        """These lines, and at least two sign-ins since the start: the second follows the expiry."""
        for read in (websocket, sse):
            seen = []
            while len(seen) < len(lines) or sign_ins[read] < 2:
                if (line := await read()) == "signing in":
                    sign_ins[read] += 1
                else:
                    seen.append(line)
            assert seen == list(lines)

    async with (
        node("follow.js", "graphql-ws", url, start["after"], *tokens) as websocket,
        node("follow.js", "graphql-sse", url, start["after"], *tokens) as sse,
    ):
        await fill(engine, 2)
        await expect(2, 3)
        await fill(engine, 1, "expired")
        await expect(4)
        await asyncio.to_thread(server.stop)
        await fill(engine, 2, "away")
        await asyncio.to_thread(server.start)
        await engine.cancel_escalation(key("bin"))
        settled = [
            {"escalation": {"status": "CANCELLED"}},
            {"cancelEscalation": {"outcome": "ALREADY_CANCELLED"}},
        ]
        await expect(5, 6, 7, [*settled, "CURSOR_EXPIRED", "GRAPHQL_VALIDATION_FAILED"])


async def test_apollo_and_urql_send_a_text_once_and_then_only_its_hash(shared):
    async with node("persisted.js", f"{shared.url}/graphql", shared.token()) as read:
        for methods in ("POST POST POST", "GET POST GET", "POST POST POST", "GET GET GET"):
            sent = [*map(" ".join, zip(methods.split(), ("hash", "text", "hash"), strict=True))]
            assert await read() == {"ids": ["ann", "ann"], "sent": sent}


async def test_the_gql_client(server, engine):
    start, signed_in = await open_bin(engine), {"Authorization": f"Bearer {server.token(roles=['bin'])}"}
    http = HTTPXAsyncTransport(f"{server.url}/graphql", headers=signed_in, trust_env=False, timeout=60)
    socket = WebsocketsTransport(server.ws_url, init_payload=signed_in, connect_args={"proxy": None})
    add = GraphQLRequest('mutation { accumulate(by: {signalKey: "bin"}, itemKey: "a") { outcome } }')
    async with (
        Client(transport=http, fetch_schema_from_transport=True, execute_timeout=60) as requests,
        Client(transport=socket, execute_timeout=60) as streams,
    ):
        assert await requests.execute(add) == {"accumulate": {"outcome": "ACCEPTED"}}
        assert await streams.execute(add) == {"accumulate": {"outcome": "DUPLICATE_ITEM"}}
        events = streams.subscribe(GraphQLRequest(EVENTS, variable_values=start))
        await fill(engine, 2)
        assert [(await anext(events))["events"]["version"] for _ in range(3)] == [2, 3, 4]
        await events.aclose()
        with pytest.raises(TransportQueryError, match="CURSOR_EXPIRED"):
            await anext(streams.subscribe(GraphQLRequest(EVENTS, variable_values={"after": "1-f"})))
