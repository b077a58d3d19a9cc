"""Many GraphQL subscribers. On the clock each only stamps and keeps its frames; reading them comes after."""

import asyncio
import json
import re
import time
from contextlib import asynccontextmanager

from picows import WSListener, WSMsgType, ws_connect

from peers.drill import crowd
from support import until

_KEY = re.compile(rb'"itemKey":"([^"]*)"')


class Subscriber(WSListener):
    def __init__(self, token, subscriptions):
        self.token, self.subscriptions = token, subscriptions
        self.frames, self.times = [], []
        self.fault = None

    def on_ws_connected(self, transport):
        self.transport = transport
        self.send(type="connection_init", payload={"Authorization": f"Bearer {self.token}"})

    def send(self, **message):
        self.transport.send(WSMsgType.TEXT, json.dumps(message).encode())

    def on_ws_frame(self, transport, frame):
        data = frame.get_payload_as_bytes()
        if b'"next"' in data:
            self.frames.append(data)
            self.times.append(time.perf_counter())
        elif frame.msg_type != WSMsgType.PONG:
            self.on_other(data)

    def on_other(self, data):
        if b'"connection_ack"' in data:
            for id, (query, variables) in enumerate(self.subscriptions):
                self.send(type="subscribe", id=str(id), payload={"query": query, "variables": variables})
        elif b'"ping"' in data:
            self.send(type="pong")
        elif b'"pong"' not in data:
            self.fault = data

    def on_ws_disconnected(self, transport):
        self.fault = self.fault or b"disconnected"

    def has(self, count):
        assert not self.fault, self.fault
        return len(self.frames) >= count

    def take(self):
        """Each frame since the last call, with the time that it came."""
        taken, self.frames, self.times = list(zip(self.frames, self.times, strict=True)), [], []
        assert not (faults := [frame for frame, _ in taken if b'"errors"' in frame]), faults[0]
        return taken

    def take_keys(self):
        return [(_KEY.search(frame)[1].decode(), at) for frame, at in self.take()]


@asynccontextmanager
async def audience(server, subscribers):
    headers = {"Sec-WebSocket-Protocol": "graphql-transport-ws"}

    async def connect(subscriber):
        await ws_connect(
            lambda: subscriber, server.ws_url, extra_headers=headers, websocket_handshake_timeout=60
        )

    try:
        await crowd(connect, subscribers)
        yield subscribers
    finally:
        for subscriber in subscribers:
            if hasattr(subscriber, "transport"):
                subscriber.transport.disconnect(graceful=False)
        await asyncio.sleep(
            0.2 + len(subscribers) / 5000
        )  # The server's tidying is no part of the next timing.


async def received(subscribers, count):
    for subscriber in subscribers:
        await until(lambda s=subscriber: s.has(count), timeout=120, interval=0.005)


async def tune_in(subscribers, write):
    """A subscription has no acknowledgement, so write until everyone has heard the latest write."""
    for attempt in range(60):
        await write(key := f"probe-{attempt}-{time.monotonic_ns()}")
        heard, deadline = set(), time.monotonic() + 0.3 + len(subscribers) / 2000
        while time.monotonic() < deadline:
            await asyncio.sleep(0.02)
            heard |= {s for s in subscribers if s.has(1) and key in dict(s.take_keys())}
            if len(heard) == len(subscribers):
                return
    raise TimeoutError("Some subscribers never heard an event.")


async def broadcast(subscribers, write, events, *, writers=4, pace=None):
    """Deliveries a second, and each delivery's seconds since its write was sent.

    Writes go as fast as `writers` can, or `pace` a second. Everyone must get each once, in one order.
    """
    sent, began = {}, time.perf_counter()

    async def timed(n):
        if pace:
            await asyncio.sleep(began + n / pace - time.perf_counter())
        sent[key := f"{began}-{n}"] = time.perf_counter()
        await write(key)

    await crowd(timed, range(events), writers)
    await received(subscribers, events)
    heard = [subscriber.take_keys() for subscriber in subscribers]
    orders = {tuple(key for key, _ in keys) for keys in heard}
    assert len(orders) == 1 and sorted(*orders) == sorted(sent), "An event was lost, repeated or reordered."
    seconds = max(keys[-1][1] for keys in heard) - began
    return events * len(subscribers) / seconds, [at - sent[key] for keys in heard for key, at in keys]
