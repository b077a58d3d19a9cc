import asyncio
from datetime import UTC, datetime, timedelta

from support.rows import history, member, row, skip
from support.waiting import until
from waitrow.engine import Engine

PENDING = {"statuses": ["pending"]}


async def all_settle(engine, but=0):
    async def settled():
        return await engine.count_escalations(PENDING) == but

    await until(settled)


async def test_timers_outlive_their_engine_and_settle_once_across_engines(database_url):
    async with Engine.connect(database_url, timers=False) as first:
        rows = await asyncio.gather(*(row(first, timeout="50ms", accumulate={}) for _ in range(300)))
    async with Engine.connect(database_url) as a, Engine.connect(database_url), Engine.connect(database_url):
        await all_settle(a)
        histories = [await a.history(by) for by in rows]
        assert {tuple(event.kind for event in page.nodes) for page in histories} == {("created", "expired")}
        assert all(found.settled_at >= found.expires_at for found in (await a.escalations(first=300)).nodes)


async def test_a_locked_row_delays_no_other_timer(timeless, database_url, sql):
    locked, _ = await row(timeless, timeout="1h"), await row(timeless, timeout="2h")
    async with Engine.connect(database_url) as engine:
        async with sql.transaction():
            await engine.within(sql).update_escalation(locked, {})
            await skip(timeless, 7200)
            await all_settle(engine, but=1)
        await all_settle(engine)


async def test_a_day_is_24_hours_across_a_clock_change_in_an_odd_zone(timeless, database_url, sql):
    """Lord Howe Island puts its clocks forward by 30 minutes on 2030-10-06."""
    zone = "set timezone = 'Australia/Lord_Howe'"
    await sql.execute(f"alter database {await sql.fetchval('select current_database()')} {zone}; {zone}")
    eve = datetime(2030, 10, 5, 3, tzinfo=UTC)
    await skip(timeless, (eve - datetime.now(UTC)).total_seconds())
    async with Engine.connect(database_url, timers=False) as pooled:
        engines = [member(pooled), member(pooled).within(sql)]
        await sql.execute("begin")
        rows = [await row(engine, timeout="1d", accumulate={"idle_timeout": "P1D"}) for engine in engines]
        for engine, by in zip(engines, rows, strict=True):
            await engine.accumulate(by, "a")
            await engine.claim_escalation(by, duration="1 day")
            found = await engine.escalation(by)
            assert found.expires_at - found.created_at == timedelta(hours=24)
            assert abs(found.claimed_until - eve - timedelta(hours=24)) < timedelta(minutes=5)
        await sql.execute("commit")
        for seconds, pending in (86_400 - 600, 2), (600, 0):
            await skip(timeless, seconds)
            await sql.execute("select waitrow.fire_timers()")
            assert await pooled.count_escalations(PENDING) == pending
        for by in rows:
            (item,) = (await pooled.escalation(by)).resolver_payload["$accumulated"]
            assert abs(datetime.fromisoformat(item["at"]) - eve) < timedelta(minutes=5)
            assert (await history(pooled, by))[-1].kind == "expired"
