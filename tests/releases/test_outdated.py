"""A process that the database has moved ahead of."""

import asyncio

import pytest
from releases.upgrading import apply, release

from support.rows import row
from support.waiting import blocked, until
from waitrow.engine import Engine, Worker, step, workflow
from waitrow.engine.core.errors import SetupError, Unavailable
from waitrow.engine.upkeep import readiness

NEXT = "create function waitrow.next() returns int return 1"
NEWER = {"version": release(routines=NEXT, version="10.0.0"), "migration": release("select")}
either_way = pytest.mark.parametrize("newer", NEWER.values(), ids=NEWER)


async def test_it_never_overwrites_newer_routines(database_url, sql):
    await apply(database_url, NEWER["version"])
    for version in (None, "9.0.0"):
        with pytest.raises(SetupError, match=r"newer than this waitrow.*upgraded by 10\.0\.0"):
            await apply(database_url, release(version=version))
    assert await sql.fetchval("select waitrow.next()") == 1


async def test_a_newer_release_with_the_same_sql_runs_beside_it(engine, database_url):
    await apply(database_url, release(version="10.0.0"))
    await row(engine)
    await apply(database_url)


@either_way
async def test_its_writes_and_leases_are_refused_before_it_has_noticed(database_url, sql, monkeypatch, newer):
    monkeypatch.setattr(readiness, "WATCH_SECONDS", 3600)
    async with Engine.connect(database_url) as engine:
        by = await row(engine)
        await apply(database_url, newer)
        with pytest.raises(Unavailable, match="newer than this waitrow"):
            await engine.resolve_escalation(by, {})
        with pytest.raises(Unavailable, match="newer than this waitrow"):
            async with sql.transaction():
                await engine.within(sql).resolve_escalation(by, {})
        with pytest.raises(Unavailable, match="newer than this waitrow"):
            await Worker(engine, []).work_until_idle()
        assert (await engine.escalation(by)).status == "pending"
        assert "newer than this waitrow" in (await engine.why_not_ready())[0]


async def test_an_upgrade_waits_for_its_write_in_flight(engine, database_url, sql):
    async with sql.transaction():
        await row(engine.within(sql))
        upgrade = asyncio.create_task(apply(database_url, NEWER["migration"]))
        await blocked(sql)
    await upgrade


async def test_it_stops_its_steps_and_timers_and_says_why(engine, database_url, sql, caplog):
    started, stopped = asyncio.Event(), asyncio.Event()

    @step
    async def hang():
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    @workflow
    async def hanging():
        await hang()

    def loops():
        return sum(task.get_coro().__name__ == "_until_halted" for task in asyncio.all_tasks())

    async with Worker(engine, [hanging]):
        await engine.start_workflow(hanging)
        await started.wait()
        assert loops()
        await apply(database_url, NEWER["version"])
        await stopped.wait()
        await until(lambda: not loops())
    assert "stopped taking work. The database is newer" in caplog.text


async def test_readyz_says_why(server, database_url):
    await apply(database_url, NEWER["version"])
    async with server.client() as client:
        ready = await client.get("/readyz")
    assert ready.status_code == 503
    assert "upgraded by 10.0.0" in ready.text
