import asyncio
import inspect
import random
import socket
import time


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
    """A loopback port below the ephemeral range, so that no outgoing connection takes it meanwhile."""
    while True:
        port = random.SystemRandom().randrange(15_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
