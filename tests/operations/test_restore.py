"""A dump, restored into a new cluster as the manual says."""

import asyncio
from contextlib import aclosing

import pytest

from support import Cluster, until
from support.proxy import Proxy
from support.rows import key, park, parked, received, row
from waitrow.engine import Engine, Worker
from waitrow.engine.core.errors import CursorExpired
from waitrow.engine.testing.harness import Harness


@pytest.fixture
def new_cluster():
    with Cluster() as cluster:
        yield cluster


def copy(old, new):
    dump = old.run("pg_dump", "--format=custom", "--schema=waitrow", old.url)
    new.run("pg_restore", "--no-owner", "--exit-on-error", f"--dbname={new.url}", input=dump)


async def take(events, count):
    async with asyncio.timeout(30):
        return [await anext(events) for _ in range(count)]


async def keys_after(engine, cursor, count):
    async with aclosing(engine.follow(after=cursor)) as events:
        return [event.item_key for event in await take(events, count)]


async def add(engine, *keys):
    for each in keys:
        assert (await engine.accumulate(key("bin"), each, idempotency_key=each)).ok


async def test_parked_workflows_finish_and_cursors_resume_or_are_refused(cluster, new_cluster):
    async with Engine.connect(cluster.url, timers=False) as old:
        # The old cluster's transaction ids, which the dump holds, are in the new one's future.
        for _ in range(500):
            await old.services.database.pool.execute("select pg_current_xact_id()")
        waits = {"bin": {"accumulate": {"max": 6}}, "late": {"timeout": "1h"}, "woken": {}}
        async with Worker(old, [park]) as worker:
            for name, options in waits.items():
                await old.start_workflow(park, {"signal_key": name, **options}, id=name)
            await worker.work_until_idle()
        await old.signal("woken", {"while": "no worker ran"})
        await old.signal("early", {"held": True}, expire="1d")
        await add(old, "a")
        before = await old.event_cursor()
        await add(old, "b", "c")
        assert (await old.health()).feed_lag > 0  # The dump catches both unpublished.
        copy(cluster, new_cluster)
        published_later = await old.event_cursor()
        await add(old, "lost")
        after = await old.event_cursor()

    async with Harness.open(new_cluster.url) as harness:
        new = harness.engine
        with pytest.raises(CursorExpired):
            await keys_after(new, after, 1)
        assert (await new.accumulate(key("bin"), "c", idempotency_key="c")).replayed
        await add(new, "d", "e", "f")
        assert await keys_after(new, before, 5) == [*"bcdef"]
        assert await keys_after(new, published_later, 3) == [*"def"]
        with pytest.raises(CursorExpired):  # Its position now exists, with another event in it.
            await keys_after(new, after, 1)

        await parked(harness, "early")
        await harness.advance("1h")
        assert [item["itemKey"] for item in (await received(harness, "bin"))["$accumulated"]] == [*"abcdef"]
        others = [await received(harness, name) for name in ("late", "woken", "early")]
        assert others == [False, {"while": "no worker ran"}, {"held": True}]


@pytest.mark.parametrize("grown", [0, 5], ids=["shorter log", "longer log"])
async def test_open_streams_survive_a_restore_only_if_they_saw_nothing_lost(cluster, new_cluster, grown):
    with Proxy(cluster) as proxy:
        async with (
            Engine.connect(proxy.url) as engine,
            aclosing(engine.follow(after=await engine.event_cursor())) as ahead,
            aclosing(engine.follow(after=await engine.event_cursor())) as behind,
        ):
            await row(engine, signal_key="bin", accumulate={})
            await add(engine, "kept")
            assert (await take(behind, 2))[-1].item_key == "kept"
            cursor = await engine.event_cursor()
            copy(cluster, new_cluster)
            await add(engine, "lost", "lost too")
            assert (await take(ahead, 4))[-1].item_key == "lost too"

            async with Engine.connect(new_cluster.url) as other:
                keys = [f"new {n}" for n in range(grown)]
                await add(other, *keys)
                await other.event_cursor()
                proxy.target = new_cluster
                proxy.drop_connections()
                with pytest.raises(CursorExpired):
                    await take(ahead, 1)
                await until(engine.is_ready)
                await add(other, "last")
                assert await keys_after(engine, cursor, grown + 1) == [*keys, "last"]
                assert [event.item_key for event in await take(behind, grown + 1)] == [*keys, "last"]


async def test_a_stream_may_begin_before_its_server_has_noticed_that_the_log_shrank(engine, sql, monkeypatch):
    await row(engine, signal_key="bin", accumulate={})
    kept = await engine.event_cursor()
    async with aclosing(engine.follow(after=kept)) as ahead:
        await add(engine, "lost", "lost too")
        await take(ahead, 2)

        database, noticing, catch_ups = engine.services.database, asyncio.Event(), []
        fetch = database.fetch

        async def notice_late(shape, routine, *args):
            if routine == "events_after":
                await noticing.wait()
            try:
                return await fetch(shape, routine, *args)
            finally:
                catch_ups.append(routine == "catch_up")
                if sum(catch_ups) == 2:
                    noticing.set()

        monkeypatch.setattr(database, "fetch", notice_late)
        await sql.execute("delete from waitrow.events where item_key like 'lost%'")
        await add(engine, "new")
        assert await keys_after(engine, kept, 1) == ["new"]
