import asyncio
import inspect
import random
import socket
import time
from collections import deque

_reserved = deque()


async def until(predicate, timeout=30, interval=0.02):
    """The first truthy result of `predicate`, which may be async."""
    deadline = time.monotonic() + timeout
    while True:
        result = predicate()
        if inspect.isawaitable(result):
            result = await result
        if result:
            return result
        assert time.monotonic() < deadline, f"{predicate} still gave {result!r} after {timeout} s"
        await asyncio.sleep(interval)


async def blocked(sql, count=1, timeout=30):
    """Wait until `count` backends of this database wait on a lock. `sql` may be in a transaction."""

    async def enough():
        await sql.execute("SELECT pg_stat_clear_snapshot()")
        return count <= await sql.fetchval(
            "SELECT count(*) FROM pg_stat_activity"
            " WHERE datname = current_database() AND cardinality(pg_blocking_pids(pid)) > 0"
        )

    await until(enough, timeout)


def free_port():
    """A loopback port below the ephemeral range, so that no outgoing connection takes it meanwhile.

    This process holds the UDP port of the same number. That keeps every other run of the tests off it,
    both until its server starts and while that server is down.
    """
    if len(_reserved) > 100:
        _reserved.popleft().close()
    while True:
        address = "127.0.0.1", random.SystemRandom().randrange(15_000, 32_000)
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(address)
            with socket.socket() as probe:
                probe.bind(address)
        except OSError:
            claim.close()
        else:
            _reserved.append(claim)
            return address[1]
