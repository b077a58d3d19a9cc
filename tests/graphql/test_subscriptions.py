"""Streams and live fields, on real sockets."""

import asyncio
import json
import socket as sockets

import pytest
from websockets.exceptions import InvalidStatus

from support.streams import sse, websocket
from waitrow.engine import Caller
from waitrow.gql.execution.operations import Operation, Operations
from waitrow.gql.execution.request import Request
from waitrow.gql.settings import Settings
from waitrow.gql.transport.fanout import Fanout
from waitrow.gql.transport.outbox import Outbox

EVENTS = "subscription($after: String) { events(after: $after) { cursor version escalation { envelope } } }"
BIN = {"signal_key": "bin"}


async def fill(engine, count, prefix="k"):
    for start in range(0, count, 500):
        await engine.accumulate_many(
            [{"by": BIN, "item_key": f"{prefix}{n}"} for n in range(start, min(count, start + 500))]
        )


async def open_bin(engine, **options):
    await engine.create_escalation(signal_key="bin", role="bin", accumulate={}, **options)
    return {"after": await engine.event_cursor()}


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


async def test_a_burst_reaches_both_transports_and_a_late_resumer(server, engine):
    start, token = await open_bin(engine, envelope={"pad": "x" * 500}), server.token(watch=["bin"])
    versions = list(range(2, 3002))
    async with websocket(server, token) as socket, sse(server, token, EVENTS, start) as stream:
        early = await socket.subscribe(EVENTS, start)
        await fill(engine, 3000)
        assert [(await socket.next(early))["version"] for _ in versions] == versions
        assert [(await anext(stream))[1]["data"]["events"]["version"] for _ in versions] == versions
        late = await socket.subscribe(EVENTS, start)
        assert [(await socket.next(late))["version"] for _ in versions] == versions
        await fill(engine, 2, "more")
        for id in (early, late):
            assert [(await socket.next(id))["version"] for _ in range(2)] == [3002, 3003]


async def test_a_client_that_stops_reading_is_too_slow_and_delays_nobody(start_server, engine):
    server = start_server(env={"WAITROW_HEARTBEAT_SECONDS": 2})
    start, token = await open_bin(engine, envelope={"pad": "x" * 100_000}), server.token(watch=["bin"])
    narrow = sockets.socket()
    narrow.setsockopt(sockets.SOL_SOCKET, sockets.SO_RCVBUF, 65536)
    narrow.connect(("127.0.0.1", server.port))
    async with websocket(server, token, sock=narrow) as stalled, websocket(server, token) as healthy:
        slow, fast = await stalled.subscribe(EVENTS, start), await healthy.subscribe(EVENTS, start)
        await fill(engine, 300)
        assert [(await healthy.next(fast))["version"] for _ in range(300)] == list(range(2, 302))
        async with server.client() as client, asyncio.timeout(30):
            while "waitrow_subscribers 1.0" not in (await client.get("/metrics")).text:
                await asyncio.sleep(0.1)
        version = 1
        while (message := await stalled.message(slow))["type"] == "next":
            version += 1
            assert message["payload"]["data"]["events"]["version"] == version
        assert message["payload"][0]["extensions"] == {"code": "TOO_SLOW", "retryable": True}


async def test_resumed_streams_come_to_share_and_leaving_frees_them(engine, monkeypatch):
    runs, deliver = [], Operation.deliver
    monkeypatch.setattr(Operation, "deliver", lambda *args: runs.append(1) or deliver(*args))
    fanout, operations, tasks, received = Fanout(engine, 2), Operations(Settings()), [], []

    async def write(head, payloads, tail):
        received.extend(json.loads(payload)["data"]["events"]["version"] for payload in payloads)

    cursors = [await open_bin(engine)]
    await fill(engine, 1, "early")
    cursors.append({"after": await engine.event_cursor()})
    for n in range(10):
        outbox, operation = Outbox("", 3600), operations.prepare(Request(EVENTS, variables=cursors[n % 2]))
        stream = fanout.stream(operation, Caller(id=f"user{n}", watch=["bin"]), outbox, "", "")
        tasks += [asyncio.create_task(outbox.pour(write)), asyncio.create_task(stream)]
    await until(lambda: len(received) == 5)
    await fill(engine, 3)
    await until(lambda: len(received) == 35)
    assert sorted(received) == [2] * 5 + [3] * 10 + [4] * 10 + [5] * 10 and len(runs) == 4
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    assert not fanout._directory


async def test_a_row_is_awaited_pinned_and_completed(server, engine):
    query = 'subscription { escalation(by: {facet: {key: "lane", value: 1}}) { signalKey status } }'
    async with websocket(server, server.token(roles=["bin"])) as socket:
        id = await socket.subscribe(query)
        assert await socket.next(id) is None
        await open_bin(engine, metadata={"lane": 1})
        assert await socket.next(id) == {"signalKey": "bin", "status": "PENDING"}
        await engine.create_escalation(signal_key="urgent", role="bin", priority=1, metadata={"lane": 1})
        assert (await socket.next(await socket.subscribe(query)))["signalKey"] == "urgent"
        await fill(engine, 1)  # It changes nothing that is selected, so nothing is sent.
        await engine.cancel_escalation(BIN)
        assert await socket.next(id) == {"signalKey": "bin", "status": "CANCELLED"}
        assert (await socket.message(id))["type"] == "complete"


async def test_a_late_joiner_sees_its_own_write(server, engine):
    await open_bin(engine)
    query = "subscription { escalations { nodes { count } } }"
    async with websocket(server, server.token(roles=["bin"])) as socket:
        for count in range(5):
            assert await socket.next(await socket.subscribe(query)) == {"nodes": [{"count": count}]}
            await fill(engine, 1, f"round{count}")


async def test_available_is_live_for_each_person(server, engine):
    await open_bin(engine)
    query = "subscription { escalations(filter: {available: true}) { nodes { assignedTo } } }"
    async with (
        websocket(server, server.token("ann", roles=["bin"])) as ann,
        websocket(server, server.token("bob", roles=["bin"])) as bob,
    ):
        for socket in (ann, bob):
            assert await socket.next(await socket.subscribe(query)) == {"nodes": [{"assignedTo": None}]}
        await engine.acting_as(Caller(id="ann", roles=["bin"])).claim_escalation(BIN)
        assert await ann.next("1") == {"nodes": [{"assignedTo": "ann"}]}
        assert await bob.next("1") == {"nodes": []}
        await engine.update_escalation(BIN, {"role": "other"})
        assert await ann.next("1") == {"nodes": []}


async def test_expiry_and_shutdown_end_streams_so_that_clients_reconnect(server):
    query, brief = "subscription { queues { role } }", server.token(expires_in=3)
    async with websocket(server, brief) as socket, sse(server, brief, query) as stream:
        assert [event async for event, _ in stream] == ["next"]
        assert await socket.close_code() == 4403
    async with websocket(server, server.token()) as socket, sse(server, server.token(), query) as stream:
        await anext(stream)
        assert await asyncio.to_thread(server.stop) == 0
        assert [event async for event in stream] == []
        assert await socket.close_code() == 1012


async def test_sockets_are_held_to_the_protocol_and_the_limits(start_server):
    limits = {"MAX_SUBSCRIPTIONS_PER_CONNECTION": 1, "MAX_CONNECTIONS_PER_CALLER": 1, "SIGN_IN_SECONDS": 2}
    server = start_server(env={f"WAITROW_{name}": value for name, value in limits.items()})
    token, query = server.token(), "subscription { queues { role } }"
    init = {"type": "connection_init", "payload": {"authorization": f"Bearer {token}"}}
    async with websocket(server, token) as socket:
        assert await socket.error_code(await socket.subscribe("{")) == "GRAPHQL_PARSE_FAILED"
        assert await socket.error_code(await socket.subscribe(EVENTS, {"after": "x"})) == "BAD_INPUT"
        assert await socket.error_code(await socket.subscribe(EVENTS, {"after": "99-f"})) == "CURSOR_EXPIRED"
        assert await socket.next(await socket.subscribe("{ me { id } }")) == {"id": "ann"}
        await socket.next(await socket.subscribe(query))
        assert await socket.error_code(await socket.subscribe(query)) == "LIMIT_EXCEEDED"
        for message, code in [
            (init, 1013),
            ({"type": "connection_init"}, 4403),
            ({"type": "subscribe", "id": "1", "payload": {"query": query}}, 4401),
            ({"type": "hello"}, 4400),
            ({"type": "ping"}, 4408),
        ]:
            async with websocket(server) as other:
                await other.send(**message)
                assert await other.close_code() == code
    with pytest.raises(InvalidStatus, match="403"):
        async with websocket(server, origin="https://other.example"):
            pass
